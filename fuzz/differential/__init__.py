"""Looks for programs whose kernels differ from CPython. Run it with `python -m fuzz.differential`."""
