"""The instructions, other than calls, that cannot stand as they are."""

import re

from rutile.ir import imported, ops
from rutile.ir.types import Scalar, unsigned
from rutile.rust.llvm_text import Argument, split_commas
from rutile.rust.translating import library, primitives
from rutile.rust.translating.emitter import Emitter
from rutile.rust.translating.flow import Flow
from rutile.rust.translating.functions import Instruction

_ORDER = re.compile(r'(?: syncscope\("\w+"\))?((?: (?:unordered|monotonic|acquire|release|acq_rel|seq_cst))+)')
_ORDERS: dict[str, ops.Order] = {"acquire": "acquire", "release": "release", "acq_rel": "acq_rel", "seq_cst": "seq_cst"}
_UPDATES: dict[str, ops.AtomicKind] = {
    "xchg": "exchange",
    "add": "add",
    "sub": "add",
    "and": "and",
    "or": "or",
    "xor": "xor",
    "min": "min",
    "umin": "min",
    "max": "max",
    "umax": "max",
}
_BYTES = {"i8": 1, "i16": 2, "i32": 4, "i64": 8, "ptr": 8, "float": 4, "double": 8}


def translate(emit: Emitter, instruction: Instruction, flow: Flow) -> None:
    operation, result = instruction.operation, instruction.result or ""
    if found := re.fullmatch(r"alloca (.*), align (\d+)", operation):
        emit.append(imported.Slot(name=result, type=found[1], alignment=int(found[2]), span=emit.span))
    elif operation.startswith(("atomicrmw ", "cmpxchg ", "load atomic ", "store atomic ", "fence ")):
        _atomic(emit, result, operation, is_used=result in flow.users)
    elif found := re.fullmatch(r"frem (?:\w+ )*?(float|double) (\S+), (\S+)", operation):
        library.math(emit, result, "fmod", [Argument(found[1], found[2]), Argument(found[1], found[3])])
    elif re.match(r"[su]itofp (?:nneg )?i128|fpto[su]i .* to i128", operation):
        raise library.unsupported(emit, "@llvm.fptoui.sat.i128")
    else:
        emit.do(instruction.text)
    return


def _atomic(emit: Emitter, result: str, operation: str, is_used: bool) -> None:
    """Those of `core::sync::atomic`, which order memory for the whole system."""
    found = _ORDER.search(operation)
    assert found
    order = _order(found[1].split())
    head = re.match(r"(\w+)(?: atomic| weak| volatile)* ?", operation)
    assert head
    parts = operation[head.end() : max(found.start(), head.end())]
    if head[1] == "fence":
        emit.append(
            ops.Fence(order=order, visibility="block" if "singlethread" in operation else "system", span=emit.span)
        )
        return
    update, _, rest = parts.partition(" ") if head[1] == "atomicrmw" else (head[1], "", parts)
    arguments = [*map(Argument.of, split_commas(rest))]
    address, *values = arguments[::-1] if update in ("load", "store") else arguments
    type, kinds = values[0].type, _UPDATES | {"load": "load", "store": "store", "cmpxchg": "compare_exchange"}
    if update not in kinds or type not in _BYTES:
        raise emit.refusal(f"a GPU has no atomic `{update}` of an `{type}`", "build it from `compare_exchange`")
    if update == "sub":
        values = [Argument(type, emit.let(f"sub {type} 0, {values[0].value}"))]
    scalar = Scalar[f"I{8 * _BYTES[type]}"] if update in ("min", "max") else unsigned(_BYTES[type])
    given = values * (update != "load")
    old = primitives.atomic(emit, kinds[update], scalar, address.value, given, order, "system", is_used=is_used)  # type: ignore[arg-type]
    if update == "cmpxchg" and is_used:
        name, pair = emit.name(emit.fresh(), type, old), f"{{ {type}, i1 }}"
        has_swapped = emit.let(f"icmp eq {type} {name}, {values[0].value}")
        first = emit.let(f"insertvalue {pair} poison, {type} {name}, 0")
        emit.do(f"{result} = insertvalue {pair} {first}, i1 {has_swapped}, 1")
    elif is_used:
        emit.name(result, type, old)


def _order(names: list[str]) -> ops.Order:
    """One that is as strong as each: a `cmpxchg` has another for when it fails."""
    orders = {_ORDERS[name] for name in names if name in _ORDERS}
    if len(orders) > 1:
        return "seq_cst" if "seq_cst" in orders else "acq_rel"
    return next(iter(orders), "relaxed")
