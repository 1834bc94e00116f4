"""Runs a kernel's own function in CPython, thread by thread, and raises on what goes wrong in that run.

The compiler and the prover are tested against it, so it shares only the reading of source and the rules for types.
"""
