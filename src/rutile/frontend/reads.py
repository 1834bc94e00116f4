"""The commonest ways to read the host, as data, so that a launch's shortcut can spell them out in place of a call."""

import builtins
from dataclasses import dataclass
from types import CellType, FunctionType
from typing import Any

MISSING = object()

BUILT_IN = vars(builtins)


@dataclass(slots=True, eq=False)
class Global:
    namespace: dict[str, Any]
    name: str

    def __call__(self) -> object:
        return self.namespace.get(self.name, BUILT_IN.get(self.name, MISSING))


@dataclass(slots=True, eq=False)
class Capture:
    cell: CellType

    def __call__(self) -> object:
        try:
            return self.cell.cell_contents
        except ValueError:
            return MISSING


@dataclass(slots=True, eq=False)
class Code:
    function: FunctionType

    def __call__(self) -> object:
        return self.function.__code__
