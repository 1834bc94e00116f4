"""Makes a whole program from a seed: a module with a function `program`, and the inputs to call it with."""

import random
from dataclasses import dataclass

from fuzz.differential import functions, iterators, numbers, patterns, records, sequences, statements, types  # noqa: F401
from fuzz.differential.types import Record, View
from fuzz.differential.writer import Writer, indented, observations

FEATURES = (
    *("tuples", "tables", "arrays", "reshape", "iterators", "helpers", "closures", "arguments", "generators"),
    *("records", "enums", "unions", "match", "math", "numpy", "bits", "itertools", "faults"),
)
"""Each program uses some. With fewer kinds of thing in it, each is exercised harder."""

_NEEDS = {"reshape": "arrays", "generators": "helpers", "unions": "records"}

_HEADER = f"""\
import enum
import functools
import itertools
import math
import operator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import rutile as rt
from rutile import {", ".join(types.SHORT_NAMES)}, thread
"""


@dataclass(frozen=True)
class Program:
    """It is called as `program(see, *row, *GIVEN)`, where `see(value, cls)` records a number and checks its type."""

    seed: int
    source: str
    columns: tuple  # the types in a row of inputs
    classes: tuple
    typed: dict  # see `Writer`


def generate(seed, features=FEATURES):
    rng = random.Random(seed)
    chosen = {feature for feature in FEATURES if rng.random() < 0.4}
    chosen = (chosen | {_NEEDS.get(feature) for feature in chosen}) & set(features)
    w = Writer(rng, chosen)
    for feature, define in (
        ("enums", records.define_enum),
        ("records", records.define_record),
        ("tables", sequences.define_table),
        ("helpers", functions.define_helper),
    ):
        for _ in range(rng.randint(1, 2) * (feature in chosen)):
            define(w)
    given = {w.fresh("g"): argument for argument in _arguments(w)}
    columns = {w.fresh("x"): type for type in w.palette} | _arrays(w)
    names = columns | {name: type for name, (_, type) in given.items()}
    with w.inside(names, can_see=True):
        body = [f"{name} = {type.__name__}({name})" for name, type in columns.items() if type in types.WEAK]
        w.place.assignable = tuple(name for name, type in columns.items() if type in types.NAMES)
        w.fuel = rng.choice([60, 90, 120])
        while w.fuel > 0:
            w.place.depth = rng.choice([1, 1, 2, 2, 3])  # shallow expressions leave more for control flow
            body += w.statements()
        body += [line for pair in w.place.names.items() for line in observations(w, *pair)]
    parts = [
        _HEADER + "from rutile import bits\n" * ("bits" in chosen),
        numbers.GUARDS,
        functions.REPEAT,
        *w.definitions,
        f"GIVEN = {types.tuple_of([text for text, _ in given.values()])}",
        indented(f"def program({', '.join(['see', *names])})", *body),
    ]
    source = "\n\n".join(part.rstrip() for part in parts) + "\n"
    return Program(seed, source, tuple(columns.values()), tuple(w.classes), w.typed)


def _arguments(w):
    """The text and the type of each value that the host passes."""
    if "arguments" in w.features:
        yield functions.host_closure(w)
        for type in w.any_type(), w.any_type():
            yield types.literal(w.rng, type), type


def _arrays(w):
    if "arrays" not in w.features:
        return {}
    strong = [type for type in w.palette if type in types.STRONG]
    record = w.pick(type for type in w.classes if isinstance(type, Record) and types.is_storable(type))
    arrays = {"own": View(w.pick(strong), 2, True), "data": View(w.pick(strong), 2, False)}
    return arrays | ({"items": View(record, 1, True)} if record else {})
