PYTHON ?= python3
OUT ?= results
SKIP ?= nothing
BIN := .venv/bin

.PHONY: bench test test-oldest test-3.13 lint speed

bench: .venv/has-baselines
	$(BIN)/synenv bench --out "$(OUT)"

test: .venv/has-dev
	$(BIN)/pytest -n auto

# At the lower bounds that pyproject.toml declares for the two environment libraries.
test-oldest: .venv/has-dev
	$(BIN)/pip install --quiet --no-deps --upgrade --target .venv/oldest \
		$$(grep -oE '(gymnasium|pettingzoo)>=[0-9.]+' pyproject.toml | sed 's/>=/==/')
	PYTHONPATH="$(CURDIR)/.venv/oldest" $(BIN)/pytest -n auto -m "not $(SKIP)"

# As a user installs it: from a wheel, and without torch.
test-3.13:
	python3.13 -m venv .venv/3.13
	.venv/3.13/bin/pip install --quiet --constraint constraints.txt ".[dev]"
	.venv/3.13/bin/pytest -n auto -m "not baselines and not $(SKIP)"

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
