"""The types that the generator gives to expressions. A number's is its class, and `None` is its own."""

import math
from dataclasses import dataclass, field

import ml_dtypes
import numpy as np

import rutile as rt

SHORT_NAMES = "i8 i16 i32 i64 u8 u16 u32 u64 f16 bf16 f32 f64 c64 c128".split()  # noqa: SIM905
NAMES = {getattr(rt, name): name for name in SHORT_NAMES} | {np.bool_: "np.bool_"}
if type(rt.bf16(1) * 0.1) is not rt.bf16:  # before 0.7, ml_dtypes promotes in other ways
    del NAMES[rt.bf16]
STRONG = tuple(NAMES)
WEAK = (bool, int, float, complex)
NAMES |= {cls: cls.__name__ for cls in WEAK}


@dataclass(frozen=True)
class Tuple:
    items: tuple


@dataclass(frozen=True)
class Union:
    options: tuple


@dataclass(frozen=True)
class View:
    """It is never empty."""

    element: object
    rank: int
    is_mutable: bool


@dataclass(frozen=True)
class Enum:
    name: str
    base: str
    members: tuple[str, ...]
    values: tuple[int, ...]


@dataclass(eq=False)
class Function:
    parameters: dict  # of types by name
    result: object
    required: int  # the parameters after so many have defaults
    rest: object = None  # the type of each of `*rest`
    is_generator: bool = False
    cost: int = 0  # about how many expressions a call inlines


@dataclass(eq=False)
class Record:
    name: str
    fields: dict
    is_named_tuple: bool
    is_ordered: bool
    methods: dict = field(default_factory=dict)  # of `Function`s, by the text of a use: `{self}.m({0})`, `{self} + {0}`


def kind(type):
    """`b`, `i`, `f` or `c` for a number, and `-` for anything else."""
    if type not in NAMES:
        return "-"
    return "f" if type is rt.bf16 else np.dtype(type).kind.replace("u", "i")


def name_of(type):
    """As an annotation."""
    match type:
        case Tuple(items):
            return f"tuple[{', '.join(map(name_of, items))}]"
        case Union(options):
            return " | ".join(map(name_of, options))
        case Enum(name=name) | Record(name=name):
            return name
    return NAMES.get(type, "None")


def is_storable(type):
    """Whether an array gives it back unchanged."""
    if isinstance(type, Record):
        return all(map(is_storable, type.fields.values()))
    return type in STRONG or isinstance(type, Enum)


def tuple_of(texts):
    return f"({', '.join(texts)}{',' * (len(texts) == 1)})"


def sample(rng, type):
    """A small, an extreme or an arbitrary value. A record's is a tuple, and a member's its value."""
    if isinstance(type, Record):
        return tuple(sample(rng, member) for member in type.fields.values())
    if isinstance(type, Enum):
        return rng.choice(type.values)
    if kind(type) == "b":
        return rng.random() < 0.5
    if kind(type) == "c":
        return complex(rng.randint(-8, 8) / 4, rng.uniform(-9, 9))
    if kind(type) == "i":
        low, high = (-(2**33), 2**33) if type is int else (np.iinfo(type).min, np.iinfo(type).max)
        small = [rng.randint(max(low, -4), 9) for _ in range(3)]
        return rng.choice([*small, rng.choice([low, low + 1, high, high // 2 + 1]), rng.randint(low, high)])
    info = ml_dtypes.finfo(type)
    edge = rng.choice([0.0, -0.0, math.inf, -math.inf, math.nan, float(info.max), float(info.smallest_subnormal)])
    return rng.choice([edge, float(rng.randint(-3, 6)), rng.randint(-20, 20) / 4, *[rng.uniform(-99, 99)] * 3])


def literal(rng, type):
    match type:
        case None:
            return "None"
        case Tuple(items):
            return tuple_of([literal(rng, item) for item in items])
        case Union(options):
            return literal(rng, rng.choice(options))
        case Enum():
            return f"{type.name}.{rng.choice(type.members)}"
        case Record():
            return f"{type.name}({', '.join(literal(rng, member) for member in type.fields.values())})"
    value = sample(rng, type)
    text = repr(value if kind(type) != "f" or abs(value) < 1e-9 else round(value, 3))
    text = text.replace("inf", "math.inf").replace("nan", "math.nan")
    return f"({text})" if type in WEAK else f"{NAMES[type]}({text})"
