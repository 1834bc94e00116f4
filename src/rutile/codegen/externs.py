"""Calls of externs, and their code's place in a kernel's PTX.

That code arrives as PTX, so a kernel with externs is assembled, cached and saved like any other.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from rutile.codegen import abi, ptx_inlining, ptx_repairs, user_ptx
from rutile.codegen.architectures import Architecture
from rutile.codegen.inline_ptx import inline_ptx_with_results
from rutile.codegen.target import Target
from rutile.codegen.writer import Operand
from rutile.diagnostics.errors import CompileError, add_place
from rutile.ir import ops
from rutile.ir.externs import Entry, Library
from rutile.ir.types import ArrayType, Scalar

_END_OF_HEADER = "\n.address_size 64\n"
_ENTRY = re.compile(r"\.func\s+(?:\([^)]*\)\s*)?(rutile_extern_\w+)")


class Call(NamedTuple):
    op: ops.ExternCall
    entry: Entry


class Definitions(NamedTuple):
    """Of the externs that a kernel calls."""

    statements: Sequence[str] = ()
    ptx_version: int = 0

    def added_to(self, ptx: str) -> str:
        """The kernel's PTX with these, and with every entry inlined that can be."""
        if not self.statements:
            return ptx
        statements = list(self.statements)
        for definition in self.statements:
            entry = _ENTRY.match(definition)
            if entry and "{" in definition and (inlined := ptx_inlining.inlined(ptx, entry[1], definition)):
                others = (each for each in statements if not each.startswith(entry[0]))
                ptx, statements = inlined.kernel, [*inlined.variables, *others]
        whole = ptx.replace(_END_OF_HEADER, "\n".join([_END_OF_HEADER, *statements, ""]), 1)
        return user_ptx.with_version(whole, self.ptx_version)


def emit(target: Target, call: Call, operands: Sequence[Operand]) -> list[Operand]:
    """As inline PTX, so that LLVM declares nothing that the definitions would contradict."""
    code, op = target.code, call.op
    pairs = zip(operands, op.operands, strict=True)
    words = [_word(target, operand, value.type) for operand, value in pairs if not isinstance(value.type, ArrayType)]
    types = [_word_type(result.scalar_type) for result in op.results]
    ptx = ptx_inlining.call(call.entry.symbol, [_bits(word.type) for word in words], [*map(_bits, types)])
    is_apart_from_memory = op.conduct and not op.conduct.reads and op.conduct.waits_for != "block"
    effects = ops.Effect.CONVERGENT | (ops.Effect.NONE if is_apart_from_memory else ops.Effect.WRITES)
    results = inline_ptx_with_results(code, ptx, types, words, effects)
    return [_number(target, word, result.scalar_type) for word, result in zip(results, op.results, strict=True)]


def _word_type(scalar: Scalar) -> str:
    return {Scalar.F32: "float", Scalar.F64: "double"}.get(scalar, "i64" if scalar.size == 8 else "i32")


def _bits(type: str) -> int:
    return 64 if type in ("i64", "double") else 32


def _word(target: Target, number: Operand, scalar: Scalar) -> Operand:
    if scalar.size >= 4:
        return number
    return target.code.cast("zext", target.code.cast("bitcast", number, f"i{scalar.bits}"), "i32")


def _number(target: Target, word: Operand, scalar: Scalar) -> Operand:
    if scalar.size >= 4:
        return word
    return target.code.cast("bitcast", target.code.cast("trunc", word, f"i{scalar.bits}"), target.type(scalar))


def link(calls: Sequence[Call], architecture: Architecture, tuning: abi.Tuning) -> Definitions:
    by_library: dict[Library, list[Call]] = {}
    for call in calls:
        by_library.setdefault(call.entry.function.library, []).append(call)
    statements, version = list[str](), 0
    for library, own in by_library.items():
        request = architecture.name, tuning.fma, tuning.fast_math
        try:
            linked = library.link(list(dict.fromkeys(call.entry for call in own)), *request)
        except CompileError as error:
            raise _at_its_call(error, own, request) from None
        for op, entry in own:
            if op.conduct and not op.conduct.covers(linked.conducts[entry]):
                raise CompileError(
                    f"for {architecture.name}, `{op.function.name}` touches memory, waits or reads `blockIdx` in a way "
                    "that the proof did not allow for",
                    span=op.span,
                    help='put the call inside `with rt.unsafe("why this is sound"):`',
                )
        statements += map(ptx_repairs.repaired, linked.statements)
        version = max(version, linked.ptx_version)
    return Definitions(tuple(dict.fromkeys(statements)), version)


def _at_its_call(error: CompileError, calls: Sequence[Call], request: tuple[str, bool, bool]) -> CompileError:
    """Of several functions from one source, the first that fails alone is to blame."""
    blamed, distinct = calls[0], {call.entry: call for call in reversed(calls)}
    for call in reversed(distinct.values()) if len(distinct) > 1 else ():
        try:
            call.entry.function.library.link([call.entry], *request)
        except CompileError as own:
            error, blamed = own, call
            break
    add_place(error, blamed.op.span, f"`{blamed.op.function.name}` is called here")
    return error


def rejection(calls: Sequence[Call], log: str) -> CompileError:
    names = ", ".join(dict.fromkeys(f"`{call.op.function.name}`" for call in calls))
    reasons = "\n".join(user_ptx.complaints(log)[:4]) or log
    return CompileError(
        f"the assembler rejects this kernel with the code of {names}:\n{reasons}", span=calls[0].op.span
    )
