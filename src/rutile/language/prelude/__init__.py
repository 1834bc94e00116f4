"""The parts of Python's own behaviour that are written in the kernel language."""
