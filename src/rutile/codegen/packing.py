"""The numbers that one access moves, as one LLVM value.

Numbers of one type are the lanes of a vector of it. Mixed ones lie in integer lanes as wide as the widest of them.
"""

from collections.abc import Sequence

from rutile.codegen.target import Target
from rutile.codegen.writer import Operand
from rutile.ir.types import Field


def _lane(target: Target, parts: Sequence[Field]) -> tuple[str, int]:
    """The type of a lane, and its size."""
    types, size = {target.memory_type(part.type) for part in parts}, max(part.type.size for part in parts)
    return types.pop() if len(types) == 1 else f"i{8 * size}", size


def type_of(target: Target, parts: Sequence[Field], size: int) -> str:
    lane, lane_size = _lane(target, parts)
    return lane if size == lane_size else f"<{size // lane_size} x {lane}>"


def packed(target: Target, parts: Sequence[Field], size: int, numbers: Sequence[Operand]) -> Operand:
    code, (lane, lane_size) = target.code, _lane(target, parts)
    lanes: dict[int, Operand] = {}
    for part, number in zip(parts, numbers, strict=True):
        position, offset = divmod(part.offset, lane_size)
        if number.type != lane:
            number = code.cast("zext", code.cast("bitcast", number, f"i{8 * part.type.size}"), lane)
        lanes[position] = (
            code.binary("or", lanes[position], code.binary("shl", number, 8 * offset)) if offset else number
        )
    if size == lane_size:
        return lanes[0]
    vector = Operand(type_of(target, parts, size), "poison")
    for position, number in lanes.items():
        vector = code.let(vector.type, f"insertelement {vector}, {number}, i32 {position}")
    return vector


def unpacked(target: Target, parts: Sequence[Field], size: int, whole: Operand) -> list[Operand]:
    code, (lane, lane_size), numbers = target.code, _lane(target, parts), []
    for part in parts:
        position, offset = divmod(part.offset, lane_size)
        number = whole if size == lane_size else code.let(lane, f"extractelement {whole}, i32 {position}")
        if (type := target.memory_type(part.type)) != lane:
            bits = code.cast("trunc", code.binary("lshr", number, 8 * offset), f"i{8 * part.type.size}")
            number = code.cast("bitcast", bits, type)
        numbers.append(number)
    return numbers
