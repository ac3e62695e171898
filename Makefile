PYTHON ?= python3
BIN := .venv/bin

.PHONY: lab test lint benchmark docs

lab: .venv  ## Install, and open the quickstart in JupyterLab
	$(BIN)/python -m toolkit.ui.lab notebooks/01_quickstart.ipynb $(LAB_FLAGS)

test: lint  ## Install, and run every check
	$(BIN)/pytest tests toolkit --doctest-modules
	$(BIN)/pytest notebooks --nbval --nbval-current-env

lint: .venv
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv  ## Print the table in docs/speed.md
	$(BIN)/python -m benchmarks

docs: .venv  ## Write the generated reference pages again
	$(BIN)/python -m docs.generate

# An install that fails half way leaves the folder dated in the past, so the next call tries again.
.venv: pyproject.toml
	{ $(PYTHON) -m venv .venv && $(BIN)/python -m pip install --quiet --editable ".[dev]"; } \
		|| { touch -c -t 200001010000 .venv; exit 1; }
	touch .venv
