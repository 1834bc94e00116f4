"""`print`, and the text of messages.

`spell` does all of the formatting that the kernel must, and leaves only strings and numbers. `assemble` hands those to
the host.
"""

import itertools
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence

from rutile.diagnostics.errors import CompileError
from rutile.frontend.casts import known_integer, machine, machine_parts, type_of
from rutile.frontend.context import Context
from rutile.frontend.values import (
    NONE,
    Constant,
    Formatted,
    FString,
    Number,
    Range,
    Slice,
    Tuple,
    Value,
    View,
    host_object,
    is_none,
)
from rutile.ir import ops, text
from rutile.ir import values as ir
from rutile.language.numbers import PY_INT, Kind

_EMPTY = Constant("")


def print_values(
    cx: Context, *values: Value, sep: Value = NONE, end: Value = NONE, file: Value = NONE, flush: Value = NONE
) -> Value:
    if not is_none(file) and host_object(file) is not sys.stdout:
        raise CompileError("a kernel prints only to standard output", help="leave out `file`")
    between, last = spell(cx, _string_or("sep", sep, " ")), spell(cx, _string_or("end", end, "\n"))
    line = FString((*_separated(between, (spell(cx, value, "s") for value in values)), last))
    template, operands = assemble(cx, line)
    if len(operands) > ops.Print.MOST_VALUES:
        raise CompileError(f"one `print` can show at most {ops.Print.MOST_VALUES} numbers", help="print them in a loop")
    cx.builder.append(ops.Print(text=template, operands=operands, span=cx.builder.span))
    return NONE


def spell(cx: Context, value: Value, conversion: str = "", spec: Value = _EMPTY) -> Value:
    """`f"{value!conversion:spec}"`, as a constant string or an `FString`."""
    written = spell(cx, spec) if isinstance(spec, FString) else spec
    if not isinstance(form := host_object(written), str):
        raise CompileError("a format must be a constant", help="write it out, as in `{x:8.3f}`, or pass a `Const[int]`")
    if isinstance(value, Constant):
        return _of_constant(cx, value, conversion, form)
    if isinstance(value, Number):
        _check_format(value, lambda: _numeral(value, conversion, form).take(itertools.repeat(1)))
        return FString((Formatted(value, conversion, written),))
    if isinstance(value, FString):
        string = joined(spell(cx, *_fields(piece)) for piece in value.pieces)
        return _as_string(cx, string, conversion, form)
    if form and not conversion:
        raise CompileError(f"{value} takes no format", help="format each of its numbers")
    return _as_string(cx, _represented(cx, value, "a" if conversion == "a" else "r"), "", form)


def joined(pieces: Iterable[Value]) -> Value:
    """One string of several."""
    parts = tuple(pieces)
    if all(isinstance(piece, Constant) for piece in parts):
        return Constant("".join(map(host_object, parts)))
    return FString(parts)


def assemble(cx: Context, spelled: Value) -> tuple[text.Text, list[ir.Value]]:
    """The text, and the numbers that it takes."""
    operands: list[ir.Value] = []

    def text_of(value: Value) -> text.Text:
        return text.Text(tuple(pieces_of(value)))

    def pieces_of(value: Value) -> Iterator[text.Piece]:
        if isinstance(value, Constant):
            yield str(value.object)
        elif isinstance(value, FString):
            for piece in value.pieces:
                yield from pieces_of(piece)
        else:
            assert isinstance(value, Formatted)
            shown, conversion, spec = value.value, value.conversion, host_object(value.spec)
            if not shown.number_type:
                yield text.Nested(text_of(shown), conversion, spec)
                return
            if spec.endswith("c") and not conversion:
                _check_character(cx, shown)
            operands.extend(machine_parts(cx.builder, shown, type_of(shown)))
            yield _numeral(shown, conversion, spec)

    return text_of(spelled), operands


def _fields(piece: Value) -> tuple[Value, str, Value]:
    return (piece.value, piece.conversion, piece.spec) if isinstance(piece, Formatted) else (piece, "", _EMPTY)


def _is_string(value: Value) -> bool:
    return isinstance(value, FString) or isinstance(host_object(value), str)


def _string_or(name: str, given: Value, default: str) -> Value:
    if not (is_none(given) or _is_string(given)):
        raise CompileError(f"`{name}` must be a string or `None`, but this is {given}")
    return Constant(default) if is_none(given) else given


def _separated(separator: Value, items: Iterable[Value]) -> list[Value]:
    return [piece for item in items for piece in (separator, item)][1:]


def _check_format(value: Value, attempt: Callable[[], object]) -> None:
    try:
        attempt()
    except Exception as error:  # a host object runs the user's own code
        raise CompileError(f"cannot format {value}: {error}") from None


def _of_constant(cx: Context, value: Constant, conversion: str, spec: str) -> Value:
    target = value.object

    def read() -> str:
        return text.formatted(target, conversion, spec)

    _check_format(value, read)
    if value.number_type or isinstance(target, str | None):
        return Constant(read())
    return cx.host.read(target, ("format", conversion, spec), "", read) or _EMPTY


def _as_string(cx: Context, string: Value, conversion: str, spec: str) -> Value:
    if isinstance(string, Constant):
        return _of_constant(cx, string, conversion, spec)
    if conversion in ("", "s") and not spec:
        return string
    _check_format(string, lambda: format("", spec))
    return FString((Formatted(string, conversion, Constant(spec)),))


def _represented(cx: Context, value: Value, conversion: str) -> Value:
    """The `repr` or `ascii` of what is neither a number nor a string."""

    def listed(opening: str, items: Sequence[Value], closing: str = ")") -> Value:
        shown = _separated(Constant(", "), (spell(cx, item, conversion) for item in items))
        return joined([Constant(opening), *shown, Constant(closing)])

    if isinstance(value, Tuple):
        if value.python_class is list:
            return listed("[", value.items, "]")
        return listed("(", value.items, ",)" if len(value.items) == 1 else ")")
    if isinstance(value, Slice):
        return listed("slice(", value.parts)
    if isinstance(value, Range) and (step := known_integer(value.step)) is not None:
        return listed("range(", value.parts[: 2 if step == 1 else 3])
    if isinstance(value, View):
        raise value.wrong_rank("a kernel cannot print a whole array", "print its elements in a loop, or its `.shape`")
    raise CompileError(f"cannot show {value}", help="show the numbers in it")


def _numeral(value: Value, conversion: str, spec: str) -> text.Numeral:
    type = type_of(value)
    return text.Numeral(type.part, type.kind is Kind.COMPLEX, type.weak or bool(type.narrow), conversion, spec)


def _check_character(cx: Context, value: Value) -> None:
    code = machine(cx.builder, value, PY_INT)
    is_character = cx.builder.compare("within", code, ir.Const(code.type, sys.maxunicode + 1))
    cx.builder.check(is_character, ops.Failure(OverflowError, "no character has the code {}"), [code])
