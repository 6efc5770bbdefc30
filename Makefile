PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
DATA ?= simulated
OUT ?= results
LOWEST := build/lowest

# Python compiles only what gets imported, which is far quicker than pip compiling everything.
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --prefer-binary --editable
unexport PYTHONDONTWRITEBYTECODE

# $(call require,A PYTHON,WHAT TO DO IF IT IS TOO OLD)
require = @$(1) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("dolphinlab needs Python 3.11 or newer. $(2)")'

.PHONY: reproduce lab test lint lowest benchmark whistle-map tables

reproduce: $(VENV)/.base
	$(BIN)/dolphinlab reproduce --data $(DATA) --out $(OUT)/$(DATA) --overwrite

lab: $(VENV)/.base
	$(BIN)/jupyter lab notebooks --LabApp.default_url=/lab/tree/tour.ipynb

test: $(VENV)/.dev
	$(BIN)/pytest -q -n 2 --dist loadscope --nbval-lax --nbval-current-env tests notebooks \
		--ignore notebooks/benchmark.ipynb --ignore notebooks/lessons --ignore notebooks/reports \
		--ignore notebooks/training

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# A short study with the built wheel, on the oldest versions that pyproject.toml allows.
lowest: $(VENV)/.dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct --only-binary :all: \
		--requirements pyproject.toml
	$(BIN)/uv pip install --quiet --python $(LOWEST) --no-deps --no-cache .
	$(LOWEST)/bin/python .ci/short_study.py

benchmark: $(VENV)/.dev
	$(BIN)/dolphinlab reproduce --only benchmark --out $(OUT)/benchmark --overwrite

# Retrains both networks on the simulator, and replaces the package's weights. It takes about an hour.
whistle-map: $(VENV)/.base
	$(INSTALL) ".[train]"
	$(BIN)/dolphinlab reproduce --only training --out $(OUT)/training --overwrite

# Publishes what reproduce and benchmark have written: into data/results, and from there into the docs.
tables: $(VENV)/.base
	$(BIN)/python docs/publish.py $(OUT)

# pip comes last, so an environment that was only half made is made again.
$(BIN)/pip:
	$(call require,$(PYTHON),Name one: make PYTHON=python3.12)
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/pip
	$(call require,$(BIN)/python,Delete $(VENV) and run make again.)
	$(INSTALL) .
	touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/pip
	$(call require,$(BIN)/python,Delete $(VENV) and run make again.)
	$(INSTALL) ".[dev]"
	touch $@ $(VENV)/.base
