export PATH := $(CURDIR)/.tools/bin:$(PATH)
CLUSTER_TOOLS := etcd kube-apiserver kubectl

.PHONY: help demo test conformance lint generate simulate upgrade bench soak check-install kind
help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "%-14s %s\n", $$1, $$2 }' Makefile

demo: ## Show the operator on a real API server, in dry-run and on the emulator (STAY=1 keeps it up)
	@hack/tools.sh $(CLUSTER_TOOLS)
	cargo build --locked
	@hack/demo.sh

test: ## Run the unit, simulation, command and cluster tests
	@hack/tools.sh $(CLUSTER_TOOLS) kube-controller-manager helm kustomize promtool lua
	cargo test --locked --no-fail-fast -- --skip conformance:: --skip upgrade::

conformance: ## Compare with real gcloud and real Apache Beam
	@hack/tools.sh $(CLUSTER_TOOLS) kube-controller-manager helm gcloud beam-python
	cargo test --locked --test system conformance::

lint: ## Run the linters, and check that generated files are current
	@hack/tools.sh helm shellcheck actionlint ruff
	cargo fmt --check
	cargo clippy --locked --all-targets -- --deny warnings
	hack/generate.sh --check
	shellcheck hack/*.sh .ci/run
	ruff check tests && ruff format --check tests
	actionlint .github/workflows/*.yaml examples/gitops/pull-request.yaml
	helm lint --strict charts/dataflow-operator

generate: ## Write the CRDs and the reference pages
	hack/generate.sh

simulate: ## Run the lifecycle through a million random histories
	HISTORIES=1000000 cargo test --locked --config profile.dev.package.dataflow-operator.opt-level=3 \
		--lib random_histories -- --nocapture

upgrade: ## Run a fleet on the first release, and swap in this one
	@hack/tools.sh $(CLUSTER_TOOLS) kube-controller-manager helm
	binary=$$(hack/first-release.sh --build) && OLD_BINARY=$$binary cargo test --locked --test system upgrade::

bench: ## Measure speed and memory at 1,000 and 10,000 objects
	@hack/tools.sh $(CLUSTER_TOOLS)
	cargo bench --locked --bench fleet

soak: ## Run 500 jobs through edits, faults and crashes, for under ten minutes
	@hack/tools.sh $(CLUSTER_TOOLS)
	cargo bench --locked --bench fleet -- soak

check-install: ## Check that cargo install works from the package and from git
	hack/check-install.sh

kind: ## Install the chart on a kind cluster (needs Docker and kind)
	@hack/tools.sh kubectl helm
	hack/kind.sh
