# Each target first installs what it needs into VENV, at the versions of requirements.lock.
# With an empty VENV, as in `make test VENV=`, it installs nothing and runs PYTHON as it is.
PYTHON ?= $(or $(shell command -v python$(file <.python-version)),python3)
VENV ?= .venv
WORKERS ?= 2

RUN := $(if $(VENV),$(VENV)/bin/python,$(PYTHON))
PACKAGE := $(if $(VENV),$(VENV)/.package-installed)
TOOLS := $(if $(VENV),$(VENV)/.tools-installed)
INSTALL := $(RUN) -m pip install --quiet --constraint requirements.lock --editable

.PHONY: demo test test-gpu test-triton lint bench

demo: $(PACKAGE)
	$(RUN) -m dgl_fair demo

# Most tests are too small to use a second thread, so each worker gets one.
test: $(TOOLS)
	OMP_NUM_THREADS=1 OMP_WAIT_POLICY=passive $(RUN) -m pytest -p no:benchmark \
		--numprocesses $(WORKERS) --dist loadfile

test-gpu: $(TOOLS)
	$(RUN) -m pytest -m gpu

# The locked Triton goes with the locked torch. An install without the lock may bring a newer one.
test-triton: $(TOOLS)
	$(RUN) -m pip install --quiet --upgrade --no-deps --target runs/triton triton
	PYTHONPATH=runs/triton:. $(RUN) -m pytest tests/gpu/test_compiler.py

lint: $(TOOLS)
	$(RUN) -m ruff check
	$(RUN) -m ruff format --check
	$(RUN) -m mypy

# The two variables let the peers keep freed pages. Our own buffers do not need them.
bench: $(TOOLS)
	$(RUN) -m bench.steps
	MALLOC_MMAP_MAX_=0 MALLOC_TRIM_THRESHOLD_=4000000000 $(RUN) -m pytest bench \
		--benchmark-columns=median,iqr --benchmark-time-unit=ms --benchmark-json=runs/bench.json

$(VENV)/.package-installed: requirements.lock setup.cfg
	@echo "Installing into $(VENV). The first time, this takes a few minutes."
	test -x $(VENV)/bin/pip || $(PYTHON) -m venv $(VENV)
	$(INSTALL) .
	$(RUN) -c 'import dgl_fair, dgl' 2>/dev/null || \
		$(RUN) -c 'from dgl_fair._dgl_setup import *; print(install_command(), "--quiet")' | sh
	@touch $@

$(VENV)/.tools-installed: $(VENV)/.package-installed
	$(INSTALL) ".[dev]"
	@touch $@
