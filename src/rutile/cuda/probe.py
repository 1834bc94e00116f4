"""Asks the C++ compiler for the types of parameters and variables, by compiling the source again with questions."""

import functools
import re
from collections.abc import Callable, Sequence
from importlib import resources

from rutile.cuda import mangling
from rutile.cuda.types import CType, named_type

Asker = Callable[[str, Sequence[str]], Sequence[str]]
"""Given code to follow the source and some expressions, it gives their mangled names."""

_ANSWER = re.compile(r"_ZN12rutile_probe3tagILy(\d+)ELy(\d+)ELb([01])ELb([01])E(.*)EE")


def parameter_types(ask: Asker, kernels: Sequence[tuple[str, int]]) -> list[list[CType]]:
    """For each kernel, given as an expression and a count of parameters, which tells it from most of its overloads."""
    aliases = []
    for number, (expression, count) in enumerate(kernels):
        types = [f"rutile_{at}" for at in range(count)]
        template, listed = ", ".join(f"class {each}" for each in types), ", ".join(types)
        aliases += [
            f"template <{template}> __device__ auto rutile_pick_{number}(void (*)({listed})) -> void (&)({listed});",
            f"using rutile_asked_{number} = decltype(rutile_pick_{number}({expression}));",
        ]
    facts = [f"nth<{at}, rutile_asked_{number}>" for number, (_, count) in enumerate(kernels) for at in range(count)]
    answers = iter(map(_type, _answers(ask, aliases, facts)))
    return [[next(answers) for _ in range(count)] for _, count in kernels]


def variable_type(ask: Asker, name: str) -> tuple[CType, tuple[int, ...]]:
    """The type of its elements, and its shape."""
    element, whole = _answers(
        ask, [f"using rutile_asked = decltype({name});"], ["facts<rutile_asked, true>", "whole<rutile_asked>"]
    )
    extents = re.match(r"(?:A\d+_)*", whole[5])
    return _type(element), tuple(map(int, re.findall(r"\d+", extents[0] if extents else "")))


def _answers(ask: Asker, aliases: Sequence[str], facts: Sequence[str]) -> list[re.Match[str]]:
    questions = [f"using rutile_{number} = {each};" for number, each in enumerate(facts)]
    code = "\n".join([*aliases, _templates(), *questions, "}"])
    members = "size", "alignment", "is_pointer", "is_const", "type"
    tags = [
        f"&rutile_probe::tag<{', '.join(f'rutile_probe::rutile_{number}::{member}' for member in members)}>"
        for number in range(len(facts))
    ]
    return [found for found in map(_ANSWER.fullmatch, ask(code, tags)) if found]


@functools.cache
def _templates() -> str:
    """The user's macros may have the names that it uses, such as `N` and `T`."""
    text = re.sub("//.*", "", resources.files(__package__).joinpath("probe.cuh").read_text("utf-8"))
    names = sorted(set(re.findall(r"\b[A-Za-z]\w*", text)))
    return "".join(f"#undef {name}\n" for name in names) + "namespace rutile_probe {" + text


def _type(answer: re.Match[str]) -> CType:
    size, alignment, is_pointer, is_const = map(int, answer.groups()[:4])
    known = named_type(name := mangling.type_name(answer[5]))
    number = known.number if known and known.size == size else None
    return CType(name, size, alignment, number, bool(is_pointer), bool(is_const))
