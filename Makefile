# Every target first sets up what it needs, in .venv.

PYTHON ?= python3
# NVIDIA's wheels, for the driver that is installed. They exist for Linux, where they also assemble kernels without a GPU.
CUDA ?= $(if $(shell nvidia-smi 2>/dev/null | grep 'CUDA Version: 12'),cu12,cu13)
EXTRAS := dev$(if $(filter Linux,$(shell uname)),$(shell echo ,$(CUDA)))
READY := .venv/ready-$(CUDA)
CRATES := src/rutile/rust/crates

.PHONY: example test lint lint-python lint-rust setup

example: $(READY)
	.venv/bin/python -m rutile run examples/heat.py

test: $(READY)
	.venv/bin/python -m pytest -q -n auto --maxprocesses 8 --dist worksteal

lint:
	@$(MAKE) --no-print-directory --jobs 2 lint-python lint-rust

lint-python: $(READY)
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports

lint-rust:
ifeq ($(shell command -v cargo),)
	@echo 'SKIPPED: the Rust lints, as cargo is not on PATH'
else
	cargo fmt --check --all --manifest-path $(CRATES)/Cargo.toml
	git ls-files -z '*.rs' ':!$(CRATES)' | xargs -0 -r rustfmt --check --edition 2024
	cargo clippy --quiet --locked --offline --manifest-path $(CRATES)/Cargo.toml --target-dir build/clippy -- -D warnings
endif

setup: $(READY)

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --disable-pip-version-check --editable '.[$(EXTRAS)]'
	touch $@
