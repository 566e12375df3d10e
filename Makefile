PYTHON ?= python3
UV := .tools/bin/uv

.PHONY: demo quick test lint environment

demo: $(UV)
	$(UV) sync --quiet --frozen --python $(PYTHON) --no-dev --inexact
	.venv/bin/mmd-monitor demo

# A third worker uses the time in which others wait for a server. In name order, the servers start early.
test: environment
	.venv/bin/pytest -n 3 --dist loadgroup --no-loadscope-reorder

quick: environment
	.venv/bin/pytest -n 2 --dist loadfile -m "not slow" tests/stats tests/batches tests/test_manual.py

lint: environment
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

# The tests import a small part of what is installed, and compiling it all takes half a minute.
environment: $(UV)
	$(UV) sync --quiet --frozen --python $(PYTHON) --all-extras --inexact --no-compile-bytecode

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv
