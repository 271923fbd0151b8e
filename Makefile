# Each target but `accelerator` creates the environment first, so it works alone on a fresh clone.
PYTHON ?= $(shell command -v python3 || command -v python)
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: install demo test test-slow lint docs accelerator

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

docs: $(VENV)/.installed-docs
	$(BIN)/mkdocs build --strict

# It uses the Python that you have, because that is the one whose JAX can see the device.
accelerator:
	$(PYTHON) -m experiments.accelerator --out=results/accelerator $(FLAGS)

$(VENV)/.installed: setup.cfg pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.installed-%: $(VENV)/.installed
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
