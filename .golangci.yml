version: "2"

run:
  build-tags: [system]
  tests: true
  relative-path-mode: cfg

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/roomlink/roomlink]

linters:
  default: standard
  enable:
    - asasalint
    - bidichk
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - exptostd
    - gocheckcompilerdirectives
    - gocritic
    - godox
    - gomoddirectives
    - intrange
    - loggercheck
    - makezero
    - mirror
    - misspell
    - nilnesserr
    - nolintlint
    - nosprintfhostport
    - reassign
    - revive
    - unconvert
    - usestdlibvars
    - usetesting
    - wastedassign
  exclusions:
    generated: strict
    presets: [std-error-handling]
    paths: [node_modules]
  settings:
    gocritic:
      # Tests of pasted input have odd keys on purpose, and the other two are taste.
      disabled-checks: [mapKey, appendAssign, ifElseChain]
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      # Imports point down this list. Tests may import anything.
      rules:
        libp2p:
          list-mode: lax
          files: ["$all", "!$test", "!${base-path}/client/gossip/**", "!${base-path}/cmd/**", "!${base-path}/bench/**"]
          deny:
            - pkg: github.com/libp2p
              desc: &libp2p libp2p doubles a binary, so only client/gossip, the commands and bench link it
            - pkg: github.com/multiformats
              desc: *libp2p
            - pkg: github.com/roomlink/roomlink/client/gossip
              desc: *libp2p
        product:
          list-mode: lax
          files: ["${base-path}/client/**", "${base-path}/server/**", "!$test"]
          deny:
            - pkg: github.com/roomlink/roomlink/roomtest
              desc: &kit the product does not link its test kit or its users
            - pkg: github.com/roomlink/roomlink/internal/bots
              desc: *kit
            - pkg: github.com/roomlink/roomlink/internal/netns
              desc: *kit
            - pkg: github.com/roomlink/roomlink/internal/simnet
              desc: *kit
            - pkg: github.com/roomlink/roomlink/internal/stockpeer
              desc: *kit
            - pkg: github.com/roomlink/roomlink/internal/vectors
              desc: *kit
        client:
          list-mode: lax
          files: ["${base-path}/client/**", "!$test"]
          deny:
            - pkg: github.com/roomlink/roomlink/server
              desc: client and server share only the packages below both
        membership:
          list-mode: lax
          files: ["${base-path}/internal/membership/**", "${base-path}/internal/invite/**", "!$test"]
          deny: &upward
            - pkg: github.com/roomlink/roomlink
              desc: imports point down the list in .golangci.yml
          allow:
            - github.com/roomlink/roomlink/internal/invite
            - github.com/roomlink/roomlink/identity
            - github.com/roomlink/roomlink/internal/wire
            - github.com/roomlink/roomlink/internal/paste
        link:
          list-mode: lax
          files: ["${base-path}/internal/link/**", "${base-path}/internal/endpoint/**", "!$test"]
          deny: *upward
          allow:
            - github.com/roomlink/roomlink/internal/endpoint
            - github.com/roomlink/roomlink/internal/pionlog
            - github.com/roomlink/roomlink/internal/portrange
            - github.com/roomlink/roomlink/client/ice
            - github.com/roomlink/roomlink/identity
            - github.com/roomlink/roomlink/network
            - github.com/roomlink/roomlink/internal/wire
            - github.com/roomlink/roomlink/internal/paste
            - github.com/roomlink/roomlink/internal/netguard
        gossip:
          list-mode: lax
          files: ["${base-path}/client/gossip/**", "!$test"]
          deny: *upward
          allow:
            - github.com/roomlink/roomlink/client/gossip
            - github.com/roomlink/roomlink/client/dialer
            - github.com/roomlink/roomlink/client/session
            - github.com/roomlink/roomlink/identity
            - github.com/roomlink/roomlink/network
            - github.com/roomlink/roomlink/internal/wire
            - github.com/roomlink/roomlink/internal/paste
            - github.com/roomlink/roomlink/internal/netguard
        dialer:
          list-mode: lax
          files: ["${base-path}/client/dialer/**", "${base-path}/client/turn/**", "${base-path}/client/internal/credential/**", "!$test"]
          deny: *upward
          allow:
            - github.com/roomlink/roomlink/client/dialer
            - github.com/roomlink/roomlink/client/session
            - github.com/roomlink/roomlink/client/ice
            - github.com/roomlink/roomlink/identity
            - github.com/roomlink/roomlink/network
            - github.com/roomlink/roomlink/internal/wire
            - github.com/roomlink/roomlink/internal/paste
            - github.com/roomlink/roomlink/internal/pause
            - github.com/roomlink/roomlink/internal/netguard
        session:
          list-mode: lax
          files: ["${base-path}/client/session/**", "${base-path}/client/ice/**", "!$test"]
          deny: *upward
          allow:
            - github.com/roomlink/roomlink/identity
            - github.com/roomlink/roomlink/network
            - github.com/roomlink/roomlink/internal/wire
            - github.com/roomlink/roomlink/internal/paste
            - github.com/roomlink/roomlink/internal/netguard
        server:
          list-mode: lax
          files: ["${base-path}/server/**", "!$test"]
          deny: *upward
          allow:
            - github.com/roomlink/roomlink/server
            - github.com/roomlink/roomlink/internal/setting
            - github.com/roomlink/roomlink/internal/invite
            - github.com/roomlink/roomlink/internal/pionlog
            - github.com/roomlink/roomlink/internal/portrange
            - github.com/roomlink/roomlink/identity
            - github.com/roomlink/roomlink/network
            - github.com/roomlink/roomlink/internal/wire
            - github.com/roomlink/roomlink/internal/paste
            - github.com/roomlink/roomlink/internal/netguard
        reducer:
          list-mode: lax
          files: ["${base-path}/server/internal/reducer/**", "!$test"]
          deny:
            - pkg: github.com/roomlink/roomlink
              desc: &pure the reducer is a pure state machine
            - pkg: net
              desc: *pure
            - pkg: os
              desc: *pure
            - pkg: math/rand
              desc: *pure
            - pkg: crypto/rand
              desc: *pure
          allow:
            - github.com/roomlink/roomlink/identity
            - github.com/roomlink/roomlink/internal/wire
        netguard:
          list-mode: lax
          files: ["${base-path}/internal/netguard/**", "!$test"]
          deny: *upward
          allow:
            - github.com/roomlink/roomlink/network
            - github.com/roomlink/roomlink/internal/paste
        wire:
          list-mode: lax
          files: ["${base-path}/internal/wire/**", "!$test"]
          deny: *upward
          allow:
            - github.com/roomlink/roomlink/identity
        leaves:
          list-mode: lax
          files: ["${base-path}/identity/**", "${base-path}/network/**", "${base-path}/internal/paste/**", "${base-path}/internal/pionlog/**", "!$test"]
          deny: *upward
