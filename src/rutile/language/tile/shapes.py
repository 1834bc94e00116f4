"""Checks the shapes and types of tiles. All of this runs on the host, where a `ValueError` refuses the kernel."""

import math
import operator
from typing import Any

import numpy as np

from rutile.ir.tiles import Picking, Shape
from rutile.ir.types import Scalar
from rutile.language import numbers, signatures
from rutile.language.numbers import Kind, NumberType

MOST_ELEMENTS = 2**16
MOST_AXES = 8


def _integers(given: Any, what: str) -> tuple[int, ...]:
    try:
        return tuple(map(operator.index, given if isinstance(given, tuple | list) else [given]))
    except TypeError:
        raise ValueError(f"{what} must be an integer or a tuple of integers, not {given!r:.60}") from None


def checked(given: Any) -> Shape:
    shape = _integers(given, "a tile's shape")
    if min(shape, default=1) < 1:
        raise ValueError(f"a tile has at least one element along each axis, but this one has the shape {shape}")
    if math.prod(shape) > MOST_ELEMENTS or len(shape) > MOST_AXES:
        limits = f"{MOST_ELEMENTS:,} elements and {MOST_AXES} axes"
        raise ValueError(f"a tile of the shape {shape} is too large for a block's registers: the limits are {limits}")
    return shape


def of_box(given: Any, rank: int, indices: int) -> Shape:
    """The shape of what is loaded from an array."""
    if len(shape := checked(given)) != rank or indices != rank:
        raise ValueError(
            f"the array is {rank}-D, but the tile's shape is {shape} and its index has {indices} "
            f"item{'s' * (indices != 1)}: both need one for each axis"
        )
    return shape


def broadcast(shapes: tuple[Shape, ...]) -> Shape:
    try:
        shape = np.broadcast_shapes(*shapes)
    except ValueError:
        shown = [str(shape) for shape in shapes if shape]
        raise ValueError(f"tiles of the shapes {' and '.join(shown)} do not broadcast together") from None
    return checked(shape)


def stretched(source: Shape, given: Any, what: str) -> Shape:
    shape = checked(given)
    pairs = zip(source[::-1], shape[::-1], strict=False)
    if len(source) > len(shape) or any(old not in (1, new) for old, new in pairs):
        raise ValueError(f"a tile of the shape {source} does not broadcast to {what} {shape}")
    return shape


def axis_of(shape: Shape, given: Any) -> int:
    if not isinstance(given, int | np.integer) or not -len(shape) <= given < len(shape):
        raise ValueError(f"a tile of the shape {shape} has no axis {given!r}")
    return int(given) % len(shape)


def axes_of(shape: Shape, given: Any) -> tuple[int, ...]:
    """As NumPy reads `axis=`."""
    named = range(len(shape)) if given is None else given if isinstance(given, tuple) else [given]
    if len(set(axes := tuple(axis_of(shape, axis) for axis in named))) < len(axes):
        raise ValueError(f"the axes {given} name one twice")
    return axes


def without(shape: Shape, axes: tuple[int, ...]) -> Shape:
    return tuple(extent for axis, extent in enumerate(shape) if axis not in axes)


def _picking(source: Shape, starts: Any, runs: list[tuple[int | None, int, int]]) -> Picking:
    """Each run is an old axis, a count and a step."""
    shape = checked([count for _, count, _ in runs])
    axes = tuple(axis if count > 1 else None for axis, count, _ in runs)
    return Picking(shape, source, axes, tuple(starts), tuple(step if count > 1 else 1 for _, count, step in runs))


def reshaping(source: Shape, given: Any) -> Picking:
    wanted, size = _integers(given, "a tile's shape"), math.prod(source)
    rest = -math.prod(wanted) if wanted.count(-1) == 1 else 0
    shape = tuple(size // rest if extent == -1 and rest > 0 else extent for extent in wanted)
    if math.prod(shape) != size or min(shape, default=1) < 1:
        raise ValueError(f"cannot reshape a tile of the shape {source} to {wanted}")
    if [extent for extent in shape if extent > 1] != [extent for extent in source if extent > 1]:
        return Picking(checked(shape), source, None)
    long = (axis for axis, extent in enumerate(source) if extent > 1)
    return _picking(source, [0] * len(source), [(next(long) if n > 1 else None, n, 1) for n in shape])


def transposing(source: Shape, given: Any) -> Picking:
    axes = tuple(reversed(range(len(source)))) if given is None else axes_of(source, given)
    if len(axes) != len(source):
        raise ValueError(f"the axes {given} are no order of those of a tile of the shape {source}")
    return _picking(source, [0] * len(source), [(axis, source[axis], 1) for axis in axes])


def indexing(source: Shape, index: Any) -> Picking:
    items = list(index) if isinstance(index, tuple) else [index]
    spare = len(source) - sum(item is not None and item is not ... for item in items)
    if spare < 0:
        raise ValueError(f"too many indices for a tile of the shape {source}")
    split = next((at for at, item in enumerate(items) if item is ...), len(items))
    starts: list[int] = []
    runs: list[tuple[int | None, int, int]] = []
    for item in [*items[:split], *[slice(None)] * spare, *items[split + 1 :]]:
        if item is None:
            runs.append((None, 1, 1))
        elif isinstance(item, slice):
            chosen = range(source[len(starts)])[item]
            runs.append((len(starts), len(chosen), chosen.step))
            starts.append(chosen.start)
        elif isinstance(item, bool) or not isinstance(item, int | np.integer):
            raise ValueError(f"a tile takes constant integers, slices, `None` and `...` as indices, not {item!r:.60}")
        elif not -(extent := source[len(starts)]) <= item < extent:
            raise ValueError(f"index {item} is out of bounds for axis {len(starts)} of a tile of the shape {source}")
        else:
            starts.append(int(item) % extent)
    return _picking(source, starts, runs)


def counted(*bounds: Any) -> tuple[int, int, int]:
    """The length, start and step of a `range`."""
    chosen = range(*_integers(bounds, "each bound of `arange`"))
    return checked(len(chosen))[0], chosen.start, chosen.step


def type_of(dtype: Any) -> NumberType:
    if not (type := numbers.of_dtype(dtype)):
        raise ValueError(f"a tile holds numbers of a type such as `f32`, not `{getattr(dtype, '__name__', dtype)}`")
    return type


def class_of(dtype: Any) -> type:
    return type_of(dtype).python_class


def summing_classes(dtype: Any) -> tuple[type, type]:
    """What a sum is added up in, and what NumPy gives it as."""
    type = type_of(dtype)
    if type.kind <= Kind.INTEGER:
        wide = np.uint64 if type.kind is Kind.INTEGER and not type.part.is_signed else np.int64
        return wide, wide
    return np.float32 if type.part.is_narrow else type.python_class, type.python_class


def averaging_classes(dtype: Any) -> tuple[type, type]:
    return (np.float64, np.float64) if type_of(dtype).kind <= Kind.INTEGER else summing_classes(dtype)


def extreme(dtype: Any, is_highest: bool) -> Any:
    """In f32 for a narrow float, as not all of those have an infinity."""
    type = type_of(dtype)
    if type.kind is Kind.COMPLEX:
        raise ValueError("complex numbers have no order: take their `abs()` or their `.real`")
    if type.kind is Kind.FLOAT:
        return summing_classes(dtype)[0](math.inf if is_highest else -math.inf)
    return type.python_class(type.part.limits[-1 if is_highest else 0])


def of_product(a: Shape, b: Shape, total: Shape | None) -> Shape:
    if len(a) != 2 or len(b) != 2 or a[1] != b[0]:
        raise ValueError(f"cannot multiply tiles of the shapes {a} and {b}: they must be (m, k) and (k, n)")
    if total not in (None, shape := checked((a[0], b[1]))):
        raise ValueError(f"the product of {a} and {b} has the shape {shape}, but the accumulator has {total}")
    return shape


def product_classes(a: Any, b: Any, total: Any) -> tuple[type, type]:
    """What a product is added up in, and what it is given as. With no accumulator, that is NumPy's type."""
    types = [type_of(dtype) for dtype in (a, b, total) if dtype is not None]
    common = signatures.common_type(*types[:2]) if total is None else types[2]
    if any(type.kind in (Kind.COMPLEX, Kind.BOOL) for type in types):
        raise ValueError(f"`mma` multiplies integers or real floats, not {' and '.join(map(str, types[:2]))}")
    if common.kind is Kind.INTEGER and any(type.kind is Kind.FLOAT for type in types):
        raise ValueError(f"an accumulator of {common} cannot hold the product of {types[0]} and {types[1]}")
    widest = max(type.part.size for type in types if type.kind is common.kind)
    if common.kind is Kind.FLOAT:
        return (Scalar.F64 if widest == 8 else Scalar.F32).numpy, common.python_class
    return common.python_class if common.part.size >= 4 else np.int32, common.python_class
