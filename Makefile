PYTHON ?= python3
BIN := .venv/bin
# Python compiles the few modules that are used, and must keep the result: the tests start it often.
unexport PYTHONDONTWRITEBYTECODE
# Three workers keep two cores busy, since many tests wait for a server or a cluster.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 3 --dist loadgroup --no-loadscope-reorder

.PHONY: demo check test test-long lint format docs notebooks

demo: .venv/installed
	$(BIN)/drtstudy run studies/quickstart.yaml

check: .venv/installed
	$(PYTEST) -m "not system and not long"
	$(MAKE) --no-print-directory lint

test: .venv/installed
	$(PYTEST) -m "not long"

test-long: .venv/installed
	$(PYTEST) -m long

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

notebooks: .venv/installed
	$(BIN)/python tools/write_notebooks.py

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	touch $@
