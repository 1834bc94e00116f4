"""Lowers the ops of `ir/imported.py`, which puts an imported kernel's instructions among the target's own."""

import re
from collections.abc import Callable, Sequence

from rutile.codegen.faults import Faults
from rutile.codegen.target import Target
from rutile.codegen.writer import Function, Operand
from rutile.ir import imported, ops
from rutile.ir.types import ArrayType, Element
from rutile.ir.values import Value

_FLOAT_ARITHMETIC = re.compile(r"^(%\S+ = f(?:add|sub|mul|div) )")
_FLOAT_BITS = {"half": 16, "float": 32, "double": 64}


class Splicer:
    def __init__(self, target: Target, faults: Faults, lower_ops: Callable[[Sequence[ops.Op]], None]) -> None:
        self._target, self._faults, self._lower_ops = target, faults, lower_ops

    def lower(self, op: imported.Imported, operands: Sequence[Operand]) -> list[Operand]:
        target, code = self._target, self._target.code
        match op:
            case imported.Verbatim(text=text) if text.endswith(":"):
                code.start(text[:-1])
            case imported.Verbatim():
                hint = "" if op.unrolls is None else target.unroll_hint(op.unrolls)
                code.do(_FLOAT_ARITHMETIC.sub(rf"\1{target.float_flags}", op.text) + hint)
            case imported.Definition():
                target.module.add(op.text)
            case imported.Subroutine():
                target.code = Function(target.module, has_locations=False)
                self._lower_ops(op.regions[0].ops)
                target.code.finish(op.header)
                target.code = code
            case imported.Slot():
                self._name(op.name, code.slot(op.type, op.alignment))
            case imported.Take():
                return [_as(code, Operand(op.type, op.source), target.type(op.results[0].scalar_type))]
            case imported.Name():
                self._name(op.name, _as(code, operands[0], op.type))
            case imported.AtomicAt():
                return self._atomic(op, operands)
            case imported.Pause() if op.is_vain and target.IS_INTERRUPTIBLE:
                self._faults.poll()
            case imported.Pause() if self._faults.may_be_stuck or op.spins:
                self._faults.tick()
            case imported.Locate():
                self._name(op.name, self._locate(op, operands))
        return []

    def _name(self, name: str, value: Operand) -> None:
        self._target.code.do(f"{name} = bitcast {value} to {value.type}")

    def _locate(self, op: imported.Locate, operands: Sequence[Operand]) -> Operand:
        target, code, address = self._target, self._target.code, Operand("ptr", op.address)
        if op.what in ("scratch", "states"):
            return target.block_memory(op.what)
        if op.what == "pointer":
            return _as(code, code.element("i8", target.shared_window(), code.cast("zext", operands[0], "i64")), "ptr")
        address = _as(code, address, target.pointer_type("shared"))
        if op.what == "remote":
            return _as(code, target.in_block(address, operands[0]), "ptr")
        ends = (code.cast("ptrtoint", each, "i64") for each in (address, target.shared_window()))
        return code.cast("trunc", code.binary("sub", *ends), "i32")

    def _atomic(self, op: imported.AtomicAt, values: Sequence[Operand]) -> list[Operand]:
        """It has an arm for each space. LLVM keeps only one wherever it can tell which the address is in."""
        target, code = self._target, self._target.code
        old, done = code.slot(type := f"i{op.scalar.bits}"), code.label("done")
        for space, is_there, address in target.spaces_of(Operand("ptr", op.address)):
            array = Value(ArrayType(Element.packed(op.scalar), 0, space))
            access = ops.Atomic(kind=op.kind, order=op.order, visibility=op.visibility, operands=[array], span=op.span)
            if op.results:
                target.observed_atomics.add(access)
            with code.when(is_there):
                found = target.atomic(access, address, values)
                if op.results:
                    code.store(found, old)
                code.jump(done)
                code.start(code.label("never"))
        code.do("unreachable")
        code.start(done)
        return [code.load(type, old)] if op.results else []


def _as(code: Function, value: Operand, type: str) -> Operand:
    if value.type == type:
        return value
    if value.type.startswith("ptr"):
        return code.cast("addrspacecast" if type.startswith("ptr") else "ptrtoint", value, type)
    if type == "ptr":
        return code.cast("inttoptr", value, type)
    given, wanted = (_FLOAT_BITS.get(each) or int(each[1:]) for each in (value.type, type))
    bits = code.cast("trunc" if wanted < given else "zext", code.cast("bitcast", value, f"i{given}"), f"i{wanted}")
    return code.cast("bitcast", bits, type)
