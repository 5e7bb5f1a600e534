PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
export NIPYPE_NO_ET = 1

.PHONY: demo test test-slow test-container test-slurm lint

demo: $(VENV)/installed
	$(BIN)/adnipype demo demo

test: $(VENV)/installed-tools
	$(BIN)/pytest -n auto -m "not slow"

test-slow: $(VENV)/installed-tools
	$(BIN)/pytest -n auto -m slow

# Needs root, and Debian or Ubuntu unless Slurm is installed. The tests start a Slurm of their own and stop it.
test-slurm: $(VENV)/installed-tools
	test -x /usr/sbin/slurmctld -a -x /usr/sbin/slurmd || { apt-get update -qq && DEBIAN_FRONTEND=noninteractive \
		apt-get install -qq --no-install-recommends slurmctld slurmd slurm-client munge; }
	ADNIPYPE_TEST_SLURM=1 $(BIN)/pytest tests/cohort/test_slurm.py

test-container:
	docker/test.sh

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
