"""The few operations that tiles are written in. `ir/tiles.py` defines their ops. Callers have checked the shapes."""

from collections.abc import Callable
from typing import Any

from rutile.diagnostics.errors import CompileError
from rutile.ir.tiles import Picking, Shape
from rutile.language.declare import primitive


def outside_a_tile_kernel() -> CompileError:
    return CompileError(
        "tiles work only in a tile kernel, and this one runs in each thread",
        help="make it with `@tile.kernel`, or use the fragments of `rutile.tensor_core`",
    )


@primitive
def filled(shape: Shape, number: Any) -> Any:
    """A tile with the number in every place."""


@primitive
def counting(length: int) -> Any:
    """A 1-D tile of i64s from 0."""


@primitive
def apply(function: Callable[..., Any], shape: Shape, operands: tuple[Any, ...]) -> Any:
    """The function's result for each place. A tile among the operands has the shape's rank, and gives an element."""


@primitive
def pick(tile: Any, picking: Picking) -> Any:
    """What `tiles.Pick` does."""


@primitive
def fold(op: Callable[[Any, Any], Any], tile: Any, axis: int, identity: Any, is_scan: bool) -> Any:
    """What `tiles.Fold` does. The identity has the tile's dtype, to which each result of `op` is converted."""


@primitive
def item(tile: Any) -> Any:
    """The number in a tile of one element."""


@primitive
def product(a: Any, b: Any, total: Any) -> Any:
    """What `tiles.Product` does."""


@primitive
def read(array: Any, index: tuple[int, ...], shape: Shape, fill: Any) -> Any:
    """The piece at the index. The fill has the array's dtype."""


@primitive
def piece_index(array: Any, shape: Shape) -> Any:
    """Which piece of an output is the program's."""


@primitive
def read_piece(array: Any, shape: Shape, fill: Any) -> Any:
    """As `read`, of the program's piece of an output."""


@primitive
def write_piece(array: Any, tile: Any) -> None:
    """Stores a tile of the output's dtype in the program's piece."""
