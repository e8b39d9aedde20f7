.PHONY: test-docs
test-suites: test-docs

test-docs: lib $(VENV)/ready
	$(PYTEST) -n 2 tests/docs
