"""What `rt.extern` gives, and the rules for calling one that the front end and the sanitizer share."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

from rutile.diagnostics.errors import CompileError, Error
from rutile.ir.externs import Prototype
from rutile.language.layouts import ElementType
from rutile.language.numbers import NumberType

NOT_CONTIGUOUS = "`{name}` takes a pointer, so its argument `{parameter}` must be contiguous, in row-major order"
NOT_ALIGNED = "the argument `{parameter}` of `{name}` must be aligned to {size} bytes"


class Pointer(NamedTuple):
    element: NumberType | None  # None for an array of anything
    is_mutable: bool


class Extern:
    """A CUDA C++ device function that kernels can call."""

    def __init__(self, prototype: Prototype, signature: inspect.Signature, body: Callable[..., Any] | None) -> None:
        """The signature is annotated with `NumberType`s and `Pointer`s, and its result may be None."""
        self.__name__ = prototype.name
        self._prototype, self._signature, self._body = prototype, signature, body

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise Error(f"the extern `{self.__name__}` works only inside a kernel: launch one, as in k.over(n)(...)")

    def __repr__(self) -> str:
        return f"<extern {self.__name__}>"


def check_waiver(extern: Extern, is_inside_unsafe: bool) -> None:
    if not is_inside_unsafe and any(slot.pointer for slot in extern._prototype.parameters):
        raise CompileError(
            f"nothing can be proved about what `{extern.__name__}` does with a pointer, so it needs `rt.unsafe`",
            help='put the call inside `with rt.unsafe("why this is sound"):`',
        )


def check_number(extern: Extern, parameter: str, wanted: NumberType, given: NumberType | None) -> None:
    if given is None or given.kind > wanted.kind:
        raise CompileError(
            f"`{extern.__name__}` takes `{wanted}` for `{parameter}`, but this is "
            + (f"`{given}`" if given else "not a number"),
            help=f"convert it with `{wanted}(...)`" if given else None,
        )


def check_array(extern: Extern, parameter: str, wanted: Pointer, given: ElementType | None) -> None:
    if given is None or wanted.element not in (None, given):
        raise CompileError(
            f"`{extern.__name__}` takes an array{f' of `{wanted.element}`' * bool(wanted.element)} for `{parameter}`, "
            f"but this is {f'an array of `{given}`' if given else 'not an array'}",
            help=None if given else "to point at one element, pass a slice such as `a[i : i + 1]`",
        )


def needs_a_gpu(name: str) -> CompileError:
    return CompileError(
        f"`{name}` is CUDA C++, so it needs a GPU",
        help="as its signature, give `rt.extern` an annotated Python function: other devices run that in its place",
    )
