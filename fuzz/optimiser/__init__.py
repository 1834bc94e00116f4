"""Looks for launches that an optimisation changes. Run it with `python -m fuzz.optimiser`."""
