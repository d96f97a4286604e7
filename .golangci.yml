version: "2"
run:
  build-tags: [bench, deploy, e2e]
  timeout: 15m
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/numascout/numascout]
linters:
  enable: [bodyclose, copyloopvar, depguard, errorlint, gochecknoglobals, gochecknoinits, misspell, nilerr, unconvert, unparam, usetesting]
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: _test\.go
        linters: [depguard, gochecknoglobals]
  settings:
    # Which of our packages each folder may import: the table in docs/architecture.md. The longest
    # matching prefix decides.
    depguard:
      rules:
        api:
          list-mode: lax
          files: ["${base-path}/api/**"]
          deny: &ours [{pkg: github.com/numascout/numascout/, desc: data flows one way}]
        topology:
          list-mode: lax
          files: ["${base-path}/topology/**"]
          allow: [github.com/numascout/numascout/topology, github.com/numascout/numascout/api/]
          deny: &pure
            - {pkg: github.com/numascout/numascout/, desc: data flows one way}
            - {pkg: os, desc: this package does no I/O}
            - {pkg: net/http, desc: this package does no I/O}
        kube:
          list-mode: lax
          files: ["${base-path}/kube/**"]
          deny: *ours
        sources:
          list-mode: lax
          files: ["${base-path}/machine/**", "${base-path}/cgroup/**", "${base-path}/podresources/**"]
          allow: [github.com/numascout/numascout/topology/model, github.com/numascout/numascout/api/quantity, github.com/numascout/numascout/kube]
          deny: *ours
        reporter:
          list-mode: lax
          files: ["${base-path}/reporter/**"]
          allow: [github.com/numascout/numascout/topology, github.com/numascout/numascout/api/, github.com/numascout/numascout/kube]
          deny: *ours
        admission:
          list-mode: lax
          files: ["${base-path}/admission/**"]
          allow: [github.com/numascout/numascout/topology, github.com/numascout/numascout/admission]
          deny: *pure
        fleet:
          list-mode: lax
          files: ["${base-path}/fleet/**"]
          allow:
            - github.com/numascout/numascout/topology
            - github.com/numascout/numascout/api/
            - github.com/numascout/numascout/admission
            - github.com/numascout/numascout/fleet
          deny: *ours
        render:
          list-mode: lax
          files: ["${base-path}/render/**"]
          allow:
            - github.com/numascout/numascout/topology
            - github.com/numascout/numascout/api/
            - github.com/numascout/numascout/admission
            - github.com/numascout/numascout/fleet
            - github.com/numascout/numascout/render
          deny: *ours
        agent:
          list-mode: lax
          files: ["${base-path}/agent/**", "${base-path}/cmd/numascout/**"]
          deny:
            - {pkg: github.com/numascout/numascout/admission, desc: the agent stays small}
            - {pkg: github.com/numascout/numascout/fleet, desc: the agent stays small}
            - {pkg: github.com/numascout/numascout/render/cluster, desc: the agent stays small}
