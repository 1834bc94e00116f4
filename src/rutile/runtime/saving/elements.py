"""The types of numbers and of arrays' elements, to and from the manifest."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rutile.language import numbers
from rutile.language.layouts import ElementType, EnumType, RecordType
from rutile.language.numbers import NumberType
from rutile.runtime.saving.messages import Data

NUMBER_TYPES = {str(scalar): type for scalar, type in numbers.OF_SCALAR.items()} | {
    "c64": numbers.C64,
    "c128": numbers.C128,
    "python_bool": numbers.PY_BOOL,
    "python_int": numbers.PY_INT,
    "python_float": numbers.PY_FLOAT,
    "python_complex": numbers.PY_COMPLEX,
}
number_name = {type: name for name, type in NUMBER_TYPES.items()}.__getitem__


def write_number(parts: Sequence[object], type: NumberType) -> str:
    """From the scalars that `Arguments` holds for it."""
    return "".join((x if isinstance(x, bytes) else np.array(x, type.part.numpy).tobytes()).hex() for x in parts)


def read_number(data: Data) -> Any:
    type = NUMBER_TYPES[data["type"]]
    (number,) = np.frombuffer(bytes.fromhex(data["value"]), type.python_class)
    return number.item() if type.weak else number


def write_element(element: ElementType) -> Data:
    """An enum is saved as the integer that it is stored in."""
    if not isinstance(element, RecordType):
        return {"is": "number", "type": number_name(element.storage if isinstance(element, EnumType) else element)}
    names = [None] * len(element.members) if element.python_class is tuple else element.names
    fields = [
        {"name": name, "offset": offset, "element": write_element(member)}
        for name, offset, member in zip(names, element.offsets, element.members, strict=True)
    ]
    name = None if element.is_anonymous else element.python_class.__name__
    return {"is": "record", "class": name, "size": element.size, "fields": fields}


def is_alike(given: Data, saved: Data) -> bool:
    """Whether two elements have one layout. A dtype need name no class, and the items of a tuple go by position."""
    if not given["is"] == saved["is"] == "record":
        return given == saved
    if given["size"] != saved["size"] or len(given["fields"]) != len(saved["fields"]):
        return False
    return (not saved["class"] or given["class"] in (None, saved["class"])) and all(
        a["offset"] == b["offset"] and b["name"] in (None, a["name"]) and is_alike(a["element"], b["element"])
        for a, b in zip(given["fields"], saved["fields"], strict=True)
    )


def dtype_of(element: Data) -> np.dtype[Any]:
    if element["is"] == "number":
        return np.dtype(NUMBER_TYPES[element["type"]].python_class)
    fields = element["fields"]
    layout: Any = {
        "names": [field["name"] or f"f{at}" for at, field in enumerate(fields)],
        "formats": [dtype_of(field["element"]) for field in fields],
        "offsets": [field["offset"] for field in fields],
        "itemsize": element["size"],
    }
    made: np.dtype[Any] = np.dtype(layout)
    return made


def show_element(element: Data) -> str:
    if element["is"] == "number":
        return str(NUMBER_TYPES[element["type"]])
    fields = (
        f"{f['name'] or at}: {show_element(f['element'])} at {f['offset']}" for at, f in enumerate(element["fields"])
    )
    return f"{element['class'] or ''}({', '.join(fields)}; {element['size']} bytes)"
