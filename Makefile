PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install demo test drills lint bench

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/lob demo

test: install
	$(BIN)/pytest --quiet --numprocesses 3 --dist loadfile --no-loadscope-reorder

drills: install
	$(BIN)/pip install --quiet --no-deps dagster-postgres psycopg2-binary  # with its dependencies, it would move Dagster's version
	LOB_TEST_DRILLS=1 $(BIN)/pytest --quiet $(patsubst %,lob_pipeline_tests/test_%.py,faults repair sequences daemon unattended journeys) lob_pipeline_tests/trading

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# The libraries that we are compared with need older versions of NumPy and pandas than we do.
.venv/rivals/.installed: benchmarks/rivals.txt | install
	$(PYTHON) -m venv .venv/rivals
	.venv/rivals/bin/pip install --quiet --requirement $<
	touch $@

bench: install $(if $(BENCH_RIVALS),,.venv/rivals/.installed)
	BENCH_RIVALS=$(or $(BENCH_RIVALS),$(CURDIR)/.venv/rivals/bin/python) $(BIN)/python -m benchmarks
