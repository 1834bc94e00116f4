"""How compiling grows with a kernel's length: `python -m benchmarks.scaling`. It needs Linux, but no GPU."""
