.PHONY: test-packaging lint-packaging
test-suites: test-packaging
lint: lint-packaging

test-packaging: lib $(VENV)/ready
	@command -v cmake >/dev/null && command -v pkg-config >/dev/null || { \
		echo "CMake and pkg-config are needed: sudo apt-get install cmake pkg-config"; exit 1; }
	$(PYTEST) -n 2 tests/packaging

lint-packaging:
	rustfmt --edition 2024 --check tests/packaging/dependent/program.rs
