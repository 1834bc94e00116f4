"""Records, closures and iterators against flat code: `python -m benchmarks.abstraction`."""
