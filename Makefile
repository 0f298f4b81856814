PYTHON ?= python

.PHONY: demo test test-gpu lint bench

demo:
	$(PYTHON) -m dgl_fair demo

test:
	$(PYTHON) -m pytest

test-gpu:
	$(PYTHON) -m pytest -m gpu

lint:
	$(PYTHON) -m ruff check
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m mypy

# The two variables let the peers keep freed pages. Our own buffers do not need them.
bench:
	$(PYTHON) -m bench.steps
	MALLOC_MMAP_MAX_=0 MALLOC_TRIM_THRESHOLD_=4000000000 $(PYTHON) -m pytest bench \
		--benchmark-columns=median,iqr --benchmark-time-unit=ms --benchmark-json=runs/bench.json
