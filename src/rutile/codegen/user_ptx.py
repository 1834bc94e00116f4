"""The PTX that a user wrote, on its way through LLVM and back from an assembler that rejects it."""

import itertools
import re
from collections.abc import Sequence

from rutile.codegen.inline_ptx import inline_ptx_with_results
from rutile.codegen.writer import Function, Operand
from rutile.diagnostics.errors import CompileError
from rutile.ir import ops
from rutile.ir.types import Scalar

_MARK = "// rt.ptx number "
_COMPLAINT = re.compile(r"^(?:ptxas (?:.*?, line (\d+); )?)?(?:error|fatal) *: *(.*)", re.MULTILINE)


def emit(
    code: Function, op: ops.InlinePtx, number: int, operands: Sequence[Operand], types: Sequence[str]
) -> list[Operand]:
    """The results, as `types`. The text has a scope of its own, since inlining and unrolling repeat its names."""
    _check_closed(op)
    text = ops.InlinePtx.PERCENT.sub(
        lambda found: f"${{{int(found[1])}}}" if found[1] else "%", op.text.replace("$", "$$")
    )
    text = re.sub(r"[^ -~\t\n]", lambda letter: " " if letter[0] == "\r" else "?", text)
    inputs = [
        _in_register(code, operand, value.scalar_type) for operand, value in zip(operands, op.operands, strict=True)
    ]
    registers = [_register(type, value.scalar_type) for type, value in zip(types, op.results, strict=True)]
    results = inline_ptx_with_results(code, f"{{ {_MARK}{number}\n{text}\n}}", registers, inputs, op.does, op.tied)
    pairs = zip(results, types, strict=True)
    return [code.cast("trunc" if type == "i8" else "bitcast", result, type) for result, type in pairs]


def _check_closed(op: ops.InlinePtx) -> None:
    """A scope or a comment that does not end where it should would take in the compiler's own code."""
    bare = re.sub(r'//[^\n]*|/\*.*?\*/|"[^"\n]*"', " ", op.text, flags=re.DOTALL)
    depths = list(itertools.accumulate((1 if brace == "{" else -1 for brace in re.findall("[{}]", bare)), initial=0))
    if "/*" in bare:
        raise CompileError("this PTX has a comment that is never closed", span=op.span, help="end it with `*/`")
    if min(depths) < 0 or depths[-1]:
        help = "each piece of inline PTX is a scope of its own, so keep a `{` and its `}` in one"
        raise CompileError("the braces in this PTX do not match", span=op.span, help=help)


def _register(type: str, scalar: Scalar) -> str:
    """PTX has no registers of 8 bits."""
    return "i16" if scalar.bits in (8, 16) else type


def _in_register(code: Function, operand: Operand, scalar: Scalar) -> Operand:
    instruction = "bitcast" if scalar.bits != 8 else "sext" if scalar.is_signed else "zext"
    return code.cast(instruction, operand, _register(operand.type, scalar))


def with_version(ptx: str, wanted: int) -> str:
    """Raises the version in the text itself: LLVM knows only some versions, and the assembler is the judge."""

    def raised(found: re.Match[str]) -> str:
        return ".version {}.{}".format(*divmod(max(wanted, int(found[1] + found[2])), 10))

    return re.sub(r"^\.version (\d+)\.(\d)", raised, ptx, count=1, flags=re.MULTILINE)


def version_asked_for(log: str) -> int:
    """The newest version of PTX that the assembler says an instruction needs; 0 if it names none."""
    versions = re.findall(r"requires PTX ISA \.version (\d+)\.(\d)", log)
    return max((int(major + minor) for major, minor in versions), default=0)


def complaints(log: str) -> list[str]:
    return list(dict.fromkeys(text.strip() for _, text in _COMPLAINT.findall(log) if "assembly aborted" not in text))


def rejection(ptx: str, pieces: Sequence[ops.InlinePtx], log: str, architecture: str) -> CompileError | None:
    """The assembler's first complaints, at the piece that they are in or else the last before them."""
    if not pieces or not (found := _COMPLAINT.findall(log)):
        return None
    lines, newest = ptx.split("\n"), max(pieces, key=lambda op: op.least_ptx_version)

    def culprit(line: str) -> ops.InlinePtx:
        marks = re.findall(rf"\{{ {_MARK}(\d+)$", "\n".join(lines[: int(line or 0)]), re.MULTILINE)
        return next((pieces[int(mark)] for mark in reversed(marks) if int(mark) < len(pieces)), newest)

    blamed = culprit(found[0][0])
    reasons = [text.strip() for line, text in found if culprit(line) is blamed and "assembly aborted" not in text]
    message = "\n".join([f"the assembler rejects this PTX for {architecture}:", *list(dict.fromkeys(reasons))[:4]])
    return CompileError(message, span=blamed.span)
