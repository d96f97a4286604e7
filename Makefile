VERSION ?= $(shell sed -n 's/^appVersion: //p' deploy/chart/Chart.yaml)
IMAGE ?= localhost/numascout
# The chart is pushed as CHART_REPOSITORY/numascout. HELM_PUSH_FLAGS=--plain-http suits a registry without TLS.
CHART_REPOSITORY ?= $(dir $(IMAGE))charts
DIST ?= dist
# Where you will serve the archives, for the krew manifest.
BASE_URL ?= https://downloads.example/numascout/$(VERSION)
IMAGE_PLATFORMS ?= linux-amd64 linux-arm64
PLATFORMS ?= $(IMAGE_PLATFORMS) darwin-amd64 darwin-arm64 windows-amd64
SOAK ?= 30m
ORACLE_VERDICTS ?= 200000
SIMULATION_EVENTS ?= 1000000
CONTROL_PLANE_SCENARIOS ?= 1000
GPU_PODS ?= 1000
# Makes releases reproducible. Tests turn it off, since it recompiles every dependency.
TRIMPATH ?= -trimpath

export CGO_ENABLED = 0
SHELL = bash
.SHELLFLAGS = -euo pipefail -c

commit = $(shell git rev-parse --short HEAD 2>/dev/null)
# gRPC's trace pages would link html/template, which keeps the linker from dropping 5 MB.
build_flags = -tags grpcnotrace $(link_flags)
link_flags = -ldflags '-s -w -X main.version=$(VERSION)$(addprefix +,$(commit))'
modules = . scheduler tools test/lab/probe test/operators test/oracle
tags = bench,deploy,e2e
with_servers = KUBEBUILDER_ASSETS=$${KUBEBUILDER_ASSETS:-$$(tools/get servers)}; export KUBEBUILDER_ASSETS;
# The race detector needs cgo, and so a C compiler. RACE= turns it off.
RACE ?= $(shell command -v $$(go env CC) >/dev/null && echo -race)
long_benchmarks = -tags bench -count 1 -timeout 90m -v -run '^$$' -bench . -benchtime 1x -p 1
run_e2e = test/e2e/run -timeout 90m $(TESTFLAGS)
image_binaries = $(IMAGE_PLATFORMS:%=bin/%/numascout) $(IMAGE_PLATFORMS:%=bin/%/numascout-scheduler)
# Takes what follows "numascout" in the program's name, and then flags.
build_image = go -C tools run ./image -program numascout$(1) -name $(IMAGE)$(1):$(VERSION) -license $(CURDIR)/LICENSE $(2) \
	$(foreach p,$(IMAGE_PLATFORMS),$(subst -,/,$(p))=$(CURDIR)/bin/$(p)/numascout$(1))
for_platform = GOOS=$(word 1,$(subst -, ,$(1))) GOARCH=$(word 2,$(subst -, ,$(1)))
dist_binaries = $(patsubst %,bin/%/numascout,$(filter linux-%,$(PLATFORMS))) $(PLATFORMS:%=bin/%/kubectl-numa)
generated = api deploy/chart/files deploy/crds.yaml deploy/numascout.yaml deploy/numascout-1.36.yaml

.PHONY: help build show test test-deploy test-scheduler test-operators oracle oracle-next simulate control-plane e2e e2e-all soak bench lint generate
.PHONY: gpu-alignment manual check-generated check-version image push chart push-chart dist clean FORCE

help: ## List these targets
	@sed -n 's/^\([a-z0-9-]*\):.*## /\1\t/p' Makefile | expand -t 18

build: ## Build numascout and kubectl-numa into bin/
	go build $(build_flags) -o bin/ ./cmd/...

show: ## Show this machine's topology
	@go build $(build_flags) -o bin/ ./cmd/numascout
	@bin/numascout show

test: ## Run the unit and integration tests
	$(with_servers) CGO_ENABLED=$(if $(RACE),1,0) go test $(RACE) -timeout 30m $(TESTFLAGS) ./...

test-deploy: ## Test the chart, the alerts, the dashboard, the image builder, the archives and go install
	go -C tools test -count 1 $(TESTFLAGS) ./...
	$(with_servers) go test -tags deploy -count 1 -timeout 20m $(TESTFLAGS) ./test/deploy ./test/monitoring

# The race detector would recompile all of Kubernetes.
test-scheduler: ## Test the scheduler's module, which needs Kubernetes' source
	$(with_servers) go -C scheduler test -count 1 -timeout 30m $(TESTFLAGS) ./...

test-operators: ## Check the plugin's reading of JobSet, Ray and other kinds against their own Go types
	go -C test/operators test -count 1 $(TESTFLAGS) ./...

oracle: ## Compare ORACLE_VERDICTS=200000 predictions with the kubelet's own code (root or user namespaces)
	ORACLE_VERDICTS=$(ORACLE_VERDICTS) go -C test/oracle test -count 1 -timeout 0 -v -skip 'Simulation|ControlPlane' $(TESTFLAGS) ./...

# `go mod tidy` would draw the simulation and the scheduler into next.mod, so -mod=mod keeps it up to date instead.
oracle-next: ## The same with the code of Kubernetes 1.38, which needs Go 1.27
	ORACLE_VERDICTS=$(ORACLE_VERDICTS) GOTOOLCHAIN=go1.27.3 \
		go -C test/oracle test -modfile next.mod -mod mod -tags next -vet off -count 1 -timeout 0 -v $(TESTFLAGS) .

simulate: ## Check the scheduler's promises over SIMULATION_EVENTS=1000000 events, with faults (as for oracle)
	SIMULATION_EVENTS=$(SIMULATION_EVENTS) go -C test/oracle test -count 1 -timeout 0 -v -run Simulation $(TESTFLAGS) .

control-plane: ## Judge kubectl numa by real controllers in CONTROL_PLANE_SCENARIOS=1000 clusters (as for oracle)
	$(with_servers) CONTROL_PLANE_SCENARIOS=$(CONTROL_PLANE_SCENARIOS) \
		go -C test/oracle test -count 1 -timeout 0 -v -run ControlPlane $(TESTFLAGS) .

gpu-alignment: ## Measure how many of GPU_PODS=1000 pods get DRA GPUs beside their CPUs, by scheduler (as for oracle)
	$(with_servers) GPU_PODS=$(GPU_PODS) go -C test/oracle test -count 1 -timeout 0 -v -run ControlPlaneWithGPUs $(TESTFLAGS) .

e2e: ## Boot the lab, install the image with the chart, and test on its kubelet
	$(run_e2e)

# One lab runs at a time, so these are not prerequisites, which make -j would start together.
e2e-all: ## The same on Kubernetes 1.37, 1.34 and 1.31, and on 1.37 with cgroup v1
	LAB_KUBERNETES=1.37 LAB_CGROUP=v2 $(run_e2e)
	LAB_KUBERNETES=1.34 LAB_CGROUP=v2 $(run_e2e)
	LAB_KUBERNETES=1.31 LAB_CGROUP=v2 $(run_e2e)
	LAB_KUBERNETES=1.37 LAB_CGROUP=v1 $(run_e2e)

soak: ## Churn pods and restart the kubelet in the lab, for SOAK=30m
	test/e2e/run -timeout 0 -run '^TestChurn$$' -soak $(SOAK)

# A benchmark that starts servers is one long run, and has the tag bench. One package runs at a time, so none slows another.
bench: ## Measure the speed and size of all three programs against their targets
	$(with_servers) go test $(long_benchmarks) ./test/bench/... ./test/plugin/...
	$(with_servers) go -C scheduler test $(long_benchmarks) ./cmd/...
	go -C scheduler test -tags bench -run '^$$' -bench Filter ./numafit
	go test -tags bench -run '^$$' -bench . -p 1 ./cgroup ./internal/report/... ./internal/placement/cache ./kubelet/admission ./podresources

# The linter's cache holds the paths of the checkout that filled it. Once that checkout is gone, a shared cache
# reports generated files and lines marked nolint, so each checkout has its own.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/.tools/lint-cache
lint: ## Run go vet and golangci-lint on every module, and actionlint on the workflows
	"$$(tools/get actionlint)/actionlint" .github/workflows/*.yaml
	linter=$$(tools/get golangci-lint)/golangci-lint; \
	for module in $(modules); do \
		(cd $$module; go vet -tags $(tags) ./...; "$$linter" run --allow-serial-runners --config $(CURDIR)/.golangci.yml ./...); \
	done

generate: ## Rewrite the generated code, the CRDs, the dashboard and the plain manifests
	tools/generate

# One package at a time, since two of them may rewrite the same page. `make test` fails if a page is out of date.
manual: ## Rewrite the manual's examples and its pages of commands and chart values, and check its links
	go test -p 1 ./cmd/kubectl-numa/command ./cmd/numascout ./test/plugin ./test/manual -run 'Example|Manual' -update

check-generated: ## Fail if a generated file or a go.mod is out of date
	before=$$(mktemp -d); trap 'rm -rf "$$before"' EXIT; cp -r --parents $(generated) "$$before"; \
	tools/generate; for path in $(generated); do diff -ru "$$before/$$path" $$path; done
	for module in $(modules); do go -C $$module mod tidy -diff; done

# The archives hold the chart and the plain manifests as they are committed, and those name the images' tag.
check-version: ## Fail unless VERSION is the chart's version and appVersion
	@grep -qxF 'appVersion: $(VERSION)' deploy/chart/Chart.yaml && grep -qxF 'version: $(VERSION:v%=%)' deploy/chart/Chart.yaml || \
		{ echo 'deploy/chart/Chart.yaml is not at $(VERSION): change it, run make generate, and commit' >&2; exit 1; }

image: $(image_binaries) ## Build IMAGE and IMAGE-scheduler as OCI archives in dist/, without Docker
	@mkdir -p $(DIST)
	$(call build_image,,-o $(abspath $(DIST))/numascout-image.tar)
	$(call build_image,-scheduler,-o $(abspath $(DIST))/numascout-scheduler-image.tar)

push: $(image_binaries) ## Push the same two images
	$(call build_image,,-push)
	$(call build_image,-scheduler,-push)

chart: ## Package the chart in dist/, with IMAGE as its default image
	tools/chart $(DIST) $(VERSION) $(IMAGE)

push-chart: chart ## Push that chart to CHART_REPOSITORY
	"$$(tools/get helm)/helm" push $(HELM_PUSH_FLAGS) $(DIST)/numascout-$(VERSION:v%=%).tgz oci://$(CHART_REPOSITORY)

dist: $(dist_binaries) ## Build the release archives, their checksums and the krew manifest
	tools/dist $(DIST) $(VERSION) $(BASE_URL) $^

clean: ## Remove what was built
	rm -rf bin dist

# bin/OS-ARCH/COMMAND. Go itself knows what is up to date.
bin/%: FORCE
	$(call for_platform,$(*D)) go build $(TRIMPATH) $(build_flags) -o $@ ./cmd/$(*F)

# Without build tags, so that with TRIMPATH= it shares Kubernetes' compiled packages with the lab and the tests.
bin/%/numascout-scheduler: FORCE
	$(call for_platform,$*) go -C scheduler build $(TRIMPATH) $(link_flags) -o $(CURDIR)/$@ ./cmd/numascout-scheduler
