"""The compiled forms of one kernel function, kept in memory."""

import threading
from collections.abc import Collection, Hashable, Mapping
from contextlib import suppress
from types import FunctionType
from typing import Any, NamedTuple

from rutile.compiler import pipeline
from rutile.compiler.program import Program
from rutile.compiler.proofs import Proofs
from rutile.compiler.tailoring import Tailor
from rutile.devices.base import Executable
from rutile.diagnostics.errors import CompileError
from rutile.frontend.fingerprints import fingerprint
from rutile.frontend.signature import Signature, captured_numbers, pinned
from rutile.ir.ops import Dim3
from rutile.runtime.arguments import Arguments, probe

_MOST_SIGNATURES = 256
_MOST_VERSIONS = 32  # of one signature, which differ in the globals and captures that they were compiled with


class Variant(NamedTuple):
    program: Program
    proofs: Proofs
    tailor: Tailor
    executables: dict[Hashable, Executable]
    pinned: frozenset[int]  # the positions among `captured_numbers` of those that are compiled in
    validators: Mapping[tuple[str, ...], Any] | None = None  # the kernels that a saved one brings, for `validation`


_Pins = dict[int, Hashable]
"""The fingerprint of each captured number that was compiled in, by its position among `captured_numbers`."""


class Variants:
    def __init__(self, function: FunctionType) -> None:
        self._function = function
        self._known: dict[tuple[Signature, Dim3, Dim3, Hashable], list[tuple[_Pins, Variant]]] = {}
        self._lock = threading.Lock()

    def get(self, signature: Signature, block: Dim3, cluster: Dim3, arguments: Arguments) -> Variant:
        """It also adds to the arguments the arrays that the variant captures."""
        key = signature, block, cluster, self._setting(arguments)
        versions = self._known.get(key, [])
        for pins, variant in versions:
            if (not pins or pins == _pins(signature, pins)) and _is_current(variant.program, arguments):
                return variant
        positions, program = self._compile(*key, set(versions[0][0] if versions else ()))
        variant = Variant(program, Proofs(program), Tailor(program), {}, frozenset(positions))
        with self._lock:
            self._known[key] = [(_pins(signature, positions), variant), *versions[: _MOST_VERSIONS - 1]]
            if len(self._known) > _MOST_SIGNATURES:
                del self._known[next(iter(self._known))]
        for name, read, _ in program.captured:
            arguments.add_array(name, read())
        return variant

    def _setting(self, arguments: Arguments) -> Hashable:
        """What else the program depends on."""
        return None

    def _build(self, signature: Signature, block: Dim3, cluster: Dim3, setting: Any) -> Program:
        return pipeline.build_program(self._function, signature, block, cluster, probe)

    def _compile(
        self, signature: Signature, block: Dim3, cluster: Dim3, setting: Hashable, likely: set[int]
    ) -> tuple[set[int], Program]:
        """Pins as few captured numbers as it can. One is needed as a constant if the kernel is refused without it."""

        def build(positions: Collection[int]) -> Program:
            return self._build(pinned(signature, positions), block, cluster, setting)

        needed = set(range(sum(1 for _ in captured_numbers(signature))))
        if likely != needed:
            with suppress(CompileError):
                return likely, build(likely)
        program = build(needed)
        groups = _halves(sorted(needed)) if likely != needed else []
        while groups:
            group = groups.pop()
            try:
                program = build(needed.difference(group))
                needed.difference_update(group)
            except CompileError:
                groups += _halves(group)
        return needed, program


def _is_current(program: Program, arguments: Arguments) -> bool:
    """Whether the host still has what the program was compiled with. If so, its arrays join the arguments."""
    for guard in program.guards:
        if not guard.holds():
            return False
    if program.captured:
        captured = Arguments()
        try:
            if any(captured.add_array(name, read()) != spec for name, read, spec in program.captured):
                return False
        except Exception:  # compiling again reports it, at the line that reads it
            return False
        arguments.arrays += captured.arrays
    return True


def _halves(positions: list[int]) -> list[list[int]]:
    middle = len(positions) // 2
    return [positions[:middle], positions[middle:]] if middle else []


def _pins(signature: Signature, positions: Collection[int]) -> _Pins:
    return {at: fingerprint(number) for at, number in enumerate(captured_numbers(signature)) if at in positions}
