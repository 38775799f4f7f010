# Tools and Python environments are installed under .tools, on first use.
TOOLS := $(CURDIR)/.tools
LINT_VERSION := 2.12.2
LINT := $(TOOLS)/golangci-lint-$(LINT_VERSION)/bin/golangci-lint
VENV := $(TOOLS)/venv
RIVALS ?= $(TOOLS)/rivals
MDPS ?= $(TOOLS)/mdps
PEERS ?= $(TOOLS)/peers
# A folder with the .nm files of the PRISM benchmark suite, for the race against Storm.
PRISM ?=
SEED ?= 1000

.PHONY: setup test test-go test-python test-random test-long test-kernels random lint race fuzz generate bench bench-peers bench-learn lehr

setup: $(VENV)/ready

test: test-go test-python test-random

test-go:
	go test ./...

test-python: $(VENV)/ready
	$(VENV)/bin/python -m pytest -q python

# Memory cuts these models short, and not time, so the verdicts are the same on every machine.
QUICK := $(VENV)/bin/python bench/random_models.py $(TOOLS)/lehr --seconds 30 --memory 8MB --points 200
RICCATI := $(VENV)/bin/python bench/random_riccati.py $(TOOLS)/lehr --seconds 30

test-random: lehr $(VENV)/ready
	$(QUICK) --states 1 --seed 0 --count 40 --unsolved-at-most 5
	$(QUICK) --states 1 --seed 100 --count 20 --units --unsolved-at-most 3
	$(QUICK) --states 1 --seed 300 --count 12 --moves --unsolved-at-most 3
	$(RICCATI) --kind lq --count 20 --states 2 --unsolved-at-most 0
	$(RICCATI) --kind heston --count 4 --unsolved-at-most 0
	$(VENV)/bin/python bench/random_plants.py $(TOOLS)/lehr --count 8 --states 5 12

# What is too slow for make test.
test-long: lehr $(VENV)/ready
	LEHR_LONG=1 go test ./internal/cli -run TestCases -timeout 60m
	LEHR_LONG=1 go test . -run 'AgreesWithSimulate|AgreeWithLong|AgreeWithDifferences' -timeout 60m -models 120
	$(QUICK) --states 2 --seed 200 --count 12
	$(QUICK) --seed 7163 --count 1 # its probe stops on coarse grids, and should wait
	$(QUICK) --seed 13132 --count 1 --seconds 2 # its probe stops until the time step is tiny
	$(QUICK) --seed 51519 --count 1 # its costs and gains cancel in a well

# About twenty minutes. Another SEED gives fresh models, and those that are not ok are kept in .tools/random.
random: lehr $(VENV)/ready
	status=0; for batch in "--count 1000" "--count 300 --units" "--count 300 --moves"; do \
		$(VENV)/bin/python bench/random_models.py $(TOOLS)/lehr --seed $(SEED) --keep $(TOOLS)/random $$batch || status=1; \
	done; for kind in lq heston; do \
		$(RICCATI) --seed $(SEED) --keep $(TOOLS)/random --kind $$kind --count 200 || status=1; \
	done; $(VENV)/bin/python bench/random_plants.py $(TOOLS)/lehr --seed $(SEED) --keep $(TOOLS)/random || status=1; exit $$status

lint: $(LINT) $(VENV)/ready
	$(LINT) run ./...
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy

# The detector makes numerical code twenty times as slow, so it takes the tests of threads and of whole jobs.
RACED := Thread|Concurren|Pool|Goroutine|Sweep|Interrupt|Cancel|Budget|OutOfTime|EveryJob|CompareTakes|AgreeWithSimulate|Example|Scripts
race:
	go test -race -short -run '$(RACED)' ./...

# The portable kernels, and the NEON ones under emulation.
test-kernels:
	go test -tags purego ./internal/vec ./internal/expr
	GOARCH=arm64 go test -exec qemu-aarch64 ./internal/vec

fuzz:
	for package in $$(go list ./...); do \
		for target in $$(go test -list '^Fuzz' $$package | grep '^Fuzz'); do \
			go test -run '^$$' -fuzz "^$$target\$$" -fuzztime 30s $$package || exit 1; \
		done; \
	done

generate:
	go generate ./...

lehr:
	go build -o $(TOOLS)/lehr ./cmd/lehr

bench: bench-peers $(RIVALS)/ready $(MDPS)/ready
	$(RIVALS)/bin/python bench/run.py $(TOOLS)/lehr $(MDPS)

bench-peers: lehr $(PEERS)/ready
	$(PEERS)/bin/python bench/peers/race.py $(TOOLS)/lehr --seed 1
	$(if $(PRISM),$(PEERS)/bin/python bench/checking.py $(TOOLS)/lehr $(PRISM),@echo "Set PRISM to a folder of its models to race Storm too.")

bench-learn: lehr
	python3 bench/learn.py $(TOOLS)/lehr

$(LINT):
	if command -v micromamba >/dev/null; then \
		micromamba create -y -q -p $(dir $(@D)) -c conda-forge golangci-lint=$(LINT_VERSION); \
	else \
		GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION); \
	fi

$(VENV)/ready: python/requirements-dev.txt
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install -q -r $<
	touch $@

$(RIVALS)/ready:
	micromamba create -y -q -p $(RIVALS) -c conda-forge python=3.12 numpy scipy numba pandas pyamg quantecon petsc4py pip
	$(RIVALS)/bin/python -m pip install -q mdpsolver
	touch $@

$(PEERS)/ready:
	python3 -m venv $(PEERS)
	$(PEERS)/bin/pip install -q numpy scipy numba QuantLib "stormpy>=2,<3" scikit-fmm hj-reachability sequence-jacobian
	touch $@

$(MDPS)/ready: | $(RIVALS)/ready
	$(RIVALS)/bin/python bench/mdps.py generate $(MDPS)
	touch $@
