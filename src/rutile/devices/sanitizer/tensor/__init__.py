"""Runs and checks `rutile.tensor_core` and `rutile.tma`."""
