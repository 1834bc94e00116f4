"""Puts a piece of PTX into LLVM IR."""

from collections.abc import Sequence

from rutile.codegen.writer import Function, Operand
from rutile.ir.ops import Effect

_CONSTRAINTS = {"i16": "h", "i32": "r", "i64": "l", "float": "f", "double": "d"}


def inline_ptx(code: Function, ptx: str, type: str, operands: Sequence[Operand], effects: Effect) -> Operand:
    """`$0` is the result, unless `type` is void, and the operands follow."""
    constraints = [f"={_CONSTRAINTS[type]}"] if type != "void" else []
    constraints += [_CONSTRAINTS.get(operand.type, "l") for operand in operands]
    attributes = ["nounwind", *["convergent"] * bool(effects & Effect.CONVERGENT)]
    if effects & (Effect.READS | Effect.WRITES):
        constraints.append("~{memory}")
    else:
        attributes.append("memory(inaccessiblemem: readwrite)" if effects else "memory(none)")
    callee = f'asm {"sideeffect " * bool(effects)}"{ptx}", "{",".join(constraints)}"'
    return code.call(type, callee, operands, " ".join(attributes))
