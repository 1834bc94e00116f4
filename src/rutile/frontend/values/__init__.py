"""What a Python expression evaluates to while a kernel is compiled.

Values are immutable trees. The leaves are `Constant`, `Number` and `Reference`. Every other kind lists its `parts`,
which is all that `merge.py` needs to carry it through branches and loops.
"""

from rutile.frontend.values.aggregates import Range, Record, Slice, Tuple, record, record_class
from rutile.frontend.values.arrays import Place, View
from rutile.frontend.values.choices import ABSENT, UNSET, IfSet, Union, Unusable, choices_of
from rutile.frontend.values.functions import Closure, Generator, Method
from rutile.frontend.values.leaves import (
    FALSE,
    NONE,
    TRUE,
    Constant,
    FromEnd,
    Member,
    Number,
    Reference,
    Value,
    enum_class,
    host_object,
    is_none,
    number,
)
from rutile.frontend.values.text import Formatted, FString

__all__ = [
    "ABSENT",
    "FALSE",
    "NONE",
    "TRUE",
    "UNSET",
    "Closure",
    "Constant",
    "FString",
    "Formatted",
    "FromEnd",
    "Generator",
    "IfSet",
    "Member",
    "Method",
    "Number",
    "Place",
    "Range",
    "Record",
    "Reference",
    "Slice",
    "Tuple",
    "Union",
    "Unusable",
    "Value",
    "View",
    "choices_of",
    "enum_class",
    "host_object",
    "is_none",
    "number",
    "record",
    "record_class",
]
