"""One launch: its function, its arrays and its blocks."""

from __future__ import annotations

import functools
import inspect
import itertools
import re
from collections.abc import Collection, Sequence
from types import FunctionType
from typing import Any

import numpy as np

from rutile.devices.base import HostArray, Lender
from rutile.devices.sanitizer import instrumenting
from rutile.devices.sanitizer.arrays import Array
from rutile.devices.sanitizer.history import History
from rutile.devices.sanitizer.scheduler import Scheduler
from rutile.devices.sanitizer.subscripts import NEVER_ARRAYS
from rutile.devices.sanitizer.threads import Block
from rutile.devices.sanitizer.views import View
from rutile.diagnostics.span import Span
from rutile.ir.ops import Dim3


class Run:
    resolve = staticmethod(instrumenting.resolve)

    def __init__(
        self,
        function: FunctionType,
        grid: Dim3,
        block: Dim3,
        arguments: Sequence[object],
        constants: Collection[int],
        lender: Lender,
    ) -> None:
        self.grid: Dim3 = grid
        self.block: Dim3 = block
        self.lender = lender
        self.grid_axes: set[int] = set()  # those of `block.idx` that have been read
        self.arrays: list[View] = []
        self.resolved: dict[object, Any] = {}
        self._histories: dict[int, History] = {}
        self._lifted: dict[object, tuple[object, Any]] = {}  # keeping the original keeps its `id` its own
        code = function.__code__
        names = code.co_varnames[: code.co_argcount]
        every_name = list(inspect.signature(function, follow_wrapped=False).parameters) if constants else []
        twin, self._definition = instrumenting.instrument(
            function, self.lift, tuple(every_name[at] for at in constants)
        )
        self.name, self.span = self._definition.name, self._definition.span(self._definition.node)
        values = [self._argument(argument) for argument in arguments]
        spec, count = self._definition.node.args, len(values) - code.co_kwonlyargcount
        args = [*values[: len(names)], *(values[len(names)] if spec.vararg else ())]
        kwargs = {parameter.arg: value for parameter, value in zip(spec.kwonlyargs, values[count:], strict=True)}
        threads = _thread_indices(block)
        indices = ((x, y, z) for z in range(grid[2]) for y in range(grid[1]) for x in range(grid[0]))
        self.scheduler = Scheduler(
            (Block(self, index, threads) for index in indices), functools.partial(twin, *args, **kwargs)
        )

    def _argument(self, value: Any) -> Any:
        if isinstance(value, HostArray):
            return self._view(value)
        return tuple(map(self._argument, value)) if type(value) is tuple else value

    def _view(self, host: HostArray) -> View:
        history = self._histories.setdefault(id(host.values), History())
        self.arrays.append(View.of(Array.of_host(host, history)))
        return self.arrays[-1]

    def lift(self, value: Any, name: str) -> Any:
        """A value of the host's, with a `View` for each array in it."""
        if type(value) in NEVER_ARRAYS or isinstance(value, np.generic):
            return value
        if known := self._lifted.get(id(value)):
            return known[1]
        if isinstance(value, tuple | list):
            items = [self.lift(item, f"{name}[{at}]") for at, item in enumerate(value)]
            is_same = all(new is old for new, old in zip(items, value, strict=True))
            lifted = value if is_same else getattr(value, "_make", type(value))(items)
        elif host := self.lender.lend(name, value):
            lifted = self._view(host)
        else:
            return value
        self._lifted[id(value)] = value, lifted
        return lifted

    def lift_attribute(self, owner: object, name: str, value: Any) -> Any:
        """A property may make a new array each time, and the first stands for them all."""
        if known := self._lifted.get((id(owner), name)):
            return known[1]
        lifted = self.lift(value, name)
        if lifted is not value:
            self._lifted[id(owner), name] = owner, lifted
        return lifted

    def parameter_span(self, name: str) -> Span:
        """`name` may go on to an item, as in `pair[0]`."""
        wanted = re.split(r"[\[.]", name)[0]
        return self._definition.span(next(arg for arg in self._definition.parameters if arg.arg == wanted))

    def close(self) -> None:
        """Threads, histories and the run refer to each other, and must not keep the arrays until a collection."""
        vars(self).clear()


@functools.lru_cache(maxsize=64)
def _thread_indices(block: Dim3) -> list[Dim3]:
    return [(x, y, z) for z, y, x in itertools.product(*map(range, reversed(block)))]
