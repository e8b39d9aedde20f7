PYTHON ?= python3
VENV := $(abspath target/venv)
PYTHON_PROJECT := bindings/python/pyproject.toml
PYTHON_FILES = $(shell find . -name target -prune -o -name '.?*' -prune -o -name '*.py' -print)
PYTEST = PYTHONPATH=$(abspath bindings/python/src) XAMQ_LIBRARY=$(LIB_DIR)/libxamq.so \
	$(VENV)/bin/pytest -q -ra -p no:cacheprovider --import-mode=importlib

.PHONY: lint-python test-python wheel
lint: lint-python
test-suites: test-python

$(VENV)/ready: bindings/python/requirements-dev.txt
	$(PYTHON) -m venv $(VENV) || { echo "Python 3.11 or later is missing: sudo apt-get install python3-venv"; exit 1; }
	$(VENV)/bin/pip install -q --disable-pip-version-check -r $<
	touch $@

lint-python: $(VENV)/ready
	$(VENV)/bin/ruff check --no-cache --config $(PYTHON_PROJECT) $(PYTHON_FILES)
	$(VENV)/bin/ruff format --no-cache --config $(PYTHON_PROJECT) --check $(PYTHON_FILES)
	$(VENV)/bin/mypy --config-file $(PYTHON_PROJECT) --cache-dir target/mypy \
		bindings/python/src bindings/python/hatch_build.py examples/python benches/harness benches/python

test-python: lib $(VENV)/ready
	$(PYTEST) bindings/python/tests

wheel: $(VENV)/ready
	rm -rf $(PACKAGE_DIR)/wheel
	XAMQ_PROFILE=$(PROFILE) $(VENV)/bin/pip wheel -q --disable-pip-version-check --no-build-isolation \
		-w $(PACKAGE_DIR)/wheel ./bindings/python
