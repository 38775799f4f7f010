version: 2
project_name: lehr

builds:
  - main: ./cmd/lehr
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/lehr-solver/lehr/internal/cli.version=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files: [LICENSE, README.md, docs]

checksum:
  name_template: checksums.txt

release:
  github:
    owner: lehr-solver
    name: lehr
  draft: true
