"""Turns each call of the standard library's panics into one of `rutile_fail`, which drops all formatting code."""

import re
from collections.abc import Mapping

from rutile.codegen.writer import quoted
from rutile.rust import llvm_text
from rutile.rust.code import FAILURES, PANIC, path_of
from rutile.rust.llvm_text import Argument, Call

_DECLARATION = "declare void @rutile_fail(i32, ptr, i64, i64, i64, i64) nounwind nomerge noreturn cold"
_CALL = re.compile(rf"(?m)^  ((?:tail )?call [^@\n]*{re.escape(PANIC)}.*?)((?:, ![\w.]+ !\d+)*)$")
_VALUES = 3

_Meaning = tuple[type[Exception], str]

_KNOWN: dict[str, _Meaning] = {
    "panic_bounds_check": (IndexError, "index out of bounds: the len is {1} but the index is {0}"),
    "slice_index_fail": (IndexError, "range {0}..{1} out of range for slice of length {2}"),
    "slice_start_index_len_fail": (IndexError, "range start index {0} out of range for slice of length {1}"),
    "slice_end_index_len_fail": (IndexError, "range end index {0} out of range for slice of length {1}"),
    "slice_index_order_fail": (IndexError, "slice index starts at {0} but ends at {1}"),
    "slice_error_fail": (IndexError, "range {1}..{2} splits a character or is outside a string of length {0}"),
    "len_mismatch_fail": (IndexError, "the slices of `copy_from_slice` have different lengths, {0} and {1}"),
    "div_by_zero": (ZeroDivisionError, "attempt to divide by zero"),
    "rem_by_zero": (ZeroDivisionError, "attempt to calculate the remainder with a divisor of zero"),
    "_overflow": (OverflowError, "arithmetic overflowed"),
    "option::unwrap_failed": (RuntimeError, "called `Option::unwrap()` on a `None` value"),
}


def with_failures(module: str) -> str:
    variables, messages = llvm_text.variables(module), dict[str, str]()

    def replacement(found: re.Match[str]) -> str:
        call = Call.of(found[1])
        assert call
        kind, message = _meaning(call, variables, module[max(found.start() - 4096, 0) : found.start()])
        numbers = [each.value for each in call.arguments if each.type == "i64"] if "{0}" in message else []
        values = ", ".join(f"i64 {number}" for number in [*numbers, *["0"] * _VALUES][:_VALUES])
        text = f"ptr {messages.setdefault(message, f'@message.{len(messages)}')}, i64 {len(message.encode())}"
        return f"  call void @rutile_fail(i32 {FAILURES.index(kind)}, {text}, {values}){found[2]}"

    rewritten = _CALL.sub(replacement, module)
    constants = (
        f"{name} = internal constant [{len(message.encode())} x i8] c{quoted(message.encode())}"
        for message, name in messages.items()
    )
    return "\n".join([rewritten, _DECLARATION, *constants, ""])


def _meaning(call: Call, variables: Mapping[str, str], before: str) -> _Meaning:
    path, arguments = path_of(call.callee), call.arguments
    counts = sum(each.type == "i64" for each in arguments)
    for name, (kind, message) in _KNOWN.items():
        if name in path and counts >= len(re.findall(r"\{\d\}", message)):
            return kind, message
    if "assert_failed" in path:
        comparison = {0: "`left == right` ", 1: "`left != right` "}.get(arguments[0].integer or 0, "")
        return AssertionError, f"assertion {comparison}failed"
    text = None
    if "panic_fmt" in path and len(arguments) > 2:
        text = _template(arguments[0], arguments[1], variables)
    elif "panic_fmt" in path:
        text = _pieces(arguments[0], variables, before)
    elif [each.type for each in arguments[:2]] == ["ptr", "i64"]:
        text = llvm_text.constant_text(variables, *arguments[:2])
    text = text or ("panicked" if "panicking::" in path else f"called `{path}`")
    return RuntimeError, text.replace("{", "{{").replace("}", "}}")


def _template(template: Argument, values: Argument, variables: Mapping[str, str]) -> str | None:
    """Of `fmt::Arguments`. An odd address of its values is the length of a plain string. A value is shown as `{}`."""
    if (tagged := values.integer) and tagged % 2:
        plain = llvm_text.constant_bytes(variables, template, tagged // 2)
        return plain.decode(errors="replace") if plain else None
    code, text = llvm_text.constant_bytes(variables, template, None) or b"", b""
    while code and (first := code[0]):
        if first > 0x80:  # a placeholder, whose low bits say which options follow
            text, code = text + b"{}", code[1 + 4 * (first & 1) + 2 * (first & 0b1110).bit_count() :]
        else:
            start, length = (1, first) if first < 0x80 else (3, int.from_bytes(code[1:3], "little"))
            text, code = text + code[start : start + length], code[start + length :]
    return text.decode(errors="replace")


def _pieces(address: Argument, variables: Mapping[str, str], before: str) -> str | None:
    """Before Rust 1.93, `fmt::Arguments` is in memory, and starts with the strings that stand between its values."""
    stored = re.findall(rf"store ptr (@g\d+), ptr {re.escape(address.value)},", before)
    names = re.findall(r"ptr (@g\d+|inttoptr)", variables[stored[-1]]) if stored else []  # an empty one has no name
    pieces = (llvm_text.constant_bytes(variables, Argument("ptr", name), None) or b"" for name in names)
    return b"{}".join(pieces).decode(errors="replace")
