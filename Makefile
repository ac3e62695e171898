PYTHON ?= python3
BIN := .venv/bin
BOUNDS_TESTS := tests/pipeline/test_properties.py tests/pipeline/test_odd_graphs.py \
	tests/pipeline/test_against_plain_rules.py tests/analysis/test_simulate.py tests/analysis/test_verify.py \
	tests/optimize/test_search.py tests/optimize/test_modes.py tests/formats/test_text.py tests/formats/test_columns.py

.PHONY: lab compile test test-bounds lint benchmark docs

lab: compile  ## Install, compile, and open the quickstart in JupyterLab
	$(BIN)/python -m toolkit.ui.lab notebooks/01_quickstart.ipynb $(LAB_FLAGS)

# JupyterLab opens even if no folder can hold the result.
compile: .venv  ## Compile every kernel that is not cached yet, so that no later call pauses
	-$(BIN)/python -m toolkit.jit

test: lint  ## Install, and run every check
	$(BIN)/pytest tests toolkit --doctest-modules
	$(BIN)/pytest notebooks --nbval --nbval-current-env
	$(MAKE) test-bounds

# A kernel does not check its indices unless it is told to. toolkit/jit caches the checked code in files of its own.
test-bounds: .venv  ## Run planner, simulator and search tests with bounds checks in every kernel
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest $(BOUNDS_TESTS)

lint: .venv
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv  ## Measure the figures of docs/speed.md
	$(BIN)/python -m benchmarks

docs: .venv  ## Write the generated reference pages again
	$(BIN)/python -m docs.generate

# An install that fails half way leaves the folder dated in the past, so the next call tries again.
.venv: pyproject.toml
	{ $(PYTHON) -m venv .venv && $(BIN)/python -m pip install --quiet --editable ".[dev]"; } \
		|| { touch -c -t 200001010000 .venv; exit 1; }
	touch .venv
