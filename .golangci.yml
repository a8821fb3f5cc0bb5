version: "2"

run:
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - lll
    - misspell
    - nestif
    - nolintlint
    - unconvert
    - wastedassign
  settings:
    errcheck:
      # Linux releases the descriptor whatever close returns.
      exclude-functions:
        - golang.org/x/sys/unix.Close
        - syscall.Close
    nestif:
      min-complexity: 6
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling
    rules:
      # Tables of cases, and the scripts that are timed, read best with one to a line.
      - linters: [lll]
        path: '_test\.go$|^bench/'
      # These fields have different types on amd64 and arm64.
      - linters: [unconvert]
        source: '\.(Nlink|Blksize)\b'

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable:
    - gofmt
