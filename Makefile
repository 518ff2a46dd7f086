PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint format docs

demo: .venv/installed
	$(BIN)/drtstudy run studies/quickstart.yaml

test: .venv/installed
	$(BIN)/pytest --numprocesses 2 --dist loadgroup

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

format: .venv/installed
	$(BIN)/ruff check --fix --select I .
	$(BIN)/ruff format .

docs: .venv/installed
	$(BIN)/python docs/write_settings.py

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
