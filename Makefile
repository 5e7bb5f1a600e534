PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
export NIPYPE_NO_ET = 1

.PHONY: demo test test-slow lint

demo: $(VENV)/installed
	$(BIN)/adnipype demo demo

test: $(VENV)/installed-tools
	$(BIN)/pytest -n auto -m "not slow"

test-slow: $(VENV)/installed-tools
	$(BIN)/pytest -n auto -m slow

lint: $(VENV)/installed-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/installed: setup.cfg
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/installed-tools: $(VENV)/installed
	$(BIN)/pip install --quiet --editable ".[test,lint]"
	touch $@
