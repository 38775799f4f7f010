# Tools and Python environments are installed under .tools, on first use.
TOOLS := $(CURDIR)/.tools
LINT_VERSION := v2.15.0
LINT := $(TOOLS)/golangci-lint-$(LINT_VERSION)/golangci-lint
VENV := $(TOOLS)/venv
RIVALS ?= $(TOOLS)/rivals
MDPS ?= $(TOOLS)/mdps

.PHONY: test test-go test-python lint race fuzz generate bench bench-learn lehr

test: test-go test-python

test-go:
	go test ./...

test-python: $(VENV)/ready
	$(VENV)/bin/python -m pytest -q python

lint: $(LINT) $(VENV)/ready
	$(LINT) run ./...
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy

race:
	go test -race -short ./...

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

bench: lehr $(RIVALS)/ready $(MDPS)/ready
	$(RIVALS)/bin/python bench/run.py $(TOOLS)/lehr $(MDPS)

bench-learn: lehr
	python3 bench/learn.py $(TOOLS)/lehr

$(LINT):
	GOBIN=$(dir $@) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

$(VENV)/ready: python/requirements-dev.txt
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install -q -r $<
	touch $@

$(RIVALS)/ready:
	micromamba create -y -q -p $(RIVALS) -c conda-forge python=3.12 numpy scipy numba pandas pyamg quantecon petsc4py pip
	$(RIVALS)/bin/python -m pip install -q mdpsolver
	touch $@

$(MDPS)/ready: | $(RIVALS)/ready
	$(RIVALS)/bin/python bench/mdps.py generate $(MDPS)
	touch $@
