version: "2"

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - exhaustive
    - gocheckcompilerdirectives
    - gocritic
    - godox
    - intrange
    - makezero
    - misspell
    - modernize
    - nilerr
    - nilnesserr
    - nolintlint
    - reassign
    - revive
    - sloglint
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign

  settings:
    exhaustive:
      default-signifies-exhaustive: true
    nolintlint:
      require-explanation: true
      require-specific: true
    # The layers. Each rule denies the whole module, and then allows what its
    # folder may import; cmd may import every layer. Any folder's tests may use
    # simulations, and the first rule keeps it out of everything else.
    depguard:
      rules:
        product:
          list-mode: lax
          files: ["!$test", "!${base-path}/simulations/**"]
          deny:
            - pkg: github.com/holdfast/holdfast/simulations
              desc: only tests may import simulations
        events:
          list-mode: lax
          files: ["${base-path}/events/**"]
          deny: &module
            - pkg: github.com/holdfast/holdfast/
              desc: a folder imports only the layers below it
          allow:
            - github.com/holdfast/holdfast/events
            - github.com/holdfast/holdfast/simulations
        config:
          list-mode: lax
          files: ["${base-path}/config/**"]
          deny: *module
          allow:
            - github.com/holdfast/holdfast/config
            - github.com/holdfast/holdfast/simulations
        storage:
          list-mode: lax
          files: ["${base-path}/storage/**"]
          deny: *module
          allow:
            - github.com/holdfast/holdfast/storage
            - github.com/holdfast/holdfast/simulations
        plugins:
          list-mode: lax
          files: ["${base-path}/plugins/**"]
          deny: *module
          allow:
            - github.com/holdfast/holdfast/plugins
            - github.com/holdfast/holdfast/simulations
        projections:
          list-mode: lax
          files: ["${base-path}/projections/**"]
          deny: *module
          allow:
            - github.com/holdfast/holdfast/events
            - github.com/holdfast/holdfast/projections
            - github.com/holdfast/holdfast/simulations
        actors:
          list-mode: lax
          files: ["${base-path}/actors/**"]
          deny: *module
          allow:
            - github.com/holdfast/holdfast/events
            - github.com/holdfast/holdfast/config
            - github.com/holdfast/holdfast/storage
            - github.com/holdfast/holdfast/plugins
            - github.com/holdfast/holdfast/projections
            - github.com/holdfast/holdfast/actors
            - github.com/holdfast/holdfast/simulations
        bridge:
          list-mode: lax
          files: ["${base-path}/bridge/**"]
          deny: *module
          allow:
            - github.com/holdfast/holdfast/events
            - github.com/holdfast/holdfast/config
            - github.com/holdfast/holdfast/storage
            - github.com/holdfast/holdfast/plugins
            - github.com/holdfast/holdfast/projections
            - github.com/holdfast/holdfast/actors
            - github.com/holdfast/holdfast/bridge
            - github.com/holdfast/holdfast/simulations
        host:
          list-mode: lax
          files: ["${base-path}/host/**"]
          deny: *module
          allow:
            - github.com/holdfast/holdfast/events
            - github.com/holdfast/holdfast/config
            - github.com/holdfast/holdfast/storage
            - github.com/holdfast/holdfast/plugins
            - github.com/holdfast/holdfast/projections
            - github.com/holdfast/holdfast/actors
            - github.com/holdfast/holdfast/bridge
            - github.com/holdfast/holdfast/host
            - github.com/holdfast/holdfast/simulations

  exclusions:
    presets:
      - std-error-handling # unchecked Close, Remove and printing

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes: [github.com/holdfast/holdfast]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
