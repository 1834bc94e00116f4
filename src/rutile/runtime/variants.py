"""The compiled forms of one kernel function, kept in memory."""

import threading
from collections.abc import Hashable
from types import FunctionType
from typing import NamedTuple

from rutile.compiler import pipeline
from rutile.compiler.program import Program
from rutile.compiler.proofs import Proofs
from rutile.devices.base import Executable
from rutile.frontend.signature import Signature
from rutile.ir.ops import Dim3
from rutile.runtime.arguments import probe

_MOST_SIGNATURES = 256
_MOST_VERSIONS = 8  # of one signature, which differ in the globals that they were compiled with


class Variant(NamedTuple):
    program: Program
    proofs: Proofs
    executables: dict[Hashable, Executable]


class Variants:
    def __init__(self, function: FunctionType) -> None:
        self._function = function
        self._known: dict[tuple[Signature, Dim3], list[Variant]] = {}
        self._lock = threading.Lock()

    def get(self, signature: Signature, block: Dim3) -> Variant:
        key = signature, block
        versions = self._known.get(key, [])
        for variant in versions:
            if all(guard.holds() for guard in variant.program.guards):
                return variant
        program = pipeline.build_program(self._function, signature, block, probe)
        variant = Variant(program, Proofs(program), {})
        with self._lock:
            self._known[key] = [variant, *versions[: _MOST_VERSIONS - 1]]
            if len(self._known) > _MOST_SIGNATURES:
                del self._known[next(iter(self._known))]
        return variant
