"""Runs the primitives of `language.tensor`, as a device that is no GPU."""

from collections.abc import Callable
from typing import Any

from rutile.devices.sanitizer.tensor import arguments, shortcuts, slots, teams, tiles
from rutile.devices.sanitizer.tensor.mbarriers import mbarrier
from rutile.devices.sanitizer.threads import current_worker
from rutile.diagnostics.errors import CompileError
from rutile.ir.hardware import BulkUse
from rutile.language.tensor import primitives


def _computed(function: Callable[..., Any], *constants: Any) -> Any:
    try:
        return function(*constants)
    except ValueError as error:
        raise CompileError(str(error)) from None


def _bulk(use: BulkUse, warps: int, array: Any, origin: tuple[Any, ...], shape: tuple[int, ...]) -> None:
    if use == "source":
        arguments.mark_source(array)
    elif use == "target":
        arguments.mark_target(array, tiles.Box(*origin, *shape), warps)
    else:
        tiles.mark(use, array.array, origin[0], tiles.Box(*origin[1:], *shape[1:]))


def _require_unsafe(subject: str) -> None:
    if not current_worker().thread.unsafe_depth:
        raise primitives.needs_unsafe(subject)


TENSOR_PRIMITIVES: dict[object, Callable[..., Any]] = {
    primitives.computed: _computed,
    primitives.pack: shortcuts.packed,
    primitives.unpack: lambda words, dtype: tuple(shortcuts.unpacked(words, dtype)),
    primitives.fork: lambda on_gpu, elsewhere, is_hidden: elsewhere(),
    primitives.allocate_tile: tiles.allocate_tile,
    primitives.mbarrier: mbarrier,
    primitives.together: teams.together,
    primitives.bulk: _bulk,
    primitives.settle: tiles.settle,
    primitives.open_slot: slots.open_slot,
    primitives.close_slot: slots.close_slot,
    primitives.require_unsafe: _require_unsafe,
    primitives.start_turn: lambda: None,
    primitives.end_turn: lambda goes_on, x, y, z: None,
}
