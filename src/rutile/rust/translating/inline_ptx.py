"""The ops for `rutile_ptx`."""

import re
from collections.abc import Sequence

from rutile.ir import hardware, ops
from rutile.ir.hardware import Needs
from rutile.ir.ops import Effect
from rutile.ir.types import Scalar
from rutile.ir.values import Value
from rutile.rust.llvm_text import Argument
from rutile.rust.translating.emitter import Emitter

_REGISTERS = {"h": Scalar.U16, "r": Scalar.U32, "l": Scalar.U64, "f": Scalar.F32, "d": Scalar.F64}
_EFFECTS = {"volatile": Effect.OUTSIDE, "memory": Effect.READS | Effect.WRITES, "convergent": Effect.CONVERGENT}

# The instructions that only the `a` variant of an architecture has.
_OF_ONE_ARCHITECTURE = {
    "wgmma.": Needs("`wgmma`", 90, 80, ("sm_90a",)),
    "setmaxnreg.": Needs("`setmaxnreg`", 90, 80, ("sm_90a", "sm_100a", "sm_103a", "sm_110a", "sm_120a", "sm_121a")),
    "tcgen05.": Needs("`tcgen05`", 100, 86, ("sm_100a", "sm_103a", "sm_110a")),
}


def translate(emit: Emitter, arguments: Sequence[Argument]) -> None:
    if not emit.setting.is_gpu:
        raise emit.refusal("only a GPU can run this, as it is inline PTX", "run the kernel on the `cuda` device")
    listed, options, template = emit.text(arguments[0], arguments[1], "inline PTX").split("|", 2)
    constraints = dict(enumerate(filter(None, listed.split(","))))
    read = dict(zip((at for at, each in constraints.items() if each[0] != "="), arguments[3:], strict=True))
    tied, written, plain = (
        [at for at, each in constraints.items() if each != "n" and each[:-1] == mark] for mark in ("+", "=", "")
    )
    spelled = {at: f"%{number}" for number, at in enumerate(tied + written + plain)}
    for at in constraints.keys() - spelled.keys():
        spelled[at] = str(Scalar.I64.wrap(emit.constant(read[at], 'an `in("n")` operand')))

    def operand(found: re.Match[str]) -> str:
        if found[1] and int(found[1]) not in spelled:
            raise emit.refusal(f"this PTX names `{found[0]}`, but it has {len(spelled)} operands")
        return spelled[int(found[1])] if found[1] else found[0]

    effects = Effect.NONE
    for option in filter(None, options.split(",")):
        effects |= _EFFECTS[option]
    for instruction, needs in _OF_ONE_ARCHITECTURE.items():
        if instruction in template:
            emit.append(hardware.Native(text="", needs=needs, does=Effect.NONE, span=emit.span))
    results = {at: Value(_REGISTERS[constraints[at][-1]]) for at in tied + written}
    operands = [emit.take(read[at], _REGISTERS[constraints[at][-1]]) for at in plain + tied]
    text = ops.InlinePtx.PERCENT.sub(operand, template)
    piece = ops.InlinePtx(text=text, does=effects, tied=len(tied), is_remote="::cluster" in text, span=emit.span)
    piece.operands, piece.results = operands, [*results.values()]
    emit.append(piece)
    for position, at in enumerate(sorted(results)):
        place = emit.let(f"getelementptr i64, ptr {arguments[2].value}, i64 {position}")
        emit.do(f"store i64 {emit.name(emit.fresh(), 'i64', results[at])}, ptr {place}")
