"""What atomics mean, for targets that must build them from smaller parts. Values are integers that hold the bits."""

from collections.abc import Callable, Sequence

from rutile.codegen import arithmetic
from rutile.codegen.target import Target
from rutile.codegen.writer import Function, Operand
from rutile.ir import ops
from rutile.ir.types import Scalar


def updated(target: Target, op: ops.Atomic, old: Operand, values: Sequence[Operand]) -> Operand:
    """What the op leaves in an element that held `old`."""
    code, scalar, value = target.code, op.type, values[-1]
    if op.kind in ("exchange", "store"):
        return value
    if op.kind == "compare_exchange":
        return code.select(code.compare("eq", old, values[0]), value, old)
    if op.kind in ("min", "max"):
        less, more = (value, old) if op.kind == "min" else (old, value)
        return code.select(_is_less(target, scalar, less, more), value, old)
    if not scalar.is_float:
        return code.binary(op.kind, old, value)
    total = code.binary("fadd", _as_float(target, scalar, old), _as_float(target, scalar, value))
    return code.cast(
        "bitcast", arithmetic.convert(target, total, Scalar.F32, scalar) if scalar.is_narrow else total, old.type
    )


def _as_float(target: Target, scalar: Scalar, bits: Operand) -> Operand:
    value = target.code.cast("bitcast", bits, target.type(scalar))
    return arithmetic.convert(target, value, scalar, Scalar.F32) if scalar.is_narrow else value


def _is_less(target: Target, scalar: Scalar, a: Operand, b: Operand) -> Operand:
    if not scalar.is_float:
        return target.code.compare("slt" if scalar.is_signed else "ult", a, b)
    return target.code.let("i1", f"fcmp olt {_as_float(target, scalar, a)}, {_as_float(target, scalar, b).name}")


def unobserved(target: Target, op: ops.Atomic, address: Operand, values: Sequence[Operand]) -> Operand:
    """The op as plain accesses, for memory that nothing else can touch meanwhile."""
    old = target.code.load(f"i{op.type.bits}", address)
    if op.kind != "load":
        target.code.store(updated(target, op, old, values), address)
    return old


def retry(
    code: Function,
    order: ops.Order,
    first: Operand,
    update: Callable[[Operand], Operand],
    attempt: Callable[[Operand, Operand], Operand],
) -> Operand:
    """Retries until `attempt(old, update(old))` finds `old` in memory, and gives that `old`.

    `first` comes from an atomic load. A relaxed update that changes nothing is no more than that load, and skipping it
    spares most of the contention for a running maximum.
    """
    seen, again, settled = code.variable(first), code.label("retry"), code.label("settled")
    code.fall_into(again)
    old = code.load(first.type, seen)
    new = update(old)
    if order == "relaxed":
        code.leave_unless(code.compare("ne", new, old), settled)
    found = attempt(old, new)
    code.store(found, seen)
    code.branch(code.compare("eq", found, old), settled, again)
    code.start(settled)
    return old
