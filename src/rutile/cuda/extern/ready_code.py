"""Holds declarations against code that has no types. nvJitLink would call it through any that it is told."""

import math
import re

from rutile.cuda.extern.statements import Statement
from rutile.cuda.ptx import Ptx
from rutile.cuda.uses import Use, Uses
from rutile.diagnostics.errors import CompileError
from rutile.ir.externs import Prototype, Slot
from rutile.ir.types import Element, Scalar

_FLOATS = Element.packed(Scalar.F32), Element.packed(Scalar.F64)


def check_sizes(declared: Statement, defined: Statement) -> None:
    if _sizes(declared) != _sizes(defined):
        raise CompileError(f"`{declared.name}` is declared with {_sizes(declared)}, but its code has {_sizes(defined)}")


def _sizes(function: Statement) -> str:
    def size(declared: str) -> int:
        bits = re.search(r"\.[bsuf](\d+)\b", declared)
        return int(bits[1] if bits else 0) // 8 * math.prod(map(int, re.findall(r"\[(\d+)\]", declared)))

    results, parameters = ([size(each) for each in part.split(",") if each.strip()] for part in function.prototype)
    return f"parameters of {parameters} bytes and " + (f"a result of {sum(results)}" if results else "no result")


def check_kinds(function: Prototype, defined: Statement) -> None:
    """As far as its instructions show which values are floats, and which are addresses."""

    def refusal(what: str, kind: str) -> CompileError:
        help = "correct the signature; if the code works on a number's bits, pass those with `rutile.bits.bitcast`"
        return CompileError(f"the code of `{function.name}` treats {what} as {kind}, unlike its signature", help=help)

    (entry,) = Ptx(defined.text.replace(".func", ".entry", 1)).entries.values()
    uses = Uses(entry)
    for position, (slot, declared) in enumerate(zip(function.parameters, entry.slots, strict=True), 1):
        use = uses.of(declared) if declared.length is None else Use(0)
        if Use.ADDRESS in use and not slot.pointer:
            raise refusal(f"its parameter {position}", "a pointer")
        if use and (Use.FLOAT in use) != _is_float(slot):
            raise refusal(f"its parameter {position}", "a float" if Use.FLOAT in use else "an integer")
    is_integer = function.result and function.result.element and not function.result.element.fields[0].type.is_float
    if is_integer and re.search(r"st\.param\.f\d+\s+\[func_retval0", defined.text):
        raise refusal("its result", "a float")


def _is_float(slot: Slot) -> bool:
    return not slot.pointer and slot.element in _FLOATS
