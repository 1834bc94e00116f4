"""Runs the primitives of `language.tensor`, as a device that is no GPU."""

from collections.abc import Callable
from typing import Any

from rutile.devices.sanitizer.allocation import allocate
from rutile.devices.sanitizer.tensor.mbarriers import mbarrier
from rutile.devices.sanitizer.threads import current_worker
from rutile.diagnostics.errors import CompileError
from rutile.language.tensor import primitives


def _computed(function: Callable[..., Any], *constants: Any) -> Any:
    try:
        return function(*constants)
    except ValueError as error:
        raise CompileError(str(error)) from None


def _open_slot(ring: Any, role: str, slot: int, barriers: Any, tiles: tuple[Any, ...]) -> int:
    for tile in tiles:
        tile.array.history = None
    return slot


def _require_unsafe(subject: str) -> None:
    if not current_worker().thread.unsafe_depth:
        raise primitives.needs_unsafe(subject)


TENSOR_PRIMITIVES: dict[object, Callable[..., Any]] = {
    primitives.computed: _computed,
    primitives.fork: lambda on_gpu, elsewhere, is_hidden: elsewhere(),
    primitives.allocate_tile: lambda shape, dtype, swizzle, tag: allocate("shared", shape, dtype, tag),
    primitives.mbarrier: mbarrier,
    primitives.together: lambda *_: None,
    primitives.bulk: lambda *_: None,
    primitives.settle: lambda: None,
    primitives.open_slot: _open_slot,
    primitives.close_slot: lambda *_: None,
    primitives.require_unsafe: _require_unsafe,
}
