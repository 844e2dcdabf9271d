# Great Expectations has no release for a later Python than this.
VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
BIN := .venv/bin

.PHONY: demo test test-cluster test-lowest setup lint bench docs lock

demo: setup
	@$(BIN)/mapwatch demo

test: setup
	$(BIN)/pytest --ignore tests/cluster

test-cluster: setup
	@sh scripts/install-test-services.sh
	$(BIN)/pytest tests/cluster

test-lowest: setup
	@sh scripts/install-lowest.sh .venv/tools/lowest
	JAVA_HOME="$$($(BIN)/python -m mapwatch.spark.java)" \
	  .venv/tools/lowest/bin/pytest --ignore tests/cluster

setup: .venv/installed
	@$(BIN)/python -m mapwatch.spark.java >/dev/null 2>&1 || sh scripts/install-java.sh
	@$(BIN)/mapwatch jars >/dev/null

.venv/installed: setup.py constraints.txt .python-version
	@$(PYTHON) -V 2>/dev/null | grep -qF 'Python $(VERSION).' || \
	  { echo "mapwatch needs Python $(VERSION): make PYTHON=/path/to/python$(VERSION)" >&2; exit 1; }
	@$(BIN)/python -V 2>/dev/null | grep -qF 'Python $(VERSION).' || rm -rf .venv
	@echo "Installing into .venv; the first time takes a few minutes." >&2
	@$(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: setup
	$(BIN)/python benchmarks/speed.py $(PARTS)

docs: setup
	$(BIN)/python -c 'from mapwatch.warehouse import schema, tables; print(schema.reference(tables.TABLES), end="")' > docs/tables.md

lock: setup
	$(BIN)/uv pip compile setup.py --extra dev --universal --python-version $(VERSION) --quiet \
	  --no-annotate --custom-compile-command 'make lock' --output-file constraints.txt
