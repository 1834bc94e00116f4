"""The manifest of version 1, in the notation of `shapes.py`. docs/saving.md says what it means.

It is written out, and takes no name from the compiler, so that no change there can change it. Saving checks against it
too, so nothing new can slip into a file of this version.
"""

import re

from rutile.runtime.saving.shapes import Either, Tagged


def _words(text: str) -> set[str]:
    return set(text.split())


def _optional(shape: object) -> Either:
    return Either(None, shape)


_COUNT = range(2**63)
_BLOB = (_COUNT, _COUNT)
_HEX = re.compile(r"([0-9a-f]{2})+")
_BLOCK = (range(1, 1025), range(1, 1025), range(1, 65))
_RANK = range(65)
_MERGED = [(_COUNT, _COUNT)]
_TICKETS = [(_COUNT, bool, bool)]
_ROW = {"status": str, "detail": str}

_SCALAR = _words("bool i8 i16 i32 i64 u8 u16 u32 u64 f8e4m3 f8e5m2 f16 bf16 f32 f64")
_NUMBER = _SCALAR | _words("c64 c128 python_bool python_int python_float python_complex")

# Messages

_PLACE = [{"file": str, "line": _COUNT, "columns": (_COUNT, _COUNT), "function": str, "text": str}]
_CONVERSION = {"", "s", "r", "a", "e"}
_SPEC = re.compile(r"(?!.*\d{7}).*", re.DOTALL)  # a width of millions would only exhaust memory
_PIECE: Tagged = Tagged(
    text={"text": str},
    number={"part": _SCALAR, "complex": bool, "python": bool, "conversion": _CONVERSION, "spec": _SPEC},
    nested={"pieces": [lambda: _PIECE], "conversion": _CONVERSION, "spec": _SPEC},
    choice={"options": [[lambda: _PIECE]]},
)
_TEMPLATE = re.compile(r"(?:[^{}]|\{\{|\}\}|\{[0-7]?\})*+")  # no attributes, items or specs
_FAULT = {
    "class": str,
    "bases": [str],
    "message": Either(_TEMPLATE, [_PIECE]),
    "help": _optional(str),
    "place": _PLACE,
    "values": [_SCALAR],
}
_PRINT = {"pieces": [_PIECE], "values": [_SCALAR]}

# Parameters

_ELEMENT: Tagged = Tagged(
    number={"type": _NUMBER},
    record={
        "class": _optional(str),
        "size": _COUNT,
        "fields": [{"name": _optional(str), "offset": _COUNT, "element": lambda: _ELEMENT}],
    },
)
_HELD = {"type": _NUMBER, "value": _HEX, "fixed": bool}
_CONVERTS = Either(bool, [_NUMBER])
_ARGUMENT: Tagged = Tagged(
    array={"element": _ELEMENT, "rank": _RANK, "access": _words("read write distinct ascending")},
    number={"type": _NUMBER, "converts": _CONVERTS, "value": _HEX, "fixed": bool, "passed": bool},
    record={"class": _optional(str), "fields": [{"name": _optional(str), "argument": lambda: _ARGUMENT}]},
    none={},
    text={"text": str},
    object={"shown": str, "digest": _optional(_HEX), "opened": bool, "numbers": [_HELD], "arrays": _COUNT},
)
_PARAMETER = {
    "name": str,
    "kind": _words("positional either variadic keyword"),
    "default": _optional(_words("saved other")),
    "argument": _ARGUMENT,
}
_EMBEDDED = {"name": str, "element": _ELEMENT, "shape": [_COUNT], "contents": _BLOB}

# Conditions on a launch's numbers

_OPERATORS = _words("product div mod power and or xor choice nonnegative zero nonzero all any entry unknown")
_TERM = {"operands": [_COUNT], "range": (int, int)}
_TERMS = [
    Tagged(
        given={"position": _COUNT, **_TERM},
        sum={"offset": int, "factors": [int], **_TERM},
        wrap={"type": _SCALAR, **_TERM},
        lookup={"entries": [int], **_TERM},
        **dict.fromkeys(_OPERATORS, _TERM),
    )
]
_PROOF = {
    "merged": _MERGED,
    "tickets": _TICKETS,
    "reads": [_COUNT],
    "ranges": [(_COUNT, int, int)],
    "slack_terms": _TERMS,
    "slacks": [_COUNT],
    "fit_terms": _TERMS,
    "fits": [(_COUNT, int, int)],
    "limits_entries": bool,
    "in_words": [str],
    "ledger": {"ownership": _ROW, "races": _ROW, "barriers": _ROW},
}

_POLYNOMIAL = [(int, [_COUNT])]
_TEST = {"registers": [Either(_COUNT, (_words("floordiv min max"), _POLYNOMIAL, _POLYNOMIAL))], "slacks": [_POLYNOMIAL]}
_ALIGNMENT = range(1, 17)
_LAYOUT = {"dense": bool, "alignment": _ALIGNMENT, "compact": bool, "row": _COUNT, "flat_alignment": _ALIGNMENT}

_LITERAL = Either(bool, int, re.compile(r"-?(0x[01]\.[0-9a-f]+p[-+]\d{1,4}|inf|nan)"))
_FUNCTIONS = _words(
    "neg fabs copysign floor ceil trunc rint round fmin fmax fmod remainder fma nextafter ldexp logb sqrt cbrt hypot "
    "pow exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh erf "
    "erfc tgamma lgamma"
)
_SETS = {"operands": [_COUNT], "result": _COUNT, "type": _SCALAR}
_FORMULA = [
    Tagged(
        input={"position": _COUNT, **_SETS},
        constant={"value": _LITERAL, **_SETS},
        table={"entries": [_LITERAL], **_SETS},
        binary={"operator": _words("add sub mul div floordiv mod shl shr and or xor"), **_SETS},
        compare={"operator": _words("eq ne lt le gt ge within"), **_SETS},
        math={"operator": _FUNCTIONS, **_SETS},
        bitcast={"source": _SCALAR, **_SETS},
        **dict.fromkeys(("copy", "convert", "select", "advance", "in_range"), _SETS),
        jump={"operands": [_COUNT], "to": _COUNT},
        give={"operands": [_COUNT]},
        skip={"operands": [_COUNT]},
    )
]
_SHARED = {"name": str, "place": _PLACE, "item_size": _COUNT, "shape": [_optional(_COUNT)], "formulas": [_FORMULA]}

_TENSOR_MAP = {
    "array": _COUNT,
    "axes": [range(5)],
    "box": (range(1, 257), range(1, 257)),
    "swizzle": Either(*(range(size, size + 1) for size in (16, 32, 64, 128))),
    "item_size": Either(*(range(size, size + 1) for size in (1, 2, 4, 8))),
    "place": _PLACE,
}

# Code

_RESOURCES = {"registers": _COUNT, "shared_bytes": _COUNT, "local_bytes": _COUNT, "spill_bytes": _COUNT}
_REPORTS = {"faults": [_COUNT], "prints": [_COUNT]}
_CODE = Tagged(
    gpu={
        "symbol": re.compile(r"\w+", re.ASCII),
        "ptx": _BLOB,
        "cubin": _optional({"image": _BLOB, "cuda": _COUNT, **_RESOURCES}),
        "placed_bytes": _optional(_COUNT),
        "tensor_maps": [_TENSOR_MAP],
        **_REPORTS,
    },
    cpu={"system": str, "bitcode": _BLOB, "level": range(4), **_REPORTS},
)
_VARIANT = {
    "merged": _MERGED,
    "tickets": _TICKETS,
    "gated": bool,
    "layouts": [_LAYOUT],
    "test": _TEST,
    "bounds": _ROW,
    "block": _BLOCK,
    "merged_blocks": range(1, 2**31),
    "prints": bool,
    "cooperative": bool,
    "code": _CODE,
}
_KERNEL = {
    "name": str,
    "doc": _optional(str),
    "place": _PLACE,
    "block": _BLOCK,
    "cluster": (range(1, 9),) * 3,
    "arch": re.compile(r"sm_\d+a?"),
    "options": {"arch": bool, "min_blocks": _optional(_COUNT), "fast_math": bool, "fma": bool},
    "tiled": bool,
    "contiguous": bool,
    "parameters": [_PARAMETER],
    "embedded": [_EMBEDDED],
    "arrays": [{"name": str, "rank": _RANK, "written": bool}],
    "scalars": [{"name": str, "type": _SCALAR}],
    "grid_axes": [range(3)],
    "shared": [_SHARED],
    "tensor_maps": [_TENSOR_MAP],
    "faults": [_FAULT],
    "prints": [_PRINT],
    "proofs": [_PROOF],
    "variants": [_VARIANT],
}
_VALIDATOR = {"checks": _words("limit ascending distinct"), "types": [_SCALAR], "kernel": _KERNEL}

MANIFEST = {"release": str, "kernel": _KERNEL, "validators": [_VALIDATOR]}
