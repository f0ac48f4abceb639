# Needs Python 3.14, Rust 1.100 and make. Everything else is installed into .venv.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
UV := $(BIN)/uv
export UV_COMPILE_BYTECODE := 1
INSTALLED := .venv/installed
NATIVE_SOURCES := Cargo.toml Cargo.lock $(shell find rust -type f)

.PHONY: demo test lint test-rust test-python test-wheel format constraints reference

demo: $(INSTALLED)
	$(BIN)/cryctl demo demo
	cd demo && $(BIN)/cryctl extract
	cd demo && $(BIN)/cryctl train --plugin stbf
	cd demo && $(BIN)/cryctl eval --metric uarmax

test: lint test-wheel test-rust test-python

lint: .venv/developing
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	cargo fmt --check
	PYO3_PYTHON=$(BIN)/python cargo clippy --locked --all-targets -- -D warnings

test-rust: $(INSTALLED)
	cargo test --locked --release --lib --package cryctl-core

test-python: .venv/developing
	$(BIN)/pytest -q --numprocesses auto --maxprocesses 4 --dist loadfile

test-wheel: $(INSTALLED)
	UV=$(UV) PYTHON=$(BIN)/python .ci/check-wheel

format: .venv/developing
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	cargo fmt

reference: .venv/developing
	$(BIN)/python docs/reference.py

constraints: $(UV)
	$(UV) pip compile --quiet --upgrade --universal --python-version $(file < .python-version) --no-header --no-annotate \
		--all-extras --group dev pyproject.toml --output-file constraints.txt

$(UV):
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt uv

$(INSTALLED): $(UV) pyproject.toml constraints.txt $(NATIVE_SOURCES)
	$(UV) pip install --quiet --python $(BIN)/python --constraint constraints.txt --editable .
	$(BIN)/python -m compileall -q cryctl
	touch $@

.venv/developing: $(INSTALLED)
	$(UV) pip install --quiet --python $(BIN)/python --constraint constraints.txt \
		--requirement pyproject.toml --all-extras --group dev
	touch $@
