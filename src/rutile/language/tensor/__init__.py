"""Tensor cores, bulk copies and pipelines. `ir/hardware.py` says how their two forms are kept alike."""
