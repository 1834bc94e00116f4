"""The ops for the primitives that `cuda_device::sys` declares. Its numbers are positions in these tables."""

import string
from collections.abc import Sequence
from typing import TypeVar, get_args

from rutile.ir import imported, ops
from rutile.ir.text import Nested, Numeral, Piece, Text
from rutile.ir.types import Scalar, unsigned
from rutile.ir.values import Const, Value
from rutile.rust.llvm_text import Argument, Call
from rutile.rust.translating import inline_ptx
from rutile.rust.translating.emitter import Emitter

_Item = TypeVar("_Item")

_REGISTERS = "thread", "block", "grid", "block shape", "cluster shape", "rank"
_GROUPS: Sequence[ops.BarrierGroup] = "warp", "block", "cluster", "grid"
_NUMBERS = (
    *(Scalar.BOOL, Scalar.I8, Scalar.I16, Scalar.I32, Scalar.I64, Scalar.U8, Scalar.U16, Scalar.U32, Scalar.U64),
    *(Scalar.F16, Scalar.BF16, Scalar.F32, Scalar.F64, None),
)
_UPDATES: Sequence[ops.AtomicKind] = (
    *("add", "min", "max", "and", "or", "xor"),
    *("exchange", "compare_exchange", "load", "store"),
)
_ORDERS: Sequence[ops.Order] = "relaxed", "acquire", "release", "acq_rel", "seq_cst"
_SCOPES: Sequence[ops.Visibility] = "block", "cluster", "device", "system"

FACTS = "@rutile_coordinate", "@rutile_dynamic_shared", "@rutile_dynamic_shared_bytes"
"""Those that give a thread the same result wherever it calls them."""

STATELESS = "@rutile_atomic", "@rutile_fence", "@rutile_ptx", "@rutile_limit_axes"
"""Those that a function which is not inlined can call."""


def translate(emit: Emitter, call: Call, is_used: bool) -> None:
    arguments, span = call.arguments, emit.span
    match call.callee.removeprefix("@rutile_"):
        case "coordinate":
            emit.name(call.result, "i32", _coordinate(emit, *arguments))
        case "barrier":
            group = _chosen(emit, _GROUPS, arguments[0])
            is_alone = group == "cluster" and emit.setting.cluster == ops.NO_CLUSTER  # each block is its own cluster
            emit.append(ops.Barrier(group="block" if is_alone else group, span=span))
        case "exchange":
            operands = [emit.take(each, Scalar.U32) for each in arguments]
            emit.name(call.result, "i32", emit.define(ops.Exchange(operands=operands, span=span), Scalar.U32))
        case "atomic":
            _atomic(emit, call, is_used)
        case "fence":
            order, scope = _chosen(emit, _ORDERS, arguments[0]), _chosen(emit, _SCOPES, arguments[1])
            emit.append(ops.Fence(order=order, visibility=scope, span=span))
        case "pause":
            emit.append(imported.Pause(spins=True, is_vain=True, span=span))
        case "dynamic_shared" | "dynamic_shared_bytes":
            _dynamic_shared(emit, call)
        case "shared_address":
            emit.append(imported.Locate(name=call.result, what="offset", address=arguments[0].value, span=span))
        case "shared_pointer":
            offset = emit.take(arguments[0], Scalar.U32)
            emit.append(imported.Locate(name=call.result, what="pointer", operands=[offset], span=span))
        case "map_rank":
            _map_rank(emit, call)
        case "host_scratch":
            emit.append(imported.Locate(name=call.result, what="scratch", span=span))
        case "host_has_ended":
            emit.append(imported.Locate(name=(states := emit.fresh()), what="states", span=span))
            place = emit.let(f"getelementptr i8, ptr {states}, i32 {arguments[0].value}")
            emit.do(f"{call.result} = icmp eq i8 {emit.let(f'load i8, ptr {place}')}, {imported.HOST_THREAD_ENDED}")
        case "ptx":
            inline_ptx.translate(emit, arguments)
        case "print":
            _print(emit, arguments)
        case "limit_axes":
            emit.constant(arguments[0], "the number of axes")
        case _:
            raise emit.refusal(f"a kernel cannot call `{call.callee[1:]}`", "upgrade Rutile, if a later one built it")


def _chosen(emit: Emitter, table: Sequence[_Item], argument: Argument) -> _Item:
    if (position := emit.constant(argument, "what a primitive is to do")) >= len(table):
        raise emit.refusal(f"a primitive is given {position}, which means nothing to it")
    return table[position]


def _coordinate(emit: Emitter, register: Argument, axis: Argument) -> Value:
    name, along = _chosen(emit, _REGISTERS, register), _chosen(emit, range(3), axis)
    if name == "rank" and emit.setting.cluster == ops.NO_CLUSTER:
        return Const(Scalar.I64, 0)
    for known in get_args(ops.Register):
        if name == known:
            return emit.define(ops.Coordinate(register=known, axis=along, span=emit.span), Scalar.I64)
    return Const(Scalar.I64, (emit.setting.block if name == "block shape" else emit.setting.cluster)[along])


def _atomic(emit: Emitter, call: Call, is_used: bool) -> None:
    update, number, order, scope, address, value, expected = call.arguments
    kind, scalar = _chosen(emit, _UPDATES, update), _chosen(emit, _NUMBERS, number)
    if scalar is None or scalar is Scalar.BOOL:
        raise emit.refusal("an atomic must be on an integer or a float")
    values = {"load": [], "compare_exchange": [expected, value]}.get(kind, [value])
    how = _chosen(emit, _ORDERS, order), _chosen(emit, _SCOPES, scope)
    old = atomic(emit, kind, scalar, address.value, values, *how, is_used=is_used)
    if is_used:
        emit.name(call.result, "i64", old)


def atomic(
    emit: Emitter,
    kind: ops.AtomicKind,
    scalar: Scalar,
    address: str,
    values: Sequence[Argument],
    order: ops.Order,
    scope: ops.Visibility,
    *,
    is_used: bool,
) -> Value:
    """Gives the old bits."""
    bits = unsigned(scalar.size)
    operands = [emit.take(each, bits) for each in values]
    op = imported.AtomicAt(
        address=address, scalar=scalar, kind=kind, order=order, visibility=scope, operands=operands, span=emit.span
    )
    if is_used and kind != "store":
        return emit.define(op, bits)
    emit.append(op)
    return Const(bits, 0)


def _dynamic_shared(emit: Emitter, call: Call) -> None:
    memory = emit.setting.dynamic_shared
    assert memory
    if call.type == "ptr":
        emit.name(call.result, "ptr", memory, writes=True)
    else:
        emit.name(call.result, "i32", memory.shape[0])


def _map_rank(emit: Emitter, call: Call) -> None:
    """A rank outside the cluster would destroy the CUDA context."""
    address, rank = call.arguments[0].value, emit.take(call.arguments[1], Scalar.U32)
    x, y, z = emit.setting.cluster
    failure = ops.Failure(IndexError, f"rank {{0}} is out of bounds for a cluster of {x * y * z}")
    emit.check(emit.compare("lt", rank, Const(Scalar.U32, x * y * z)), failure, [rank])
    if emit.setting.cluster == ops.NO_CLUSTER:
        emit.do(f"{call.result} = bitcast ptr {address} to ptr")
    else:
        emit.append(imported.Locate(name=call.result, what="remote", address=address, operands=[rank], span=emit.span))


def _print(emit: Emitter, arguments: Sequence[Argument]) -> None:
    given, pieces, operands = iter(arguments[2:]), list[Piece](), list[Value]()
    for literal, field, spec, conversion in string.Formatter().parse(
        emit.text(arguments[0], arguments[1], "the format")
    ):
        pieces += [literal] * bool(literal)
        if field is None:
            continue
        if not (scalar := _chosen(emit, _NUMBERS, next(given))):
            piece: Piece = Nested(
                Text((emit.text(next(given), next(given), "a string that is printed"),)), "", spec or ""
            )
        else:
            operands.append(emit.take(next(given), scalar))
            piece = Numeral(scalar, conversion=conversion or "", spec=spec or "")
        try:
            Text((piece,)).render([0])
        except ValueError as error:
            raise emit.refusal(f"`{spec}` is no format for a {scalar or 'string'}: {error}") from None
        pieces.append(piece)
    if len(operands) > ops.Print.MOST_VALUES:
        raise emit.refusal(f"this prints {len(operands)} numbers, and the limit is {ops.Print.MOST_VALUES}")
    emit.append(ops.Print(text=Text(tuple(pieces)), operands=operands, span=emit.span))
