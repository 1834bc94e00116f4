"""What a mangled C++ name tells: the name as written, and the types of parameters if they are simple ones."""

import re
from typing import NamedTuple

from rutile.cuda.types import CType, named_type

_BUILT_IN = {
    "v": "void",
    "b": "bool",
    "c": "char",
    "a": "signed char",
    "h": "unsigned char",
    "s": "short",
    "t": "unsigned short",
    "i": "int",
    "j": "unsigned int",
    "l": "long",
    "m": "unsigned long",
    "x": "long long",
    "y": "unsigned long long",
    "n": "__int128",
    "o": "unsigned __int128",
    "f": "float",
    "d": "double",
}
_LENGTH = re.compile(r"L?(\d+)")
_UNNAMED_SCOPE = "_GLOBAL__N_", "_INTERNAL_"
_PARAMETER = re.compile(r"(P?)(V?K?)(?:S([0-9A-Z]?)_|([a-z])|(?=\d))")


class Name(NamedTuple):
    qualified: str  # such as `ns::saxpy`
    is_template: bool


def _parts(text: str) -> tuple[list[str], str]:
    """The identifiers at the start of a name, and what follows them."""
    is_nested, rest, parts = text.startswith("N"), text.removeprefix("N"), list[str]()
    while (found := _LENGTH.match(rest)) and (is_nested or not parts):
        end = found.end() + int(found[1])
        parts.append(rest[found.end() : end])
        rest = rest[end:]
    return parts, rest.removeprefix("E") if is_nested else rest


def name_of(symbol: str) -> Name:
    """A symbol that is not mangled, or is mangled in an unusual way, is its own name."""
    parts, rest = _parts(symbol[2:]) if symbol.startswith("_Z") else ([], "")
    written = "::".join(part for part in parts if not part.startswith(_UNNAMED_SCOPE))
    return Name(written or symbol, rest.startswith("I"))


def without_unnamed_scopes(symbol: str) -> str:
    for part in _parts(symbol[2:])[0] if symbol.startswith("_Z") else ():
        if part.startswith(_UNNAMED_SCOPE):
            symbol = symbol.replace(f"{len(part)}{part}", "")
    return symbol


def type_name(text: str) -> str:
    """Enough of a type's name to know the usual ones by, and to speak of any other."""
    if text.startswith("P"):
        return f"{type_name(text[1:].lstrip('rVK'))}*"
    parts, rest = _parts(text)
    if not parts:
        return _BUILT_IN.get(text[:1], "an unnamed type")
    if parts[-1] == "complex" and rest[:2] in ("If", "Id") and parts[0] in ("cuda", "thrust"):
        return f"complex<{_BUILT_IN[rest[1]]}>"
    return parts[-1] + "<...>" * rest.startswith("I")


def parameter_types(symbol: str) -> list[CType] | None:
    """None unless each is a number, a vector such as `float4`, or a pointer to one of those or to `void`."""
    parts, rest = _parts(symbol[2:]) if symbol.startswith("_Z") else ([], "")
    if not parts or not rest:
        return None
    earlier: list[CType | None] = [None] * (len(parts) - 1)  # what a substitution can stand for, namespaces first
    types: list[CType] = []
    while rest := rest.removeprefix("v") if not types else rest:
        if not (found := _PARAMETER.match(rest)):
            return None
        (star, qualifiers, number, letter), rest = found.groups(), rest[found.end() :]
        if number is not None:
            position = int(number, 36) + 1 if number else 0
            type = earlier[position] if position < len(earlier) else None
        elif letter:
            type = named_type(_BUILT_IN.get(letter, ""))
        else:
            (name,), rest = _parts(rest)
            earlier.append(type := named_type(name))
        if type is None or (star and type.is_pointer):
            return None
        if qualifiers:
            earlier.append(type := type._replace(is_const=type.is_const or "K" in qualifiers))
        if star:
            earlier.append(type := type._replace(is_pointer=True))
        types.append(type)
    return types
