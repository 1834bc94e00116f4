"""Atomics and fences as inline PTX, because LLVM drops the order and the scope of `atomicrmw`."""

from collections.abc import Sequence

from rutile.codegen import atomics, gpu_cluster
from rutile.codegen.inline_ptx import inline_ptx
from rutile.codegen.target import Target
from rutile.codegen.writer import Function, Operand
from rutile.ir import ops
from rutile.ir.types import Scalar

_SCOPES: dict[ops.Visibility, str] = {"block": "cta", "cluster": "cluster", "device": "gpu", "system": "sys"}
_SWAPS = {"exchange": "exch", "compare_exchange": "cas"}
_AFTER_A_FENCE = {"load": "acquire", "store": "release"}


def _scope(op: ops.Fence | ops.Atomic, capability: int) -> str:
    """Where there are no clusters, each block is its own."""
    return "cta" if op.visibility == "cluster" and capability < gpu_cluster.LEAST_CAPABILITY else _SCOPES[op.visibility]


def fence(code: Function, capability: int, op: ops.Fence | ops.Atomic) -> None:
    """PTX before 8.6 has no fence that only acquires or only releases."""
    strength = "sc" if op.order == "seq_cst" else "acq_rel"
    inline_ptx(code, f"fence.{strength}.{_scope(op, capability)};", "void", [], ops.Fence.declared_effects)


def access(target: Target, capability: int, op: ops.Atomic, address: Operand, values: Sequence[Operand]) -> Operand:
    code, bits = target.code, op.type.bits
    if op.order == "seq_cst":  # PTX's memory model builds that from a fence and a weaker atomic
        fence(code, capability, op)
    order = _AFTER_A_FENCE.get(op.kind, "acq_rel") if op.order == "seq_cst" else op.order
    place = f"{_scope(op, capability)}.{_space(op, address)}"
    where = f"{order}.{place}"
    if op.kind == "load":
        return _load(code, where, bits, address)
    if op.kind == "store":
        value = code.cast("zext", values[0], _register(bits))
        return inline_ptx(code, f"st.{where}.u{bits} [$0], $1;", "void", [address, value], op.effects)
    operation = _native(op, capability)
    if operation is None:
        return _by_swapping(target, op, order, place, address, values)
    if op not in target.observed_atomics and op.kind not in _SWAPS and order in ("relaxed", "release"):
        inline_ptx(code, f"red.{where}.{operation} [$0], $1;", "void", [address, *values], op.effects)
        return values[0]  # nothing reads it
    return _atom(code, op, f"{where}.{operation}", address, values)


def _space(op: ops.Atomic, address: Operand) -> str:
    if address.type == gpu_cluster.REMOTE_POINTER:
        return "shared::cluster"
    return "global" if op.array.array_type.space == "global" else "shared"


def _register(bits: int) -> str:
    return f"i{max(bits, 16)}"


def _load(code: Function, where: str, bits: int, address: Operand) -> Operand:
    loaded = inline_ptx(code, f"ld.{where}.u{bits} $0, [$1];", _register(bits), [address], ops.Effect.READS)
    return code.cast("trunc", loaded, f"i{bits}")


def _atom(code: Function, op: ops.Atomic, suffix: str, address: Operand, values: Sequence[Operand]) -> Operand:
    ptx = f"atom.{suffix} $0, [$1], {'$2' if len(values) == 1 else '$2, $3'};"
    return inline_ptx(code, ptx, values[0].type, [address, *values], op.effects)


def _native(op: ops.Atomic, capability: int) -> str | None:
    """The operation and type of the one instruction that does the update, if there is one."""
    scalar = op.type
    # Shared memory itself has only swaps and 32-bit integer updates. For another on a cluster's array, the assembler
    # tries the instruction and then falls back, in some cases on a plain load and store, which loses updates.
    if op.array.array_type.space == "cluster" and op.kind not in _SWAPS and (scalar.is_float or scalar.size > 4):
        return None
    if op.kind == "add" and (scalar is Scalar.F16 or (scalar is Scalar.BF16 and capability >= 90)):
        return f"add.noftz.{scalar}"
    if scalar.size < 4:
        return None
    if op.kind == "add":
        return f"add.{scalar}" if scalar.is_float else f"add.u{scalar.bits}"
    if op.kind in ("min", "max"):
        return None if scalar.is_float else f"{op.kind}.{'s' if scalar.is_signed else 'u'}{scalar.bits}"
    return f"{_SWAPS.get(op.kind, op.kind)}.b{scalar.bits}"


def _by_swapping(
    target: Target, op: ops.Atomic, order: str, place: str, address: Operand, values: Sequence[Operand]
) -> Operand:
    """Swaps the whole aligned word that holds the element, with any neighbours as they were."""
    code, width = target.code, max(op.type.bits, 32)
    type, shift = f"i{width}", Operand(f"i{width}", "0")
    if op.type.bits < width:
        offset = code.binary("and", code.cast("ptrtoint", address, "i64"), 3)
        address = code.element("i8", address, code.binary("mul", offset, -1))
        shift = code.binary("mul", code.cast("trunc", offset, type), 8)

    def extract(word: Operand) -> Operand:
        return code.cast("trunc", code.binary("lshr", word, shift), f"i{op.type.bits}")

    def update(word: Operand) -> Operand:
        old = extract(word)
        flipped = code.cast("zext", code.binary("xor", old, atomics.updated(target, op, old, values)), type)
        return code.binary("xor", word, code.binary("shl", flipped, shift))

    def attempt(old: Operand, new: Operand) -> Operand:
        return _atom(code, op, f"{order}.{place}.cas.b{width}", address, [old, new])

    first = _load(code, f"relaxed.{place}", width, address)
    return extract(atomics.retry(code, op.order, first, update, attempt))
