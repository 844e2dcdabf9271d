PYTHON ?= $(firstword $(foreach v,3.11 3.12 3.13 3,$(shell command -v python$(v))))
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

.venv/installed: setup.py constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
	  { echo "mapwatch needs Python 3.11 or later: make PYTHON=/path/to/python3.11" >&2; exit 1; }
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
	$(BIN)/uv pip compile setup.py --extra dev --universal --python-version 3.11 --quiet \
	  --no-annotate --custom-compile-command 'make lock' --output-file constraints.txt
