PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install demo test drills lint bench

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/lob demo

test: install
	$(BIN)/pytest --quiet --numprocesses 2 --dist loadfile --no-loadscope-reorder

drills: install
	$(BIN)/pip install --quiet --no-deps dagster-postgres psycopg2-binary  # with its dependencies, it would move Dagster's version
	LOB_TEST_DRILLS=1 $(BIN)/pytest --quiet $(patsubst %,lob_pipeline_tests/test_%.py,faults sequences daemon unattended)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: install
	$(BIN)/python -m benchmarks
