PYTHON ?= python3
BIN := .venv/bin
# Python compiles the few modules that are used, if it may keep the result.
COMPILE := $(if $(PYTHONDONTWRITEBYTECODE),,--no-compile)

.PHONY: demo test lint format docs

demo: .venv/installed
	$(BIN)/drtstudy run studies/quickstart.yaml

test: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadgroup

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

format: .venv/installed
	$(BIN)/ruff check --fix --select I .
	$(BIN)/ruff format .

docs: .venv/installed
	$(BIN)/python tools/write_settings.py
	$(BIN)/python tools/write_results.py

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet $(COMPILE) --constraint constraints.txt --editable '.[dev]'
	touch $@
