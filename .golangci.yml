version: "2"

linters:
  default: standard
  enable: [revive, gocritic, misspell]
  settings:
    misspell:
      locale: US
  exclusions:
    paths: [internal/vec/_asm]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
