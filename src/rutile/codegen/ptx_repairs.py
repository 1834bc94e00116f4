"""Replaces the instructions that CUDA 13.0's ptxas assembles wrongly.

- It takes `abs` and `neg` to make even the least integer positive.
- Where two 64-bit parameters are compared by their low halves, it takes a choice between them for a 32-bit minimum, and
  leaves the rest of the result unset.
- It may take a 64-bit shift left by 31 for a product with -2**31.
- Where part of a float's own register is stored, it converts the float to an integer.
"""

import re

_SIGN_CHANGE = re.compile(r"^\t(abs\.s(?:16|32|64)|neg\.s16) \t(%r[sd]?\d+), (%r[sd]?\d+);$", re.MULTILINE)
_WIDE_CHOICE = re.compile(r"^\tselp\.[bsuf]64 \t(%\w+), (%\w+), (%\w+), (%p\d+);$", re.MULTILINE)
_WIDE_SHIFT = re.compile(r"^\tshl\.b64 \t(%\w+), (%\w+), 31;$", re.MULTILINE)
_SHIFT_BY_HALVES = (
    r"\t{ .reg .b32 low, high; mov.b64 {low, high}, \2; shf.l.clamp.b32 high, low, high, 31; "
    r"shl.b32 low, low, 31; mov.b64 \1, {low, high}; }"
)
_MAY_BE_A_PARAMETER = re.compile(r"^\t(?:ld\.param|ld\.const|mov)\.[bsuf]64 \t(%\w+),", re.MULTILINE)
_PARTIAL_STORE = re.compile(
    r"^\t(st\.[\w.:]*\.(?:b8|b16(?= \t\S+, %rd?\d)|b32(?= \t\S+, %rd)) \t\S+), (%r([sd]?)\d+);$", re.MULTILINE
)
_FLOAT_RESULT = re.compile(r"\b[a-z][\w.:]*\.b?f(?:16|32|64)[\w.]*\s+\{?((?:%\w+, )*%\w+(?=\})|%\w+)")


def repaired(ptx: str) -> str:
    """Each line stays one line."""
    parameters = set(_MAY_BE_A_PARAMETER.findall(ptx))

    def choice(found: re.Match[str]) -> str:
        return f"\t{{ {_by_halves(*found.groups())} }}" if parameters.issuperset(found.group(2, 3)) else found[0]

    floats = {register for results in _FLOAT_RESULT.findall(ptx) for register in results.split(", ")}

    def store(found: re.Match[str]) -> str:
        bits = {"s": 16, "": 32, "d": 64}[found[3]]
        copied = f"\t{{ .reg .b{bits} whole; mov.b{bits} whole, {found[2]}; {found[1]}, whole; }}"
        return copied if found[2] in floats else found[0]

    ptx = _PARTIAL_STORE.sub(store, ptx)
    ptx = _WIDE_SHIFT.sub(_SHIFT_BY_HALVES, _WIDE_CHOICE.sub(choice, ptx))
    return _SIGN_CHANGE.sub(lambda found: f"\t{{ {_wrapping(*found.groups())} }}", ptx)


def _by_halves(result: str, a: str, b: str, condition: str) -> str:
    return (
        f".reg .b32 low, high, other_low, other_high; mov.b64 {{low, high}}, {a}; "
        f"mov.b64 {{other_low, other_high}}, {b}; selp.b32 low, low, other_low, {condition}; "
        f"selp.b32 high, high, other_high, {condition}; mov.b64 {result}, {{low, high}};"
    )


def _wrapping(instruction: str, result: str, value: str) -> str:
    name, _, bits = instruction.partition(".s")
    if bits == "16":
        return f".reg .b32 wide; cvt.s32.s16 wide, {value}; {name}.s32 wide, wide; cvt.u16.u32 {result}, wide;"
    return (
        f".reg .b{bits} sign; shr.s{bits} sign, {value}, {int(bits) - 1}; "
        f"xor.b{bits} {result}, {value}, sign; sub.s{bits} {result}, {result}, sign;"
    )
