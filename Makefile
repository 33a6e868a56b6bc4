PYTHON ?= python3
OUT ?= results
BIN := .venv/bin

.PHONY: bench test lint speed

bench: .venv/has-baselines
	$(BIN)/synenv bench --out "$(OUT)"

test: .venv/has-dev
	$(BIN)/pytest -n auto

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports --no-cache

speed: .venv/has-benchmarks
	$(BIN)/python benchmarks/speed.py

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[baselines,$*]"
	touch $@
