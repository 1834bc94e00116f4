"""`assert` and `raise`, which become checks whose messages the host formats."""

import ast
from typing import NoReturn

from rutile.diagnostics.errors import CompileError, kernel_fault
from rutile.frontend.branches import branch
from rutile.frontend.casts import machine, type_of
from rutile.frontend.context import Context, Diverged
from rutile.frontend.expressions import condition, evaluate
from rutile.frontend.values import Constant, Tuple, Value, host_object
from rutile.ir import ops
from rutile.ir import values as ir
from rutile.language.numbers import Kind


def run_assert(cx: Context, node: ast.Assert) -> None:
    def fail() -> None:
        _fail(cx, AssertionError, node.msg or ast.Constant(f"assertion failed: {ast.unparse(node.test)}"))

    branch(cx, condition(cx, node.test), lambda: None, fail)


def run_raise(cx: Context, node: ast.Raise) -> NoReturn:
    named, arguments = (node.exc.func, node.exc.args) if isinstance(node.exc, ast.Call) else (node.exc, [])
    kind = host_object(evaluate(cx, named)) if named else None
    is_plain = len(arguments) <= 1 and not node.cause and not getattr(node.exc, "keywords", None)
    if not (isinstance(kind, type) and issubclass(kind, Exception) and is_plain):
        raise CompileError(
            "a kernel raises an exception class, with at most a message", help='`raise ValueError("why")`'
        )
    try:
        kernel_fault(kind, "")
    except TypeError:
        raise CompileError(f"a kernel cannot raise `{kind.__name__}`", help="raise a plainer class") from None
    _fail(cx, kind, arguments[0] if arguments else ast.Constant(kind.__name__))
    cx.builder.append(ops.Exit(failed=True, span=cx.builder.span))
    raise Diverged


def _fail(cx: Context, kind: type[Exception], message: ast.expr) -> None:
    values: list[ir.Value] = []
    pieces = message.values if isinstance(message, ast.JoinedStr) else [message]
    template = "".join(_template(cx, piece, values) for piece in pieces)
    if len(values) > ops.Check.MOST_VALUES:
        raise CompileError(f"a message can show at most {ops.Check.MOST_VALUES} numbers")
    cx.builder.check(ir.FALSE, ops.Failure(kind, template), values)


def _template(cx: Context, piece: ast.expr, values: list[ir.Value]) -> str:
    if isinstance(piece, ast.Constant):
        return _escaped(str(piece.value))
    if not isinstance(piece, ast.FormattedValue):
        return _field(cx, evaluate(cx, piece), "", values)
    value, spec = evaluate(cx, piece.value), ""
    for part in piece.format_spec.values if isinstance(piece.format_spec, ast.JoinedStr) else ():
        if not isinstance(part, ast.Constant):
            raise CompileError("a format in a kernel's message must be written out, as in `{x:.3f}`")
        spec += str(part.value)
    return _field(cx, value, spec, values)


def _field(cx: Context, value: Value, spec: str, values: list[ir.Value]) -> str:
    try:
        if isinstance(value, Constant):
            return _escaped(format(value.object, spec))
        if isinstance(value, Tuple):
            return "(" + ", ".join(_field(cx, item, spec, values) for item in value.parts) + ")"
        type = type_of(value)
        format(0.0 if type.kind is Kind.FLOAT else -1, spec)
    except (ValueError, TypeError, OverflowError) as error:
        raise CompileError(f"cannot format {value}: {error}") from None
    if type.kind is Kind.COMPLEX or "{" in spec or "}" in spec:
        raise CompileError(f"cannot format {value} in a kernel's message")
    values.append(machine(cx.builder, value, type))
    return f"{{:{spec}}}"


def _escaped(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")
