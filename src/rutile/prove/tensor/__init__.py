"""The rules for tensor cores, bulk copies and pipelines, which `ir/hardware.py` specifies."""
