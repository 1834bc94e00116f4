"""Writes expressions of a wanted type, and statements, by drawing on the rules that the other modules register.

A variable keeps one exact type, so that Rutile's merging of types where branches meet changes no value.
"""

import contextlib
import itertools
import random
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from fuzz.differential import types
from fuzz.differential.types import NAMES, Enum, Record, Tuple, Union, View, kind, name_of


class Rule(NamedTuple):
    write: Callable  # gives None where it does not apply
    weight: float
    feature: str | None


EXPRESSIONS, STATEMENTS, ITERABLES = [], [], []


def rule(table, weight, feature=None):
    def register(write):
        table.append(Rule(write, weight, feature))
        return write

    return register


@dataclass
class Place:
    """What the code at some point may use."""

    names: dict = field(default_factory=dict)
    assignable: tuple = ()
    returns: object = ...  # `...` where it may not return
    yields: object = None
    in_loop: bool = False
    can_see: bool = False  # whether `see` is in scope
    nesting: int = 0
    depth: int = 3  # how many more levels an expression may have


def indented(header, *body):
    return f"{header}:\n" + textwrap.indent("\n".join(body), "    ")


def observations(w, text, type):
    """Statements that record every number in a value."""
    match type:
        case Tuple(items):
            return [line for at, item in enumerate(items) for line in observations(w, f"{text}[{at}]", item)]
        case Record(fields=fields):
            return [line for name, member in fields.items() for line in observations(w, f"{text}.{name}", member)]
        case Enum():
            return [f"see({text}.value, int)"]
        case Union(options):
            arms = []
            for option in filter(None, options):
                name, cls = w.fresh("v"), name_of(option)
                arms.append(indented(f"if isinstance({name} := {text}, {cls})", *observations(w, name, option)))
            return [*arms, f"see({text} is None, bool)"]
        case View(Record() as element):
            name = w.fresh("v")
            return [indented(f"for {name} in {text}", *observations(w, name, element))]
    return [f"see({text}, {NAMES[type]})"] if type in NAMES else []


class Writer:
    def __init__(self, rng: random.Random, features):
        self.rng, self.features = rng, features
        self.palette = [*rng.sample(types.STRONG, rng.randint(2, 4)), int, rng.choice([int, float, float, bool])]
        self.classes = []  # records and enums
        self.definitions = []  # the text of the module
        self.globals = {}
        self.place = Place()
        self.fuel = 0  # about how many more expressions to write, counting those that calls inline
        self.typed = {}  # the type of each expression that any other of its type could replace
        self._serials = itertools.count()

    def chance(self, probability):
        return self.rng.random() < probability

    def pick(self, choices):
        choices = list(choices)
        return self.rng.choice(choices) if choices else None

    def fresh(self, prefix):
        return f"{prefix}{next(self._serials)}"

    @contextlib.contextmanager
    def inside(self, names=(), **changes):
        outer = self.place
        self.place = replace(outer, names=outer.names | dict(names), **changes)
        try:
            yield
        finally:
            self.place = outer

    def declare(self, type, assignable=True):
        name = self.fresh("v")
        self.place.names[name] = type
        self.place.assignable += (name,) * assignable
        return name

    def visible(self, wanted=lambda type: True):
        """The text and type of each variable, and of each of their items and fields."""
        found = list((self.globals | self.place.names).items())
        for text, type in found:
            if isinstance(type, Record):
                found += [(f"{text}.{name}", member) for name, member in type.fields.items()]
            elif isinstance(type, Tuple):
                start = -len(type.items) * self.chance(0.3)
                found += [(f"{text}[{at}]", item) for at, item in enumerate(type.items[:4], start)]
        return [(text, type) for text, type in found if wanted(type)]

    def number_type(self, kinds="bifc"):
        usual = [type for type in self.palette if kind(type) in kinds]
        return self.pick(usual if usual and self.chance(0.85) else (t for t in NAMES if kind(t) in kinds))

    def any_type(self, depth=2):
        roll = self.rng.random() if depth else 1
        if roll < 0.15 and "tuples" in self.features:
            items = [self.any_type(depth - 1) for _ in range(self.rng.randint(1, 3))]
            return Tuple((items[0],) * 3 if self.chance(0.5) else tuple(items))
        if 0.15 < roll < 0.4 and self.classes:
            return self.pick(self.classes)
        if 0.4 < roll < 0.6 and "unions" in self.features:
            records = [type for type in self.classes if isinstance(type, Record)]
            # Two numbers would merge into one, and an `IntEnum` is a number.
            plain = self.pick([self.number_type(), *(type for type in self.classes if type not in records)])
            options = [None, plain, *records]
            return Union(tuple(self.rng.sample(options, self.rng.randint(2, min(3, len(options))))))
        return self.number_type()

    def draw(self, table, *args):
        rules = [rule for rule in table if rule.feature is None or rule.feature in self.features]
        while True:
            (chosen,) = self.rng.choices(rules, [rule.weight for rule in rules])
            if (written := chosen.write(self, *args)) is not None:
                return written

    def expression(self, type):
        self.fuel -= 1
        depth = self.place.depth
        if depth <= 0 or self.fuel <= 0 or self.chance(0.12):
            text = self._leaf(type)
        else:
            with self.inside(depth=depth - 1):
                text = self.draw(EXPRESSIONS, type)
        self.typed[text] = type
        return text

    def _leaf(self, type):
        exact = self.pick(self.visible(lambda other: other == type))
        other = self.pick(self.visible(lambda other: kind(other) != "-"))
        if exact and self.chance(0.85):
            return exact[0]
        if other and kind(type) != "-" and self.chance(0.1 if exact else 0.8):
            return self.converted(*other, type)
        return types.literal(self.rng, type)

    def converted(self, text, source, target):
        """`target(text)`, for a value that is made to fit."""
        name = NAMES[target]
        if kind(source) == "c" and kind(target) in "if":
            text, source = f"{text}.{self.pick(['real', 'imag'])}", float
        if kind(target) == "i" and kind(source) == "f":
            text = f"tame({text}, {-1 if name.startswith('u') else -120})"
        elif kind(target) == "i" and source is int and target is not int:
            text = f"i64({text})"
        elif target is int and NAMES[source] in ("i64", "u64"):
            text = f"{text} >> 30"
        return f"{name}({text})"

    def small(self, limit):
        """An `int` from 0 up to the limit, which may be text."""
        if isinstance(limit, int) and self.chance(0.25):
            return str(self.rng.randrange(limit))
        with self.inside(depth=min(self.place.depth, 1)):
            return f"({self.expression(int)} % {limit})"

    def condition(self):
        """Only its truth matters, so its parts may differ in type."""
        roll, depth = self.rng.random(), self.place.depth
        with self.inside(depth=depth - 1):
            if roll < 0.25 and depth > 1:
                return f"({self.condition()} {self.pick(['and', 'or', 'and not', 'or not'])} {self.condition()})"
            if roll < 0.4:
                return self.expression(self.pick([bool, self.number_type()]))
            if roll < 0.5:
                return f"({self.small(3)} == 1)"
            first, *others = (self.expression(self.number_type("bif")) for _ in range(self.pick([2, 2, 2, 3, 4])))
            symbols = ["<", "<=", ">", ">=", "!=", "<", ">", "=="]
            return f"({first} {' '.join(f'{self.pick(symbols)} {other}' for other in others)})"

    def statements(self, most=3):
        return [self.draw(STATEMENTS) for _ in range(self.rng.randint(1, most) if self.fuel > 0 else 1)]

    def block(self, header, names=(), first=(), **changes):
        """It ends by observing some of the names that it binds, which would otherwise go unseen."""
        outer = self.place.names
        with self.inside(names, nesting=self.place.nesting + 1, **changes):
            body = [*first, *self.statements()]
            bound = [(name, type) for name, type in self.place.names.items() if outer.get(name, ...) != type]
            for name, type in self.rng.sample(bound, min(len(bound), 2 * self.place.can_see)):
                body += observations(self, name, type)
            return indented(header, *body)

    @property
    def can_nest(self):
        return self.place.nesting < 3 and self.fuel > 0

    def target(self, type):
        """What a loop or an assignment binds a value to, and the names in that."""
        if isinstance(type, Tuple) and self.chance(0.8):
            texts, names = zip(*map(self.target, type.items), strict=True)
            return types.tuple_of(texts), {name: item for some in names for name, item in some.items()}
        name = self.fresh("v")
        return name, {name: type}
