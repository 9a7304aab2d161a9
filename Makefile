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
	$(BIN)/python benchmarks/ofu_mnl_plus.py
	$(BIN)/python benchmarks/logs_fit.py
	$(BIN)/python benchmarks/growth.py

docs: .venv/docs
	$(BIN)/mkdocs build --strict

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/core: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e .
	touch $@

.venv/docs: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e '.[docs]'
	touch $@

.venv/dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e '.[dev]'
	touch $@ .venv/docs
