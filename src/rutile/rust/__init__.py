"""Kernels and whole programs that are written in Rust."""

import importlib
from typing import TYPE_CHECKING

__all__ = ["Module", "load"]

if TYPE_CHECKING:
    from rutile.rust.module import Module, load
else:
    # `rutile run` imports this package too, and has no need of all that launches from Python take.

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'rutile.rust' has no attribute {name!r}")
        return getattr(importlib.import_module("rutile.rust.module"), name)

    def __dir__() -> list[str]:
        return [*globals(), *__all__]
