version: "2"
run:
  build-tags: [bench, deploy, e2e]
  timeout: 15m
formatters:
  enable: [gofmt, goimports, golines]
  settings:
    # The product's code keeps to about 120 columns. A table in a test may need more.
    golines:
      max-len: 140
      reformat-tags: false
    goimports:
      local-prefixes: [github.com/numascout/numascout]
linters:
  enable: [bodyclose, copyloopvar, depguard, errorlint, forbidigo, gochecknoglobals, gochecknoinits, misspell, nilerr, unconvert, unparam, usetesting]
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: _test\.go
        linters: [depguard, forbidigo, gochecknoglobals]
  settings:
    forbidigo:
      forbid:
        - {pattern: '\.KubeletModel$', msg: only the planner applies every rule}
    # Which of our packages each directory may import. docs/concepts/architecture.md has their jobs. The longest
    # matching prefix decides.
    depguard:
      rules:
        api:
          list-mode: lax
          files: ["${base-path}/api/**"]
          deny: &ours [{pkg: github.com/numascout/numascout/, desc: data flows one way}]
        kubelet:
          list-mode: lax
          files: ["${base-path}/kubelet/**"]
          allow:
            - github.com/numascout/numascout/api/
            - github.com/numascout/numascout/kubelet
            - github.com/numascout/numascout/internal/plainjson
            - github.com/numascout/numascout/internal/words
          deny: &pure
            - {pkg: github.com/numascout/numascout/, desc: data flows one way}
            - {pkg: os, desc: this package does no I/O}
            - {pkg: net/http, desc: this package does no I/O}
        report:
          list-mode: lax
          files: ["${base-path}/internal/report/**"]
          allow:
            - github.com/numascout/numascout/api/
            - github.com/numascout/numascout/kubelet
            - github.com/numascout/numascout/internal/report
            - github.com/numascout/numascout/internal/deadline
            - github.com/numascout/numascout/internal/hoststate
            - github.com/numascout/numascout/internal/plainjson
            - github.com/numascout/numascout/internal/words
          deny: *pure
        tokens:
          list-mode: lax
          files: ["${base-path}/internal/tokens/*.go"]
          allow: [github.com/numascout/numascout/kubelet$]
          deny: *pure
        kube:
          list-mode: lax
          files: ["${base-path}/internal/kube/**"]
          deny: *ours
        sources:
          list-mode: lax
          files: ["${base-path}/internal/machine/**", "${base-path}/cgroup/**", "${base-path}/podresources/**"]
          allow:
            - github.com/numascout/numascout/api/
            - github.com/numascout/numascout/kubelet
            - github.com/numascout/numascout/internal/kube
            - github.com/numascout/numascout/internal/hoststate
            - github.com/numascout/numascout/internal/plainjson
          deny: *ours
        reporter:
          list-mode: lax
          files: ["${base-path}/reporter/**"]
          allow:
            - github.com/numascout/numascout/api/
            - github.com/numascout/numascout/kubelet
            - github.com/numascout/numascout/internal/kube
            - github.com/numascout/numascout/internal/notify
            - github.com/numascout/numascout/internal/report
            - github.com/numascout/numascout/internal/deadline
            - github.com/numascout/numascout/internal/plainjson
            - github.com/numascout/numascout/internal/words
          deny: *ours
        documents:
          list-mode: lax
          files: ["${base-path}/internal/documents/**"]
          allow:
            - github.com/numascout/numascout/api/
            - github.com/numascout/numascout/kubelet
            - github.com/numascout/numascout/internal/documents
          deny: *ours
        cluster:
          list-mode: lax
          files: ["${base-path}/internal/cluster/**"]
          allow:
            - github.com/numascout/numascout/api/
            - github.com/numascout/numascout/kubelet
            - github.com/numascout/numascout/internal/cluster
            - github.com/numascout/numascout/internal/documents
            - github.com/numascout/numascout/internal/plainjson
            - github.com/numascout/numascout/internal/workload
            - github.com/numascout/numascout/internal/query/rightsize/inputs
          deny: *ours
        workload:
          list-mode: lax
          files: ["${base-path}/internal/workload/**"]
          allow:
            - github.com/numascout/numascout/api/
            - github.com/numascout/numascout/kubelet
            - github.com/numascout/numascout/internal/cluster$
            - github.com/numascout/numascout/internal/documents
            - github.com/numascout/numascout/internal/workload
            - github.com/numascout/numascout/internal/words
          deny: *ours
        placement:
          list-mode: lax
          files: ["${base-path}/internal/placement/**", "!${base-path}/internal/placement/placementtest/**"]
          allow:
            - github.com/numascout/numascout/api/
            - github.com/numascout/numascout/kubelet
            - github.com/numascout/numascout/internal/placement
            - github.com/numascout/numascout/internal/plainjson
            - github.com/numascout/numascout/internal/words
          deny: *pure
        # Only the planner and the scheduler ask placement for a verdict.
        planner:
          list-mode: lax
          files: ["${base-path}/internal/planner/**"]
          allow:
            - github.com/numascout/numascout/api/
            - github.com/numascout/numascout/kubelet
            - github.com/numascout/numascout/internal/cluster$
            - github.com/numascout/numascout/internal/placement$
            - github.com/numascout/numascout/internal/placement/dra
            - github.com/numascout/numascout/internal/plainjson
            - github.com/numascout/numascout/internal/planner
            - github.com/numascout/numascout/internal/workload
            - github.com/numascout/numascout/internal/words
          deny: *pure
        query:
          list-mode: lax
          files: ["${base-path}/internal/query/**"]
          allow:
            - github.com/numascout/numascout/api/
            - github.com/numascout/numascout/kubelet
            - github.com/numascout/numascout/internal/cluster$
            - github.com/numascout/numascout/internal/cluster/snapshot
            - github.com/numascout/numascout/internal/planner$
            - github.com/numascout/numascout/internal/query
            - github.com/numascout/numascout/internal/render
            - github.com/numascout/numascout/internal/workload
            - github.com/numascout/numascout/internal/plainjson
            - github.com/numascout/numascout/internal/words
          deny: *ours
        plugin:
          list-mode: lax
          files: ["${base-path}/cmd/kubectl-numa/**"]
          deny:
            - {pkg: github.com/numascout/numascout/internal/placement, desc: only the planner asks for a verdict}
        render:
          list-mode: lax
          files: ["${base-path}/internal/render/**"]
          allow:
            - github.com/numascout/numascout/api/
            - github.com/numascout/numascout/kubelet
            - github.com/numascout/numascout/internal/render
            - github.com/numascout/numascout/internal/hoststate
            - github.com/numascout/numascout/internal/words
          deny: *ours
        agent:
          list-mode: lax
          files: ["${base-path}/agent/**", "${base-path}/cmd/numascout/**"]
          deny:
            - {pkg: github.com/numascout/numascout/kubelet/admission, desc: the agent stays small}
            - {pkg: github.com/numascout/numascout/internal/cluster, desc: the agent stays small}
            - {pkg: github.com/numascout/numascout/internal/query, desc: the agent stays small}
