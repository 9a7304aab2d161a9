PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench docs

demo: .venv/core
	$(BIN)/mnl-gym demo

test: lint
	$(BIN)/pytest -n 2

bench: export OMP_NUM_THREADS = 1
bench: .venv/core
	$(BIN)/pip install -q xlogit
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/ofu_mnl_plus.py $(AUTHORS_CODE)
	$(BIN)/python benchmarks/logs_fit.py
	$(BIN)/python benchmarks/growth.py

docs: .venv/docs
	$(BIN)/mkdocs build --strict

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The check comes first, since a .venv made by an older Python would be kept and reused.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "mnl-gym needs Python 3.11 or later. Name one, as in: make PYTHON=python3.12"; exit 1; }
	$(PYTHON) -m venv .venv

.venv/core: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e .
	touch $@

.venv/docs: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e '.[docs]'
	touch $@

.venv/dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e '.[dev]'
	touch $@ .venv/core .venv/docs
