PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/.runtime
	@$(BIN)/postsift demo

test: .venv/.test
	$(BIN)/pytest

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/.runtime: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/.test .venv/.lint: .venv/.%: .venv/.runtime
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@
