"""The rule for `match`."""

from typing import NamedTuple

from fuzz.differential import types
from fuzz.differential.types import Enum, Record, Tuple, Union, kind, name_of
from fuzz.differential.writer import STATEMENTS, indented, rule


class Pattern(NamedTuple):
    text: str
    names: dict
    always_matches: bool = False  # by its syntax, after which Python allows no other case


def pattern(w, type):
    if w.chance(0.25):
        name = w.pick(["_", w.fresh("v"), w.fresh("v")])
        return Pattern(name, {name: type} if name != "_" else {}, True)
    if isinstance(type, Union):
        type = w.pick(type.options)
        found = _of_class(w, type)
    else:
        found = _of_class(w, type) if w.chance(0.15) else _of_value(w, type)
    if w.chance(0.3):
        return Pattern(f"({found.text} as {(name := w.fresh('v'))})", found.names | {name: type})
    return found


def _of_class(w, type):
    """It matches nothing of another type."""
    if isinstance(type, Record):
        fields, split = list(type.fields.items()), w.rng.randint(0, len(type.fields))
        named = [pair for pair in fields[split:] if w.chance(0.7)]
        prefixes = [""] * split + [f"{name}=" for name, _ in named]
        return _joined(type.name + "({})", prefixes, [pattern(w, member) for _, member in fields[:split] + named])
    if type in (int, float) and w.chance(0.5):
        return Pattern(f"{name_of(type)}({(name := w.fresh('v'))})", {name: type})
    return Pattern("None" if type is None else "tuple()" if isinstance(type, Tuple) else f"{name_of(type)}()", {})


def _of_value(w, type):
    if isinstance(type, Tuple) or (isinstance(type, Record) and type.is_named_tuple and w.chance(0.3)):
        items = [pattern(w, item) for item in (type.items if isinstance(type, Tuple) else type.fields.values())]
        if w.chance(0.3):
            at = w.rng.randint(0, len(items))
            items[at : at + w.rng.randint(0, 2)] = [Pattern("*_", {})]
        elif w.chance(0.1):
            items.append(Pattern("_", {}))
        return _joined("[{}]", [""] * len(items), items)
    if isinstance(type, Enum):
        choices = [f"{type.name}.{member}" for member in type.members]
    elif kind(type) != "-":
        choices = ["True", "False"] if type is bool else ["0", "1", "2", "3", "-1", "0.5", "300"]
    else:
        return _of_class(w, type)
    return Pattern("(" + " | ".join(w.rng.sample(choices, w.rng.randint(1, 2))) + ")", {})


def _joined(form, prefixes, parts):
    texts = [prefix + part.text for prefix, part in zip(prefixes, parts, strict=True)]
    return Pattern(form.format(", ".join(texts)), {name: type for part in parts for name, type in part.names.items()})


@rule(STATEMENTS, 12, "match")
def match_statement(w):
    if not w.can_nest:
        return None
    if w.chance(0.3):
        type, subject = Tuple((int, bool)), types.tuple_of([w.small(4), w.expression(bool)])
    else:
        subject = w.expression(type := w.any_type())
    cases, count = [], w.rng.randint(1, 3)
    for at in range(count):
        text, names, always_matches = pattern(w, type)
        with w.inside(names):
            is_guarded = (always_matches and at < count - 1) or w.chance(0.2)
            header = f"case {text}" + (f" if {w.condition()}" if is_guarded else "")
        cases.append(w.block(header, names))
    return indented(f"match {subject}", *cases)
