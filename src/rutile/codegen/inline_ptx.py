"""Puts a piece of PTX into LLVM IR."""

from collections.abc import Sequence

from rutile.codegen.writer import Function, Operand, quoted
from rutile.ir.ops import Effect

_CONSTRAINTS = {"i1": "b", "i16": "h", "i32": "r", "i64": "l", "float": "f", "double": "d"}

ORDERS_MEMORY = Effect.READS | Effect.WRITES | Effect.CONVERGENT
"""The effects of a barrier, and of PTX that may hold one."""


def inline_ptx(code: Function, ptx: str, type: str, operands: Sequence[Operand], effects: Effect) -> Operand:
    """`$0` is the result, unless `type` is void, and the operands follow."""
    results = inline_ptx_with_results(code, ptx, [type] * (type != "void"), operands, effects)
    return results[0] if results else Operand(type, "")


def inline_ptx_with_results(
    code: Function, ptx: str, types: Sequence[str], operands: Sequence[Operand], effects: Effect, tied: int = 0
) -> list[Operand]:
    """`$0` onwards are the results, and then the operands. The first `tied` results start as the last operands."""
    constraints = [f"={'&' * (at < tied)}{_CONSTRAINTS[type]}" for at, type in enumerate(types)]
    constraints += [_CONSTRAINTS.get(operand.type, "l") for operand in operands[: len(operands) - tied]]
    constraints += map(str, range(tied))
    attributes = ["nounwind", *["convergent"] * bool(effects & Effect.CONVERGENT)]
    if effects & (Effect.READS | Effect.WRITES):
        constraints.append("~{memory}")
    else:
        attributes.append("memory(inaccessiblemem: readwrite)" if effects else "memory(none)")
    callee = f'asm {"sideeffect " * bool(effects)}{quoted(ptx.encode())}, "{",".join(constraints)}"'
    whole = "void" if not types else types[0] if len(types) == 1 else f"{{{', '.join(types)}}}"
    result = code.call(whole, callee, operands, " ".join(attributes))
    if len(types) < 2:
        return [result] * len(types)
    return [code.let(type, f"extractvalue {result}, {at}") for at, type in enumerate(types)]
