"""A kernel in CUDA C++ or PTX."""

from __future__ import annotations

import inspect
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NoReturn, Unpack, cast

from rutile.codegen.architectures import Architecture
from rutile.cuda.functions import Function
from rutile.cuda.launch import ForeignLaunch
from rutile.cuda.library import Library
from rutile.cuda.options import ForeignOptionNames, ForeignOptions
from rutile.cuda.shortcuts import ForeignShortcuts
from rutile.diagnostics.errors import LaunchError
from rutile.ir.ops import Dim3
from rutile.runtime.kernel import Kernel


class ForeignKernel(Kernel):
    """A kernel of a module that `rt.cuda.compile` gave."""

    _options: ForeignOptions

    def __init__(self, library: Library, name: str, symbol: str, instantiated: str | None = None) -> None:
        """`instantiated` is its expression, if the library's own builds do not have it."""
        self.__name__ = self.__qualname__ = name
        self._library, self._symbol, self._instantiated = library, symbol, instantiated
        entry = library.build(library.options, None, instantiated).ptx.entries[symbol]
        self._options = replace(library.options, required_block=entry.block, most_threads=entry.most_threads)
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._shortcuts = ForeignShortcuts()
        self._twins, self._by_grid, self._by_shape = {}, {}, {}
        self._functions: dict[Architecture | None, Function] = {}

    def options(self, **options: Unpack[ForeignOptionNames]) -> ForeignKernel:
        """The same kernel with other options. `shared_bytes` is the size of its `extern __shared__` array."""
        return cast(ForeignKernel, self._twin(self._options.changed(options, self._library.is_ptx), bool(options)))

    def _launch_of(self, grid: Dim3, block: Dim3) -> ForeignLaunch:
        return ForeignLaunch(self._library, self._function, self._options, grid, block, self._shortcuts)

    def _function(self, device: Architecture | None) -> Function:
        """For a device of that architecture, or else for the likeliest."""
        if (function := self._functions.get(device)) is None:
            build = self._library.build(self._options, device, self._instantiated)
            function = self._functions[device] = self._library.function(build, self._symbol, self.__name__)
        return function

    def _signature(self) -> inspect.Signature:
        return self._function(None).parameters.signature

    if not TYPE_CHECKING:

        @property
        def _parameters(self) -> NoReturn:
            raise LaunchError(f"this takes a kernel that is written in Python, and `{self.__name__}` is not")

    def __reduce__(self) -> Any:
        raise TypeError(f"`{self.__name__}` cannot be pickled: compile its source in each process")

    def __deepcopy__(self, memo: object = None) -> ForeignKernel:
        return self

    __copy__ = __deepcopy__

    def __repr__(self) -> str:
        return f"<Kernel {self.__name__}, in {'PTX' if self._library.is_ptx else 'CUDA C++'}>"
