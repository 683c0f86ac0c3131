# Targets that need Python packages or Kubernetes programs fetch them first, into .venv/ and .tools/.

PYTHON ?= python3
DOCKER ?= docker
KUBECTL ?= kubectl
PLATFORM ?= linux/amd64
WORKERS ?= 2

# The tests start the command hundreds of times, and each would compile it afresh.
unexport PYTHONDONTWRITEBYTECODE

BIN := .venv/bin
CRD := crd/schedulingpolicies.scheduling.stowage.io
READY := .venv/.installed
PYTEST := $(BIN)/pytest -n $(WORKERS) --dist loadfile
LOCK := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --generate-hashes \
	--custom-compile-command "make lock"
# An IMAGE with no tag gets the commit's, so that installing another commit rolls the Deployment.
TAGGED = $(IMAGE)$(if $(findstring :,$(notdir $(IMAGE))),,:$(shell git describe --always --dirty))

.PHONY: help setup demo test lint e2e-1.33 e2e-kind test-image differential soak bench generate lock push install

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9.-]+:.*## / {printf "  %-14s %s\n", $$1, $$2}' Makefile

setup: $(READY) ## Install the locked dependencies and the `stowage` command into .venv

$(READY): requirements-dev.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed. Name one: make PYTHON=python3.12")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --require-hashes -r requirements-dev.txt
	$(BIN)/pip install --quiet --disable-pip-version-check --no-deps --editable .
	@touch $@

demo: $(READY) ## Switch strategy and then consolidate, on a throwaway control plane
	@$(BIN)/python -m testbed.demo

test: $(READY) ## Run the unit and end-to-end tests; ARGS go to pytest
	$(PYTEST) $(ARGS)

lint: $(READY) ## Check style, types and layers
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

e2e-1.33: $(READY) ## Run the end-to-end tests on Kubernetes 1.33
	STOWAGE_KUBERNETES_VERSION=1.33.4 $(PYTEST) e2e $(ARGS)

e2e-kind: $(READY) ## Build the image, deploy it on kind and run the end-to-end tests there (needs Docker)
	STOWAGE_E2E_BACKEND=kind $(BIN)/pytest e2e --timeout 1200 $(ARGS)

test-image: $(READY) ## Build the Dockerfile with buildah on a stand-in base and run it (needs root on Debian)
	STOWAGE_TEST_IMAGE=1 $(BIN)/pytest e2e/install/test_image.py $(ARGS)

differential: $(READY) ## Compare decisions with the real kube-scheduler's on 100 random clusters
	STOWAGE_DIFFERENTIAL_SEEDS=100 $(BIN)/pytest e2e/differential $(ARGS)

soak: $(READY) ## Run the operator under churn and faults
	$(BIN)/python -m e2e.soak $(ARGS)

bench: $(READY) ## Measure speed against kube-scheduler
	$(BIN)/python -m benchmarks $(ARGS)

generate: $(READY) ## Rewrite the CRD, references, dashboards and manifests from their sources
	$(BIN)/python -m tools.crd
	$(BIN)/python -m tools.policy_reference
	$(BIN)/python -m tools.command_reference
	$(BIN)/python -m tools.metric_reference
	$(BIN)/python -m tools.dashboards
	$(BIN)/python -m tools.alerts
	$(BIN)/python -m tools.manifests
	$(BIN)/python -m tools.readme_picture

lock: $(READY) ## Bring requirements*.txt in step with pyproject.toml; ARGS=--upgrade takes newer versions
	$(LOCK) $(ARGS) pyproject.toml -o requirements.txt
	$(LOCK) $(ARGS) pyproject.toml --group dev --constraint requirements.txt -o requirements-dev.txt
	echo hatchling | $(LOCK) $(ARGS) - -o requirements-build.txt

push: ## Build the image and push it as IMAGE
	$(if $(IMAGE),,$(error Name an image that your cluster can pull: make $(MAKECMDGOALS) IMAGE=registry.example.com/stowage))
	$(DOCKER) build --platform $(PLATFORM) --tag $(TAGGED) .
	$(DOCKER) push $(TAGGED)

install: push ## Build and push IMAGE, and install it on kubectl's current cluster; a first install packs
	set -e; installed=$$($(KUBECTL) get $(CRD) --ignore-not-found --output name); \
	$(KUBECTL) kustomize manifests | sed 's|image: stowage:.*|image: $(TAGGED)|' | $(KUBECTL) apply -f -; \
	if [ -z "$$installed" ]; then \
		$(KUBECTL) wait --for condition=Established $(CRD); \
		$(KUBECTL) apply -f examples/default.yaml; \
	fi
