"""Times Rutile beside its peers on the GPU: `python -m benchmarks`."""
