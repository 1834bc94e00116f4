"""What TMA asks of an array. It holds on every device, so that a launch which works on the CPU works on a GPU."""

from collections.abc import Sequence

from rutile.codegen.abi import LARGEST_MAP_EXTENT, LONGEST_MAP_STRIDE, MAP_STEP, TensorMap
from rutile.diagnostics.errors import LaunchError
from rutile.diagnostics.render import render
from rutile.runtime.arguments import ArrayArgument
from rutile.runtime.arrays import ArrayInfo

_OTHERWISE = "or use `tensor_core.copy` and `tensor_core.store`, which take any array"


def check(maps: Sequence[TensorMap], arrays: Sequence[ArrayArgument]) -> None:
    for wanted in maps:
        if breach := _breach(wanted.axes, arrays[wanted.position]):
            problem, remedy = breach
            message = f"TMA cannot reach `{arrays[wanted.position].name}`: {problem}"
            raise LaunchError(render(message, wanted.span, (), f"{remedy}, {_OTHERWISE}"))


def can_reach(info: ArrayInfo, inner: int) -> bool:
    """Whether TMA can take the array, with its lines along that axis."""
    outer = (axis for axis in range(len(info.shape)) if axis != inner)
    return not _breach([inner, *outer], ArrayArgument("", info, None))


def _breach(axes: Sequence[int], array: ArrayArgument) -> tuple[str, str] | None:
    """What is wrong, and what to do about it."""
    name, info, _ = array
    if info.is_empty:
        return None
    if max(info.shape) > LARGEST_MAP_EXTENT:
        return f"its shape is {info.shape}, and an axis can be at most 2**30 long", "launch on parts of it"
    size, (inner, *outer) = info.dtype.itemsize, axes
    if info.shape[inner] > 1 and info.strides[inner] != size:
        is_transposed = info.strides[outer[0]] == size
        remedy = "give the tile the other `order`" if is_transposed else "pass a contiguous copy"
        return f"the tile's order needs axis {inner} to be contiguous {_form(info)}", remedy
    for axis in (axis for axis in outer if info.shape[axis] > 1):
        if not 0 < info.strides[axis] <= LONGEST_MAP_STRIDE:
            return f"the stride of axis {axis} must be positive and below 2**40 {_form(info)}", "pass a contiguous copy"
        if info.strides[axis] % MAP_STEP:
            padded = info.shape[inner] + -info.shape[inner] % (MAP_STEP // size)
            remedy = f"make `{name}` a slice of an array whose axis {inner} is padded to {padded}"
            return f"the stride of axis {axis} must be a multiple of {MAP_STEP} bytes {_form(info)}", remedy
    if offset := info.address % MAP_STEP:
        return f"its address must be a multiple of {MAP_STEP} bytes, but is {offset} past one", "pass a copy"
    return None


def _form(info: ArrayInfo) -> str:
    return f"(shape {info.shape}, strides {info.strides} in bytes)"
