"""The few operations that tensor cores and bulk copies are written in. `ir/hardware.py` defines their ops."""

from collections.abc import Callable
from typing import Any

from rutile.diagnostics.errors import CompileError
from rutile.ir.hardware import BulkUse, MbarrierKind, Needs, Ring, Role, Team
from rutile.ir.ops import Effect
from rutile.language.declare import primitive


def needs_unsafe(subject: str) -> CompileError:
    return CompileError(
        f"nothing can be proved about {subject}, so it needs `rt.unsafe`",
        help='use a `tma.pipeline`, or put it inside `with rt.unsafe("why this is sound"):`',
    )


# Every device runs these.


@primitive
def computed(function: Callable[..., Any], *constants: Any) -> Any:
    """`function(*constants)`, run on the host. Each may be a tuple. A `ValueError` from it refuses the kernel."""


@primitive
def fork(on_gpu: Callable[[], Any], elsewhere: Callable[[], Any], is_hidden: bool) -> Any:
    """The result of one of the two functions."""


@primitive
def allocate_tile(shape: tuple[int, int, int], dtype: Any, swizzle: int, tag: int) -> Any:
    """As `allocate`, but one array for each tag too."""


@primitive
def pack(values: tuple[Any, ...], dtype: Any) -> Any:
    """The numbers converted and, if they are then narrower than 32 bits, put into u32s from the low end."""


@primitive
def unpack(words: tuple[Any, ...], dtype: Any) -> Any:
    """The inverse of `pack`."""


@primitive
def mbarrier(kind: MbarrierKind, barriers: Any, index: Any, number: Any, awaited: str) -> None:
    """What `hardware.Mbarrier` does."""


@primitive
def together(team: Team, action: str, subject: str, values: tuple[Any, ...]) -> None:
    """Marks what `hardware.Together` does. The values are integers, or views, for the elements that they take in."""


@primitive
def bulk(use: BulkUse, warps: int, array: Any, origin: tuple[Any, ...], shape: tuple[int, ...]) -> None:
    """Marks what `hardware.Bulk` does. The origin and the shape go by the axes of `array`, which may be a view."""


@primitive
def settle() -> None:
    """Marks what `hardware.Settle` does."""


@primitive
def open_slot(ring: Ring, role: Role, slot: Any, barriers: Any, tiles: tuple[Any, ...]) -> Any:
    """Marks what `hardware.Open` does, and gives the slot's number."""


@primitive
def close_slot(ring: Ring, role: Role, slot: Any, barriers: Any, tiles: tuple[Any, ...]) -> None:
    """Marks what `hardware.Close` does."""


@primitive
def require_unsafe(subject: str) -> None:
    """Refuses the kernel unless the call stands inside `rt.unsafe`."""


@primitive
def start_turn() -> None:
    """Marks what `blackwell.TurnStart` does."""


@primitive
def end_turn(goes_on: Any, x: Any, y: Any, z: Any) -> None:
    """Marks what `blackwell.TurnEnd` does."""


# Only the second function of a hidden `fork` calls these.


@primitive
def peer_barrier() -> None:
    """What `blackwell.PeerBarrier` does."""


@primitive
def peer_load(cells: Any, index: tuple[Any, ...]) -> Any:
    """The element of a whole tile at an index that is in bounds, as the peer has it."""


# Only the loops over a fragment call these, which the sanitizer replaces.


@primitive
def to_local(values: tuple[Any, ...], dtype: Any) -> Any:
    """A local array that holds the numbers, so that a loop can index them."""


@primitive
def from_local(array: Any) -> Any:
    """The elements of a whole 1-D local array, as a tuple."""


# Only the first function of a `fork` calls these.


@primitive
def tensor_columns(barriers: Any, count: int, is_paired: bool, arrivals: tuple[int, ...]) -> Any:
    """What `blackwell.Columns` gives."""


@primitive
def native(
    text: str,
    needs: Needs,
    effects: Effect,
    operands: tuple[Any, ...] = (),
    *,
    updates: tuple[Any, ...] = (),
    words: int = 0,
    later: tuple[Needs, str] | None = None,
    is_remote: bool = False,
) -> Any:
    """Gives the new values of `updates`, and then so many u32s. `$0` onwards are those and the operands."""


@primitive
def shared_address(array: Any) -> Any:
    """Where a whole shared array starts, as a u32."""


@primitive
def copiers(barriers: Any) -> Any:
    """What `hardware.Copiers` gives."""


@primitive
def placement(matrix: Any) -> Any:
    """Of a 2-D view of an argument: its address, its two strides in bytes, and whether it passed its checks."""


@primitive
def tensor_map(matrix: Any, box: tuple[int, int], swizzle: int) -> Any:
    """The descriptor of the array that a 2-D view is the last two axes of, with the view's second axis contiguous.

    Gives its address, the view's indices along the other axes from the last to the first, and whether they passed their
    checks.
    """


@primitive
def set_registers(count: int, counts: tuple[int, ...], restores: bool) -> None:
    """What `hardware.Registers` does."""
