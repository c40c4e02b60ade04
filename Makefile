# Each target sets up what it needs in a virtual environment of its own.
PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin
MPIEXEC ?= $(abspath $(BIN))/mpiexec
export MPIEXEC

.PHONY: demo test test-serial test-mpi test-cluster lint bench
.PRECIOUS: $(VENV)/.has-%

demo: $(VENV)/.has-demo
	$(BIN)/python -m benchmarks.datasets towns
	$(MPIEXEC) -n 2 $(BIN)/mpiclust kcenter build/data/towns.h5 --metric haversine -k 20 -z 200 -o build/towns.h5
	$(BIN)/mpiclust plot build/towns.h5 -o build/towns.png

test: test-serial test-mpi

test-serial: $(VENV)/.has-test
	$(BIN)/pytest --quiet --numprocesses auto --dist worksteal --ignore tests/mpi

test-mpi: $(VENV)/.has-test
	$(MPIEXEC) -n 2 $(BIN)/python -m pytest --quiet -p no:cacheprovider --with-mpi tests/mpi
	$(MPIEXEC) -n 3 $(BIN)/python -m pytest --quiet -p no:cacheprovider --with-mpi tests/mpi

# Needs root. It installs Debian packages, and starts a Slurm on loopback and network namespaces.
test-cluster: $(VENV)/.has-test
	tests/site/install.sh
	MPICLUST_SITE_TESTS=1 $(BIN)/pytest --quiet tests/site

lint: $(VENV)/.has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

# `make bench ONLY=kmeans.lloyd` runs the cases whose names hold that text.
bench: $(VENV)/.has-bench
	$(BIN)/python -m benchmarks $(ONLY)

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[mpich,plot,$*]'
	touch $@
