"""A kernel's parameters as the arguments of a PyTorch schema."""

import inspect
import json
import typing
from collections.abc import Sequence
from types import NoneType, UnionType
from typing import Annotated, Any, NamedTuple, TypeVar

import numpy as np
import torch

from rutile.diagnostics.errors import LaunchError
from rutile.language import numbers, records
from rutile.language.annotations import Array, MutArray, unaliased
from rutile.language.numbers import Kind
from rutile.runtime.kernel import Kernel

NO_DEFAULT = inspect.Parameter.empty

_LISTS = {"bool": "bool[]", "SymInt": "SymInt[]", "Scalar": "Scalar[]"}


class Argument(NamedTuple):
    name: str
    type: str  # as a schema spells it, less the marks for what follows
    is_mutable: bool
    is_optional: bool
    is_keyword_only: bool
    default: Any
    written_default: str | None  # "None" also stands for a default that a schema cannot spell

    @property
    def is_tensor(self) -> bool:
        return self.type == "Tensor"

    @property
    def is_list(self) -> bool:
        return self.type.endswith("[]")

    @property
    def has_stand_in(self) -> bool:
        return self.written_default == "None" and self.default is not None

    def spelled(self, alias: int) -> str:
        marks = f"(a{alias}!)" * self.is_mutable + "?" * (self.is_optional or self.has_stand_in)
        return f"{self.type}{marks} {self.name}" + (f"={self.written_default}" if self.written_default else "")


def arguments_of(kernel: Kernel) -> list[Argument]:
    return [_argument(kernel.__name__, parameter) for parameter in kernel._signature().parameters.values()]


def schema_of(inputs: Sequence[Argument], output_count: int) -> str:
    """What follows the op's name."""
    words = [argument.spelled(at) for at, argument in enumerate(inputs)]
    if keywords := sum(argument.is_keyword_only for argument in inputs):
        words.insert(-keywords, "*")
    returned = "Tensor" if output_count == 1 else f"({', '.join(['Tensor'] * output_count)})"
    return f"({', '.join(words)}) -> {returned}"


def parsed(schema: str) -> Any:
    """None if PyTorch refuses it."""
    try:
        return torch._C.parse_schema(schema)
    except (RuntimeError, IndexError, ValueError):
        return None


def _argument(kernel: str, parameter: inspect.Parameter) -> Argument:
    name, default = parameter.name, _plain(parameter.default)

    def refusal(reason: str) -> LaunchError:
        return LaunchError(f"`{kernel}` cannot be a PyTorch op, as its parameter `{name}` {reason}")

    if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
        raise refusal("is starred: name each parameter")
    if parameter.annotation in (parameter.empty, Any):
        raise refusal("has no annotation. A schema needs its type: write `Array`, `MutArray`, `int`, `float` or so")
    if not parsed(f"op(int {name}) -> ()"):
        raise refusal("has a name that a schema cannot hold: rename it")
    members = _members(parameter.annotation)
    others, is_optional = [member for member in members if member is not NoneType], NoneType in members
    type = _type_of(others) if others else "Tensor"  # a loaded kernel may take only `None`
    if type is None:
        raise refusal(
            f"is a `{inspect.formatannotation(parameter.annotation)}`. An op takes arrays of numbers, numbers, "
            "tuples of numbers and strings, each of which may be optional: call the kernel's function from a kernel "
            "that takes those"
        )
    is_mutable = any(_is_array(member, MutArray) for member in members)
    argument = Argument(name, type, is_mutable, is_optional, parameter.kind is parameter.KEYWORD_ONLY, default, None)
    if default is NO_DEFAULT:
        return argument
    if default is None and not is_optional:
        raise refusal("defaults to `None`, which its annotation does not allow: add `| None`")
    literal = _literal(argument)
    if literal is None and (argument.is_tensor or is_optional):
        raise refusal("has a default that a schema cannot hold: make it `None`")
    return argument._replace(written_default=literal or "None")


def _plain(value: Any) -> Any:
    """The dispatcher takes only Python's own numbers."""
    if isinstance(value, tuple):
        return tuple(map(_plain, value))
    return value.item() if isinstance(value, np.generic) else value


def _members(annotation: Any) -> list[Any]:
    """The types that it allows, whether `Const` or not."""
    annotation = unaliased(annotation)
    origin, inner = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Annotated:
        return _members(inner[0])
    if origin in (typing.Union, UnionType):
        return [member for each in inner for member in _members(each)]
    return [NoneType if annotation is None else annotation]


def _is_array(member: Any, kind: type = Array) -> bool:
    origin = typing.get_origin(member) or member
    return isinstance(origin, type) and issubclass(origin, kind)


def _type_of(members: Sequence[Any]) -> str | None:
    types = {_type_of_one(member) for member in members}
    if len(types) == 1:
        return types.pop()
    return "Scalar" if types and types <= _LISTS.keys() else None


def _type_of_one(member: Any) -> str | None:
    """A schema's `float` would take a tensor for its value, and so lose its gradient. `Scalar` takes none."""
    inner = [each for each in typing.get_args(member) if each is not ...]
    if _is_array(member):
        elements = [typing.get_origin(each) or each for each in map(unaliased, inner)]
        return None if any(map(records.is_record_class, elements)) else "Tensor"
    if typing.get_origin(member) is tuple:
        return _LISTS.get(_type_of([each for item in inner for each in _members(item)]) or "")
    if member is str:
        return "str"
    if number := numbers.of_class(member):
        is_index = number.kind is Kind.INTEGER and member is not np.uint64
        return "SymInt" if is_index else "bool" if number.kind < Kind.INTEGER else "Scalar"
    return "Scalar" if isinstance(member, TypeVar) else None


def _literal(argument: Argument) -> str | None:
    """The default in a schema's syntax, if PyTorch reads the same value back."""
    value = list(argument.default) if isinstance(argument.default, tuple) else argument.default
    text = json.dumps(value) if isinstance(value, str) else repr(value)
    if type(value) not in (NoneType, bool, int, float, complex, str, list):
        return None
    items = value if isinstance(value, list) else [value]
    if not argument.is_optional and any(isinstance(item, float | complex) and item == 0 for item in items):
        return None  # the dispatcher would take -0.0 for this default, and leave it out
    schema = parsed(f"op({argument.type}{'?' * argument.is_optional} it={text}) -> ()")
    return text if schema and repr(schema.arguments[0].default_value) == repr(value) else None
