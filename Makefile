VERSION   ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
PACKAGES  ?= ./...
TESTFLAGS ?=
SEEDS     ?= 1000
BENCHFLAGS ?=
# The seed of the property tests; 0 draws a new one.
RAPID_SEED ?= 1

# The race detector needs a C compiler, and a build of its own. CI always uses it.
RACE ?= $(if $(CI),-race)

.PHONY: help build test soak mutants compatibility generate lint demo bench dist release terraform rehearse

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "make %-9s %s\n", $$1, $$2 }' Makefile

build: ## Build build/drumbeat and build/sandbox
	go build -ldflags "-X main.version=$(VERSION)" -o build/ ./apps/drumbeat ./apps/sandbox

test: ## Run the tests on throwaway servers; narrow with PACKAGES and TESTFLAGS
	RAPID_SEED=$(RAPID_SEED) $(if $(RACE),CGO_ENABLED=1) scripts/with-servers.sh go test $(RACE) -vet=off -count=1 $(TESTFLAGS) $(PACKAGES)

soak: ## Run the simulation on 1,000 seeds, or on SEEDS, and show that it catches planted faults
	scripts/with-servers.sh go test -count=1 -timeout 0 ./apps/internal/testing/simulation -seeds $(SEEDS) -mutants all

mutants: ## Show that the simulation catches a few planted faults, or with MUTANTS=all every one
	scripts/with-servers.sh go test -count=1 -timeout 0 -run Mutants -v ./apps/internal/testing/simulation -mutants $(or $(MUTANTS),quick)

compatibility: ## Show that the last release sends safely on today's schema
	scripts/with-servers.sh --postgres-only go test -count=1 -run LastRelease -v ./apps/internal/ledger/schema -release

generate: ## Rewrite the files that are generated from the code
	scripts/with-servers.sh --postgres-only go test -count=1 ./apps/internal/ledger/schema ./apps/internal/app ./apps/internal/app/cli -run "SchemaFile|Reference" -update

lint: ## Check the Go code, its layers and the shell scripts
	scripts/lint.sh

demo: build ## Send a campaign to the sandbox; KEEP=1 stays up with the console, and DRUMBEAT_DEMO_DATABASE_URL names a PostgreSQL of your own
	@DRUMBEAT_TEST_DATABASE_URL="$$DRUMBEAT_DEMO_DATABASE_URL" \
		scripts/with-servers.sh --postgres-only go run ./scripts/demo $(if $(filter-out 0,$(KEEP)),-keep) build/drumbeat

# The benchmark's ratios are to this release.
build/release/drumbeat:
	scripts/build-commit.sh 9fcd78c $@

bench: build build/release/drumbeat ## Measure the whole pipeline against the floor; see BENCHFLAGS=-help
	@scripts/with-servers.sh --postgres-only --durable go run ./scripts/bench -drumbeat build/drumbeat -release build/release/drumbeat $(BENCHFLAGS)

dist: ## Build the archives, images, systemd unit and Lambda zips in dist/; narrow with PLATFORMS=linux/amd64
	scripts/dist.sh "$(VERSION)" $(PLATFORMS)

release: ## Lay out a release in dist/, with the Terraform module; needs a clean, tagged tree, or VERSION
	scripts/release.sh "$(if $(filter-out file,$(origin VERSION)),$(VERSION))" $(PLATFORMS)

terraform: ## Format-check, validate, lint and test the Terraform module and its examples
	scripts/terraform-check.sh

rehearse: ## Apply the Terraform module to a stand-in for AWS, and send through the real Lambdas
	scripts/rehearse.sh
