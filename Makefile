PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test lint bench

demo: $(VENV)/demo.installed
	mkdir -p build
	$(BIN)/python examples/penguins.py build/penguins.parquet
	$(BIN)/entropyjit train build/penguins.parquet --target species -o build/penguins.model
	$(BIN)/entropyjit show build/penguins.model
	$(BIN)/entropyjit predict build/penguins.model build/penguins.parquet -o build/scored.parquet --keep species --proba

test: $(VENV)/test.installed
	$(BIN)/python -m pytest

lint: $(VENV)/test.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(VENV)/bench.installed
	$(BIN)/python -m bench $(JOBS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/%.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
