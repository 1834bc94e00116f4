"""Launches on a device that runs the Python function itself, under the part of the contract that needs no compiler."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import numpy.typing as npt

from rutile.devices import selection
from rutile.devices.base import HostArray, Interpreter
from rutile.diagnostics.errors import LaunchError
from rutile.frontend.signature import ArraySpec, ConstantSpec, RecordSpec, Signature, Spec
from rutile.ir.ops import Dim3
from rutile.language import records
from rutile.language.annotations import MutArray
from rutile.language.numbers import Kind, NumberType
from rutile.runtime import contract, interop, ordering, validation
from rutile.runtime.arguments import Arguments, probe
from rutile.runtime.overlap import are_same_view
from rutile.runtime.parameters import Parameters
from rutile.runtime.work import Work

_Shape = tuple[Dim3, Dim3, Dim3]  # of the grid, the block and the cluster


class _OnGpu(BaseException):
    """The kernel has reached an array that lives on a GPU. It is no `Exception`, which would be a thread's fault."""


def work(
    interpreter: Interpreter,
    parameters: Parameters,
    shape: _Shape,
    args: Sequence[object],
    kwargs: Mapping[str, object],
    compiled: Callable[[], Work | None],
) -> Work | None:
    """None if an argument lives on a GPU, where the launch then belongs. If it finds one later, it runs `compiled`."""
    contract.check_shape(*shape)
    signature, arguments = parameters.bind(args, kwargs, opens_callables=False)
    if contract.owning_device(arguments.arrays):
        return None
    contract.check_arrays(arguments.arrays, _declared(arguments, MutArray), parameters.may_merge)

    def interpret(*_: object) -> None:
        own = copy.copy(arguments)
        own.arrays = list(own.arrays)  # to which a run adds those that it finds
        if not _interpret(interpreter, parameters, shape, signature, own) and (on_gpu := compiled()):
            on_gpu.run()

    given = [replace(array.info, on_write=None) for array in arguments.arrays]  # the run knows what it writes
    return Work(selection.current_device(), given, _declared(arguments, None, MutArray), interpret, is_for_host=True)


def _declared(arguments: Arguments, *kinds: type | None) -> list[int]:
    return [at for at, array in enumerate(arguments.arrays) if array.declared in kinds]


def _interpret(
    interpreter: Interpreter,
    parameters: Parameters,
    shape: _Shape,
    signature: Signature,
    arguments: Arguments,
) -> bool:
    lender = _Lender(arguments)
    arrays, scalars = iter(list(lender.arrays)), iter(arguments.scalars)
    values = [_value(spec, arrays, scalars) for spec in signature]
    constants = [at for at, spec in enumerate(signature) if isinstance(spec, ConstantSpec)]
    try:
        if 0 not in shape[0]:
            interpreter(parameters.function, *shape, values, constants, lender)
    except _OnGpu:
        lender.undo_writes()
        return False
    except LaunchError:
        lender.undo_writes()
        raise
    return True


def _value(spec: Spec, arrays: Iterator[HostArray], scalars: Iterator[Any]) -> object:
    if isinstance(spec, ArraySpec):
        return next(arrays)._replace(element=spec.dtype)
    if isinstance(spec, RecordSpec):
        return records.assemble(spec.python_class, [_value(item, arrays, scalars) for item in spec.items])
    if isinstance(spec, ConstantSpec):
        return spec.value
    assert isinstance(spec, NumberType)  # callables have not been opened
    if spec.kind is Kind.COMPLEX:
        return spec.python_class(complex(next(scalars), next(scalars)))
    return np.frombuffer(next(scalars), spec.python_class)[0] if spec.part.is_narrow else next(scalars)


class _Lender:
    """Which arrays a kernel captures or writes shows only as it runs, so a breach of the contract is undone."""

    def __init__(self, arguments: Arguments) -> None:
        self._arguments = arguments
        self._mutable = _declared(arguments, MutArray)
        self._originals: dict[int, tuple[npt.NDArray[Any], npt.NDArray[Any]]] = {}
        contract.check_arrays(arguments.arrays, self._mutable)
        validation.check_on_host(validation.claims(arguments.arrays))
        self.arrays: list[HostArray] = []
        for _ in arguments.arrays:
            self._take_next()

    def lend(self, name: str, found: object) -> HostArray | None:
        if not interop.is_array(found):
            return None
        probe(found)
        self._arguments.add_array(name, found)
        if self._arguments.arrays[-1].info.device:
            raise _OnGpu
        with ordering.writing(self._arguments.arrays[-1].info):  # which only waits for the work queued so far
            pass
        contract.check_arrays(self._arguments.arrays, self._mutable)
        return self._take_next()

    def allow_writes(self, array: HostArray) -> None:
        if array.position not in self._mutable:
            self._mutable.append(array.position)
            contract.check_arrays(self._arguments.arrays, self._mutable)
        if id(array.values) not in self._originals:
            self._originals[id(array.values)] = array.values, array.values.copy()
        if on_write := self._arguments.arrays[array.position].info.on_write:
            on_write()

    def undo_writes(self) -> None:
        for values, original in self._originals.values():
            values[...] = original

    def _take_next(self) -> HostArray:
        given, position = self._arguments.arrays, len(self.arrays)
        name, info, declared = given[position]
        twins = (array.values for array in self.arrays if are_same_view(info, given[array.position].info))
        values = next(twins, None)
        is_borrowed = declared not in (None, MutArray)
        self.arrays.append(HostArray(name, info.as_numpy() if values is None else values, is_borrowed, position))
        return self.arrays[-1]
