"""Checks that arguments have the signature of an earlier launch's, and finds their leaves."""

import math
from collections.abc import Mapping, Sequence
from types import FunctionType
from typing import Any

import numpy as np

from rutile.devices.script import Script
from rutile.frontend.signature import ArraySpec, CapturedSpec, ConstantSpec, FunctionSpec, RecordSpec, Signature, Spec
from rutile.language import numbers, records
from rutile.language.numbers import Kind, NumberType
from rutile.runtime import captures
from rutile.runtime.arguments import Arguments
from rutile.runtime.converters import fitted
from rutile.runtime.parameters import Default, Parameters
from rutile.runtime.shortcuts.constants import require_same
from rutile.runtime.shortcuts.scalars import Scalar

_EXACT_IN_A_FLOAT = 2**53
_LARGEST_F32 = float(np.finfo(np.float32).max)


class Unsupported(Exception):
    """No shortcut is written for such a launch."""


class Leaves:
    """The script's variables for the arrays and the scalars, in the order of `Arguments`."""

    def __init__(self, script: Script, pinned: frozenset[int]) -> None:
        self.arrays: list[tuple[str, object]] = []  # each with the value that it has now
        self.scalars: list[Scalar] = []
        self._script, self._pinned = script, pinned
        self._captured_numbers = 0

    def bind(
        self,
        parameters: Parameters,
        signature: Signature,
        source: str,
        args: Sequence[object],
        kwargs: Mapping[str, object],
    ) -> None:
        """`source` is the script's variable for the positional arguments."""
        script, function = self._script, self._script.constant(parameters.function)
        positional = script.unpack(source, len(args))
        script.require(f"len(kwargs) == {len(kwargs)}" if kwargs else "not kwargs")
        places = parameters.places(args, kwargs)
        for place, spec, value in zip(places, signature, parameters.values(args, kwargs), strict=True):
            match place:
                case int():
                    expression = positional[place]
                case slice():
                    expression = f"{source}[{place.start}:]"
                case str():
                    expression = f"kwargs[{script.constant(place)}]"
                case Default(key):
                    holder = "__kwdefaults__" if isinstance(key, str) else "__defaults__"
                    expression = f"{function}.{holder}[{script.constant(key)}]"
            self._match(spec, script.let(expression), value)

    def _match(self, spec: Spec, variable: str, value: Any) -> None:
        if isinstance(spec, ArraySpec):
            self.arrays.append((variable, value))
        elif isinstance(spec, NumberType):
            self._number(spec, variable, value)
        elif isinstance(spec, CapturedSpec):
            if self._captured_numbers in self._pinned:
                require_same(self._script, variable, value)
            self._captured_numbers += 1
            self._number(spec.type, variable, value)
        elif isinstance(spec, FunctionSpec):
            self._function(spec.items, variable, value)
        elif isinstance(spec, captures.StandInSpec):
            require_same(self._script, variable, value)
            self.scalars += [Scalar(self._script.constant(scalar)) for scalar in spec.scalars]
        elif isinstance(spec, ConstantSpec) and captures.is_told_by_code(value):
            self._function((), variable, value)
        elif isinstance(spec, ConstantSpec):
            require_same(self._script, variable, value)
        elif isinstance(spec, RecordSpec) and spec.attributes is None:
            self._record(spec, variable, value)
        else:
            raise Unsupported

    def _require_class(self, variable: str, value: object) -> None:
        self._script.require(f"type({variable}) is {self._script.constant(type(value))}")

    def _record(self, spec: RecordSpec, variable: str, value: Any) -> None:
        script = self._script
        self._require_class(variable, value)
        if not records.is_record_class(spec.python_class):
            items, values = variable, tuple(value)
        else:
            script.require(f"not {script.constant(records.hidden_state)}({variable})")
            items, values = f"{script.constant(records.fields_of)}({variable})", records.fields_of(value)
        for item in zip(spec.items, script.unpack(items, len(values)), values, strict=True):
            self._match(*item)

    def _function(self, specs: Sequence[Spec], variable: str, function: FunctionType) -> None:
        """A lambda that is written in the call is a new object each time, with the same code."""
        script, cells = self._script, function.__closure__ or ()
        if vars(function) or function.__defaults__ or function.__kwdefaults__ or len(specs) != len(cells):
            raise Unsupported
        self._require_class(variable, function)
        script.require(
            f"{variable}.__code__ is {script.constant(function.__code__)}",
            f"{variable}.__globals__ is {script.constant(function.__globals__)}",
            f"not ({variable}.__dict__ or {variable}.__defaults__ or {variable}.__kwdefaults__)",
        )
        for at, (spec, cell) in enumerate(zip(specs, cells, strict=True)):
            self._match(spec, script.let(f"{variable}.__closure__[{at}].cell_contents"), cell.cell_contents)

    def _number(self, wanted: NumberType, variable: str, value: Any) -> None:
        """The common conversions are written out. The others call what the planner calls."""
        script, given = self._script, numbers.of_class(type(value))
        self._require_class(variable, value)
        is_plain_float = wanted.kind is Kind.FLOAT and not wanted.part.is_narrow
        if given and given.kind <= Kind.INTEGER and wanted.kind <= Kind.INTEGER:
            integer = variable if given.weak else script.let(f"int({variable})")
            self.scalars.append(Scalar(integer, wanted.part.limits))
            return
        if is_plain_float and given and given.kind is Kind.FLOAT and given.part.size <= wanted.part.size:
            parts = [script.let(f"float({variable})") if given.part.is_narrow else variable]
        elif is_plain_float and given is numbers.PY_FLOAT:
            script.require(f"not {_LARGEST_F32!r} < abs({variable}) < {script.constant(math.inf)}")
            parts = [variable]
        elif is_plain_float and given is numbers.PY_INT and abs(value) <= _EXACT_IN_A_FLOAT:
            script.require(f"abs({variable}) <= {_EXACT_IN_A_FLOAT}")
            parts = [variable]
        else:
            parts = script.unpack(
                f"{script.constant(_parts)}({variable}, {script.constant(wanted)})", wanted.part_count
            )
        self.scalars += map(Scalar, parts)


def _parts(value: object, wanted: NumberType) -> list[object]:
    """None at all, if the number does not fit."""
    leaves = Arguments()
    if (number := fitted(value, wanted)) is not None:
        leaves.add_number(number, wanted)
    return leaves.scalars
