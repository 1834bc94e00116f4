"""The benchmark of `rutile.ops`. Each family is a module with `ROWS`: see `rows.py`."""

FAMILIES: list[str] = ["memory_bound", "signals"]
