"""`rt.kernel`, and the object that it makes."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any, NoReturn, SupportsIndex, Unpack, overload

from rutile.diagnostics.errors import CompileError, LaunchError
from rutile.language.helpers import cdiv
from rutile.runtime.launch import Launch
from rutile.runtime.options import OptionNames, Options, extents, padded
from rutile.runtime.parameters import Parameters
from rutile.runtime.variants import Variants

Extents = SupportsIndex | Sequence[SupportsIndex]


class Kernel:
    """A function that runs once in each thread of a grid. `rt.kernel` makes one."""

    __name__: str
    __qualname__: str

    def __init__(self, function: Callable[..., object]) -> None:
        if not isinstance(function, FunctionType):
            raise CompileError(
                f"a kernel is made from a Python function, not from an object of type `{type(function).__name__}`",
                help="options go by name, as in `@rt.kernel(block=128)`",
            )
        functools.update_wrapper(self, function, updated=())
        self._parameters, self._variants, self._options = Parameters(function), Variants(function), Options()

    def options(self, **options: Unpack[OptionNames]) -> Kernel:
        """The same kernel with other options."""
        twin = object.__new__(Kernel)
        vars(twin).update(vars(self))
        twin._options = self._options.updated(options)
        return twin

    def __getitem__(self, grid: Extents) -> Launch:
        """A launch with this many blocks along x, y and z."""
        blocks = extents(grid, "the grid", 0)
        return Launch(
            self._parameters, self._variants, self._options, padded(blocks), self._options.block_for(len(blocks))
        )

    def over(self, shape: Extents) -> Launch:
        """A launch with a thread for each index of `shape`, whose last axis is x. It rounds up to whole blocks."""
        threads = extents(shape, "the shape", 0)[::-1]
        block = self._options.block_for(len(threads))
        return self[[cdiv(*pair) for pair in zip(threads, block, strict=False)]]

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        name = self.__name__
        raise LaunchError(f"`{name}` needs a grid: write `{name}.over(n)(...)` or `{name}[blocks](...)`")

    __iter__ = None  # `__getitem__` alone would make it an endless iterable

    def __reduce__(self) -> str:
        """Like a function, it is pickled by name and never copied."""
        return self.__qualname__

    def __repr__(self) -> str:
        return f"<Kernel {self.__name__}>"


@overload
def kernel(function: Callable[..., object], /, **options: Unpack[OptionNames]) -> Kernel: ...
@overload
def kernel(**options: Unpack[OptionNames]) -> Callable[[Callable[..., object]], Kernel]: ...
def kernel(
    function: Callable[..., object] | None = None, /, **options: Unpack[OptionNames]
) -> Kernel | Callable[[Callable[..., object]], Kernel]:
    """Makes a function a kernel, as `@rt.kernel` or `@rt.kernel(block=256)`. Nothing is compiled until a launch.

    block: threads along x, y and z. By default 256, (32, 8) or (32, 4, 2), by the rank of the launch.
    min_blocks: how many blocks must fit on a multiprocessor at once, which caps the registers.
    fast_math: on the GPU, approximate f32 division, `sqrt`, `exp`, `log`, `pow`, `sin`, `cos` and `tan`.
    fma: whether `a * b + c` may be rounded once. By default it may.
    arch: the architecture to compile for, such as "sm_90". By default the device's.
    """

    def decorate(function: Callable[..., object]) -> Kernel:
        return Kernel(function).options(**options)

    return decorate if function is None else decorate(function)
