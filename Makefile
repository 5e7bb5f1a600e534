PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
FROM ?= wheel
USER_VENV = .venv-$(FROM)
export NIPYPE_NO_ET = 1

.PHONY: demo test test-slow test-manual test-wheel test-long test-container test-slurm user-install lint

demo: $(VENV)/installed
	$(BIN)/adnipype demo demo

test: $(VENV)/installed-tools
	$(BIN)/pytest -n auto -m "not slow"

test-slow: $(VENV)/installed-tools
	$(BIN)/pytest -n auto -m slow

# The manual is followed in an environment that holds only what a user's install brings.
test-manual: $(VENV)/installed-tools user-install
	ADNIPYPE_TEST_BIN=$(abspath $(USER_VENV))/bin $(BIN)/pytest tests/manual $(PYTEST_ARGS)

# From another folder, so that no process finds the checkout's package first.
test-wheel: user-install
	$(USER_VENV)/bin/pip install --quiet "$$(echo $(SOURCE_wheel))[test]"
	cd tests && ../$(USER_VENV)/bin/pytest -n auto -m "not slow"

test-long: export ADNIPYPE_TEST_LONG = 1
test-long: PYTEST_ARGS ?= -s -k long
test-long: test-manual

SOURCE_wheel = dist/*.whl
SOURCE_sdist = dist/*.tar.gz
SOURCE_git = "git+file://$(CURDIR)"

user-install: $(VENV)/installed-tools
	rm -rf dist
	$(BIN)/python -m build >/dev/null
	$(PYTHON) -m venv --clear $(USER_VENV)
	$(USER_VENV)/bin/pip install --quiet $(SOURCE_$(FROM))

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
