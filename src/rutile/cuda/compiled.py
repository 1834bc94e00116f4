"""What `launch.compile(...)` gives for a kernel in CUDA C++ or PTX."""

from dataclasses import replace
from typing import TYPE_CHECKING, NoReturn

from rutile.codegen.nvidia import Resources
from rutile.compiler.compiled import Compiled
from rutile.cuda.functions import Function
from rutile.diagnostics.errors import Error


class ForeignCompiled(Compiled):
    """Its `ptx` and `cubin` are those of the whole module."""

    def __init__(self, function: Function, shared_bytes: int) -> None:
        self._function, self._ledger, self._shared_bytes = function, function.ledger, shared_bytes

    @property
    def arch(self) -> str:
        return self._function.build.recipe.architecture.name

    @property
    def ptx(self) -> str:
        return self._function.build.ptx.text

    @property
    def cubin(self) -> bytes:
        return self._function.build.cubin

    @property
    def resources(self) -> Resources:
        reported = self._function.build.resources(self._function.entry.symbol)
        return replace(reported, shared_bytes=reported.shared_bytes + self._shared_bytes)

    if not TYPE_CHECKING:

        @property
        def _code(self) -> NoReturn:
            raise Error(
                f"`{self._function.name}` is not written in Python, so it has no IR and cannot be saved: "
                "it has `ptx`, `cubin`, `resources`, `arch` and `ledger`"
            )

        _saver = _code

    def __repr__(self) -> str:
        return f"<Compiled {self._function.name} for {self.arch}>"
