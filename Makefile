# Each target creates the environment first, so any of them works alone on a fresh clone.
PYTHON ?= $(shell command -v python3 || command -v python)
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: install demo test test-slow lint

install: $(VENV)/.installed

demo: $(VENV)/.installed
	$(BIN)/jaxrec demo

test: $(VENV)/.installed-test
	$(BIN)/pytest --numprocesses=2 --dist=loadfile -m "not slow"

test-slow: $(VENV)/.installed-test
	$(BIN)/pytest --numprocesses=2 --dist=loadfile -m slow

lint: $(VENV)/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/.installed: setup.cfg pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.installed-%: $(VENV)/.installed
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
