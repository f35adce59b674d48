PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
PYTEST := $(BIN)/pytest --quiet --numprocesses 4 --dist worksteal --ignore tests/real

.PHONY: demo test lint chaos real installs docs bench browser test-tools

demo: browser
	$(BIN)/guida demo

test: test-tools
	$(BIN)/python -m compileall -q guida_cli  # Or under PYTHONDONTWRITEBYTECODE each command compiles it all.
	$(PYTEST) -m "not long" $(ARGS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/python -m tests.import_cycles

chaos: test-tools
	$(PYTEST) -m long
	$(BIN)/python -m tests.chaos $(ARGS)

real: test-tools
	sh tests/real/install.sh
	$(BIN)/pytest --quiet --timeout 1200 --durations 0 --durations-min 1 tests/real $(ARGS)

installs: test-tools
	$(BIN)/python -m tests.installs $(ARGS)

docs: .venv/dev
	$(BIN)/python -m codegen

bench: test-tools
	$(BIN)/python -m benchmarks $(ARGS)

browser: .venv/installed
	$(BIN)/guida browser install

test-tools: .venv/dev browser
	sh tests/install-tools.sh

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	touch $@

.venv/dev: .venv/installed
	$(INSTALL) --editable '.[dev]'
	touch $@
