"""Replaces the instructions that CUDA 13.0's ptxas takes to make even the least integer positive."""

import re

_SIGN_CHANGE = re.compile(r"^\t(abs\.s(?:16|32|64)|neg\.s16) \t(%r[sd]?\d+), (%r[sd]?\d+);$", re.MULTILINE)


def repaired(ptx: str) -> str:
    """Each line stays one line."""
    return _SIGN_CHANGE.sub(lambda found: f"\t{{ {_wrapping(*found.groups())} }}", ptx)


def _wrapping(instruction: str, result: str, value: str) -> str:
    name, _, bits = instruction.partition(".s")
    if bits == "16":
        return f".reg .b32 wide; cvt.s32.s16 wide, {value}; {name}.s32 wide, wide; cvt.u16.u32 {result}, wide;"
    return (
        f".reg .b{bits} sign; shr.s{bits} sign, {value}, {int(bits) - 1}; "
        f"xor.b{bits} {result}, {value}, sign; sub.s{bits} {result}, {result}, sign;"
    )
