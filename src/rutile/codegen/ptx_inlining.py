"""Puts the PTX of an extern's entry in place of each call. The assembler inlines no function of its own accord.

An entry's parameters and results are whole words. One that does anything unforeseen with them stays a function.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

_MOST_ADDED_LINES = 20_000
_OWN_NAME = re.compile(r"(%(?=(?:p|r[sdq]?|fd?|hh?)[0-9<]|SPL?\b)|\$L__|__local_depot)")
_SHARED = re.compile(r"^\t\.shared \.align \d+ \.\w+ ([\w$]+)(?:\[\d+\])?;$", re.MULTILINE)
_RESULT = re.compile(r"\bst\.param\.([bsuf])(32|64)\s+\[func_retval0(?:\+(\d+))?\], ([^;]+);")
_UNFORESEEN = re.compile(r"func_retval0|\balloca\b|(?<![\w.])\.(?:shared|global|const)\s")


class Inlined(NamedTuple):
    kernel: str
    variables: list[str]  # those that the entry declared, which all its copies share


def call(symbol: str, argument_bits: Sequence[int], result_bits: Sequence[int]) -> str:
    """As inline PTX: `$0` onwards are the results, which have one width, and then the arguments."""
    lines = [
        f".param .b{bits} rutile_in{at}; st.param.b{bits} [rutile_in{at}], ${len(result_bits) + at};"
        for at, bits in enumerate(argument_bits)
    ]
    lines += [f".param .align {bits // 8} .b8 rutile_out[{sum(result_bits) // 8}];" for bits in result_bits[:1]]
    arguments = ", ".join(f"rutile_in{at}" for at in range(len(argument_bits)))
    lines.append(f"call.uni {'(rutile_out), ' * bool(result_bits)}{symbol}, ({arguments});")
    lines += [f"ld.param.b{bits} ${at}, [rutile_out+{at * bits // 8}];" for at, bits in enumerate(result_bits)]
    return "{ " + " ".join(lines) + " }"


def inlined(kernel: str, symbol: str, definition: str) -> Inlined | None:
    head, _, body = definition.partition("{")
    if (kernel.count(symbol) - 1) * body.count("\n") > _MOST_ADDED_LINES:
        return None
    for name in _SHARED.findall(body):
        body = re.sub(rf"(?<![\w$%.]){re.escape(name)}(?![\w$.])", f"{name}_{symbol}", body)
    variables, body = [found[0].strip() for found in _SHARED.finditer(body)], _SHARED.sub("", body)
    word_bits = 8 * int(found[1]) if (found := re.search(r"\.align (\d+) \.b8 func_retval0", head)) else 0

    def store(found: re.Match[str]) -> str:
        letter, bits, offset, value = found.groups()
        if int(bits) != word_bits:
            return found[0]
        is_wider = value.startswith("%rd") and word_bits == 32
        return f"{'cvt.u32.u32' if is_wider else f'mov.{letter}{bits}'} rutile_out{offset or 0}, {value};"

    def load(found: re.Match[str]) -> str:
        letter, bits, register, position, offset = found.groups()
        width, word = "64" if f".b64 {symbol}_param_{position}" in widths else "32", f"rutile_in{position}"
        if register.startswith("%f") or letter == "f":
            return f"mov.b{bits} {register}, {word};" if bits == width else found[0]
        type = f"{letter.replace('b', 'u')}{bits}"  # like `ld`, `cvt` may have registers that are wider than its type
        shift = f".reg .b{width} rutile_part; shr.b{width} rutile_part, {word}, {8 * int(offset or 0)};"
        return f"{{ {shift} cvt.{type}.{type} {register}, rutile_part; }}"

    widths = re.findall(r"\.b\d+ \w+", head)
    parameter = rf"\bld\.param\.([bsuf])(\d+)\s+(%\w+), \[{symbol}_param_(\d+)(?:\+(\d))?\];"
    body = re.sub(parameter, load, _RESULT.sub(store, body))
    if f"{symbol}_param_" in body or _UNFORESEEN.search(body):
        return None
    body = re.sub(r"\bret(\.uni)?;", "bra rutile_return;", _OWN_NAME.sub(r"\1x", body))

    def replaced(found: re.Match[str]) -> str:
        before = re.sub(r"\.param (\.b\d+) (\w+); st\.param\S+ \S+", r".reg \1 \2; mov\1 \2,", found[1])
        before = re.sub(r"\.param .*", f".reg .b{word_bits} rutile_out0, rutile_out{word_bits // 8};", before)
        after = re.sub(r"ld\.param(\S+ \S+) \[rutile_out\+(\d+)\]", r"mov\1 rutile_out\2", found[2])
        return f"{before}\n\t{{{body}\n\trutile_return:{after}"

    pattern = rf"^(\t\{{ .*)call\.uni (?:\(rutile_out\), )?{symbol}, \([^)]*\);(.*)$"
    return Inlined(re.sub(pattern, replaced, kernel, flags=re.MULTILINE), variables)
