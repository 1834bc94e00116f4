"""The benchmark of `rutile.ops`. Each family is a module with `ROWS`: see `rows.py`."""

FAMILIES: list[str] = ["products", "memory_bound", "signals", "tiles"]
