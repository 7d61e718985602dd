version: "2"

run:
  build-tags: [clients]

linters:
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocognit
    - misspell
    - modernize
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,testing.TB,*testing.B"}]
        - name: error-naming
        - name: error-return
        - name: exported
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: var-naming
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
