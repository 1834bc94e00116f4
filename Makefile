# Every target first sets up what it needs, in .venv.

PYTHON ?= python3
# NVIDIA's wheels, for the driver that is installed. They exist for Linux, where they also assemble kernels without a GPU.
CUDA ?= $(if $(shell nvidia-smi 2>/dev/null | grep 'CUDA Version: 12'),cu12,cu13)
EXTRAS := dev$(if $(filter Linux,$(shell uname)),$(shell echo ,$(CUDA)))
READY := .venv/ready-$(CUDA)

.PHONY: example test lint setup

example: $(READY)
	.venv/bin/python -m rutile run examples/heat.py

test: $(READY)
	.venv/bin/python -m pytest -q -n auto --maxprocesses 8 --dist worksteal

lint: $(READY)
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports

setup: $(READY)

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --disable-pip-version-check --editable '.[$(EXTRAS)]'
	touch $@
