"""Atomics and fences on the host's processor, where every scope is the whole machine."""

from collections.abc import Sequence

from rutile.codegen import atomics
from rutile.codegen.target import Target
from rutile.codegen.writer import Function, Operand
from rutile.ir import ops

_WHEN_ONLY_READING: dict[ops.Order, ops.Order] = {"release": "relaxed", "acq_rel": "acquire"}


def fence(code: Function, op: ops.Fence) -> None:
    code.do(f"fence {op.order}")


def access(target: Target, op: ops.Atomic, address: Operand, values: Sequence[Operand]) -> Operand:
    code, scalar, type = target.code, op.type, f"i{op.type.bits}"
    if op.array.array_type.space != "global":  # one operating-system thread runs the whole cluster
        return atomics.unobserved(target, op, address, values)

    def load(order: ops.Order) -> Operand:
        return code.let(type, f"load atomic volatile {type}, {address} {_name(order)}, align {scalar.size}")

    def attempt(old: Operand, new: Operand) -> Operand:
        orders = f"{_name(op.order)} {_name(_WHEN_ONLY_READING.get(op.order, op.order))}"
        outcome = code.let(f"{{{type}, i1}}", f"cmpxchg {address}, {old}, {new} {orders}")
        return code.let(type, f"extractvalue {outcome}, 0")

    if op.kind == "load":
        return load(op.order)
    if op.kind == "store":
        code.do(f"store atomic volatile {values[0]}, {address} {_name(op.order)}, align {scalar.size}")
        return values[0]
    if op.kind == "compare_exchange":
        return attempt(*values)
    if scalar.is_float and op.kind != "exchange":
        first = load("relaxed")
        return atomics.retry(code, op.order, first, lambda old: atomics.updated(target, op, old, values), attempt)
    is_unsigned = op.kind in ("min", "max") and not scalar.is_signed
    operation = "xchg" if op.kind == "exchange" else "u" * is_unsigned + op.kind
    return code.let(type, f"atomicrmw {operation} {address}, {values[0]} {_name(op.order)}")


def _name(order: ops.Order) -> str:
    return "monotonic" if order == "relaxed" else order
