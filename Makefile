# Each file under make/ holds the rules of one part of the project, and adds them to these targets.
.PHONY: all demo test lint test-suites soak clean lint-rust test-rust test-embedded-build
all:
demo:
test: lint test-suites
lint: lint-rust
test-suites: test-rust test-embedded-build
soak:

CARGO ?= cargo
# Tests and demos take the library that builds fastest, unless another goal or PROFILE says otherwise.
PROFILE ?= $(if $(filter-out test% lint% demo% clean%,$(or $(MAKECMDGOALS),all)),release,debug)
# Jars and wheels of the debug library are kept apart from those that users take.
PACKAGE_DIR := $(if $(filter release,$(PROFILE)),target,target/$(PROFILE))

lint-rust:
	$(CARGO) fmt --all --check
	$(CARGO) clippy --locked --workspace --all-features --all-targets -- -D warnings
	for feature in capi openwire-client server; do \
		$(CARGO) check --locked --lib --no-default-features --features $$feature || exit; \
	done

# A separate target directory keeps this build from replacing the full libxamq.so.
test-embedded-build:
	$(CARGO) build --locked --no-default-features --target-dir target/embedded

test-rust:
	$(CARGO) test --locked --all-features

clean:
	rm -rf target

include make/library.mk make/java.mk make/python.mk make/spring-boot.mk make/demo-c.mk
include make/brokers.mk make/test-c.mk make/test-docs.mk make/test-ecosystem.mk
include make/test-packaging.mk make/test-activemq-client.mk make/soak.mk make/bench.mk
