PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
DATA ?= simulated
OUT ?= results

# Python compiles only what gets imported, which is far quicker than pip compiling everything.
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --editable
unexport PYTHONDONTWRITEBYTECODE

.PHONY: reproduce lab test lint benchmark tables

reproduce: $(VENV)/.base
	$(BIN)/dolphinlab reproduce --data $(DATA) --out $(OUT)/$(DATA) --overwrite

lab: $(VENV)/.base
	$(BIN)/jupyter lab notebooks

test: $(VENV)/.dev
	$(BIN)/pytest -q -n 2 --dist loadscope --nbval-lax --nbval-current-env tests notebooks \
		--ignore notebooks/benchmark.ipynb --ignore notebooks/reports

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: $(VENV)/.dev
	$(BIN)/dolphinlab reproduce --only benchmark --out $(OUT)/benchmark --overwrite

# Publishes what reproduce and benchmark have written: into data/results, and from there into the docs.
tables: $(VENV)/.base
	$(BIN)/python docs/publish.py $(OUT)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/python
	$(INSTALL) .
	touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(INSTALL) ".[dev]"
	touch $@ $(VENV)/.base
