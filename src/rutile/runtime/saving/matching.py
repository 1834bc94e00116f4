"""A loaded kernel's parameters, which take only what the kernel was compiled for.

`...` stands for a constant as it was saved, since a process with no source may have no way to name it.
"""

import functools
import inspect
import typing
from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

from rutile.diagnostics.errors import LaunchError
from rutile.frontend.fingerprints import fingerprint
from rutile.frontend.signature import RecordSpec, Spec, captured_numbers
from rutile.language import numbers, records
from rutile.language.annotations import Array, Ascending, Const, Distinct, MutArray
from rutile.language.layouts import ElementType
from rutile.runtime import captures, interop
from rutile.runtime.arguments import Arguments, wrong
from rutile.runtime.converters import Converter, fitted
from rutile.runtime.parameters import Parameters, Place
from rutile.runtime.saving.digests import Digest
from rutile.runtime.saving.elements import NUMBER_TYPES, is_alike, read_number, show_element, write_element
from rutile.runtime.saving.messages import Data
from rutile.runtime.saving.passing import KINDS
from rutile.runtime.stand_ins import stand_in

_DECLARED: dict[str, Any] = {"read": Array, "write": MutArray, "distinct": Distinct, "ascending": Ascending}
_AS_SAVED = "as when the kernel was saved"


class _OtherDefault:
    def __repr__(self) -> str:
        return "<not saved>"


class SavedParameters(Parameters):
    has_source = False

    def __init__(self, kernel: Data, packed: bytes) -> None:
        """`packed` is the file that the kernel came from."""
        saved = kernel["parameters"]
        declared = sorted(map(_parameter, saved), key=lambda parameter: parameter.kind)
        super().__init__(stand_in(kernel["name"], kernel["doc"], inspect.Signature(declared)))
        names = [parameter.name for parameter in declared]
        self._order = [names.index(parameter["name"]) for parameter in saved]  # a tuned one has moved to the end
        self._converters = [
            (parameter["name"], _with_default(_converter(parameter["argument"]))) for parameter in saved
        ]
        self.packed = packed

    def signature(self) -> inspect.Signature:
        """An array whose default was not saved shows as optional, so that a PyTorch schema can spell it."""

        def shown(each: inspect.Parameter) -> inspect.Parameter:
            is_array = (typing.get_origin(each.annotation) or each.annotation) in _DECLARED.values()
            if is_array and isinstance(each.default, _OtherDefault):
                return each.replace(annotation=each.annotation | None, default=None)
            return each

        whole = super().signature()
        return whole.replace(parameters=[*map(shown, whole.parameters.values())])

    def _find_places(self, count: int, keywords: Mapping[str, object]) -> list[Place]:
        places = super()._find_places(count, keywords)
        return [places[at] for at in self._order]


def _parameter(saved: Data) -> inspect.Parameter:
    argument, default = saved["argument"], cast(object, inspect.Parameter.empty)
    if saved["default"]:
        default = _saved_value(argument) if saved["default"] == "saved" else _OtherDefault()
    hint = Any if saved["kind"] == "variadic" else _annotation(argument)
    annotation = inspect.Parameter.empty if hint is Any else hint
    return inspect.Parameter(saved["name"], KINDS[saved["kind"]], default=default, annotation=annotation)


def _saved_value(argument: Data) -> object:
    if argument["is"] == "record":
        return tuple(_saved_value(field["argument"]) for field in argument["fields"])
    return (
        read_number(argument)
        if argument["is"] == "number"
        else ...
        if argument["is"] == "object"
        else argument.get("text")
    )


def _annotation(argument: Data) -> Any:
    """For people and other frameworks to read. The converters do not."""
    match argument:
        case {"is": "array", "element": {"type": name}}:
            return _DECLARED[argument["access"]][NUMBER_TYPES[name].python_class]
        case {"is": "array"}:
            return _DECLARED[argument["access"]]
        case {"is": "number", "type": name}:
            cls = NUMBER_TYPES[name].python_class
            return cast(Any, Const)[cls] if argument["fixed"] else cls
        case {"is": "record", "class": None, "fields": fields}:
            return cast(Any, tuple)[tuple(_annotation(field["argument"]) for field in fields)]
    return {"text": str, "none": None}.get(argument["is"], object)


def _with_default(convert: Converter) -> Converter:
    def checked(name: str, value: object, arguments: Arguments) -> Spec:
        if type(value) is _OtherDefault:
            raise LaunchError(f"`{name}` must be passed, as the kernel was not saved with its default")
        return convert(name, value, arguments)

    return checked


def _converter(argument: Data) -> Converter:
    makers: dict[str, Callable[[Data], Converter]] = {
        "array": _array,
        "number": _number,
        "record": _record,
        "object": _object,
    }
    return makers.get(argument["is"], _none_or_text)(argument)


def _array(saved: Data) -> Converter:
    element, rank, declared = saved["element"], saved["rank"], _DECLARED[saved["access"]]
    wanted = NUMBER_TYPES.get(element.get("type"))

    @functools.lru_cache(maxsize=16)
    def fits(given: ElementType) -> bool:
        return is_alike(write_element(given), element)

    def convert(name: str, value: object, arguments: Arguments) -> Spec:
        spec = arguments.add_array(name, value, declared, wanted)
        if not fits(spec.dtype):
            given = show_element(write_element(spec.dtype))
            raise LaunchError(
                f"`{name}` must be an array of {show_element(element)}, {_AS_SAVED}, but it holds {given}"
            )
        if spec.rank != rank:
            raise LaunchError(f"`{name}` must be {rank}-D, {_AS_SAVED}, but it is {spec.rank}-D")
        return spec

    return convert


def _number(saved: Data) -> Converter:
    """Only an annotation converts. Without one, a number of another type would have been compiled otherwise."""
    number_type, original = NUMBER_TYPES[saved["type"]], read_number(saved)
    converts = saved["converts"]
    takes = {number_type, *(NUMBER_TYPES[name] for name in (() if isinstance(converts, bool) else converts))}

    def convert(name: str, value: object, arguments: Arguments) -> Spec:
        if value is ... and saved["fixed"]:
            number = original
        elif converts is not True and numbers.of_class(type(value)) not in takes:
            raise wrong(name, f"of type `{number_type}`, {_AS_SAVED}", value)
        elif (number := fitted(value, number_type)) is None:
            raise wrong(name, f"a number that fits `{number_type}`", value)
        if not saved["fixed"]:
            return arguments.add_number(number, number_type)
        if fingerprint(number_type.python_class(number)) != fingerprint(original):
            raise wrong(name, f"{original}, {_AS_SAVED}", value)
        return _stood_for(value, [saved] * saved["passed"], arguments)

    return convert


def _stood_for(value: object, held: Sequence[Data], arguments: Arguments) -> Spec:
    """A constant, with the numbers that the code takes for it all the same."""
    first = len(arguments.scalars)
    for number in held:
        arguments.add_number(read_number(number), NUMBER_TYPES[number["type"]])
    return captures.StandInSpec(fingerprint(value), value, tuple(arguments.scalars[first:]))


def _record(saved: Data) -> Converter:
    """A record is told by the names of its class and its fields. A plain tuple will do in its place."""
    names = tuple(field["name"] for field in saved["fields"])
    fields = [
        (f".{f['name']}" if f["name"] else f"[{at}]", _converter(f["argument"])) for at, f in enumerate(saved["fields"])
    ]
    expected = f"a `{saved['class']}({', '.join(names)})` or " if saved["class"] else ""

    def convert(name: str, value: Any, arguments: Arguments) -> Spec:
        cls: Any = type(value)
        if records.is_record(value) and (cls.__name__, records.field_names(cls)) == (saved["class"], names):
            if problem := records.hidden_state(value):
                raise LaunchError(f"`{name}.{problem[0]}` {problem[1]}")
        elif not (cls is tuple or (isinstance(value, tuple) and not saved["class"])) or len(value) != len(fields):
            raise wrong(name, f"{expected}a tuple of {len(fields)}, {_AS_SAVED}", value)
        items = zip(fields, records.fields_of(value), strict=True)
        return RecordSpec(cls, tuple([each(name + suffix, item, arguments) for (suffix, each), item in items]))

    return convert


def _none_or_text(saved: Data) -> Converter:
    original = saved.get("text")

    def convert(name: str, value: object, arguments: Arguments) -> Spec:
        if value is not ... and (type(value) is not type(original) or value != original):
            raise wrong(name, f"{original!r}, {_AS_SAVED}", value)
        return captures.constant(value)

    return convert


def _object(saved: Data) -> Converter:
    pins = {at: fingerprint(read_number(number)) for at, number in enumerate(saved["numbers"]) if number["fixed"]}

    def convert(name: str, value: object, arguments: Arguments) -> Spec:
        if value is ... and not saved["arrays"]:
            return _stood_for(value, saved["numbers"], arguments)
        is_opened = saved["opened"] and not interop.is_array(value)
        spec = captures.spec_of(name, value, arguments) if is_opened else captures.constant(value)
        digest, held = Digest(spec), [*captured_numbers([spec])]
        if not digest.text or digest.text != saved["digest"] or any(fingerprint(held[at]) != pins[at] for at in pins):
            advice = "" if saved["arrays"] else ": pass `...` to use the saved one"
            raise LaunchError(
                f"`{name}` was saved as `{saved['shown']}`, and this cannot be shown to be the same{advice}"
            )
        arguments.is_typed_by_value |= digest.can_change  # a shortcut would not see a change in what it reads
        return spec

    return convert
