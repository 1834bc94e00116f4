"""Holds functions of numbers against the host, in value and in type, both compiled and in the sanitizer."""

import itertools
import math
import warnings

import ml_dtypes
import numpy as np

import rutile as rt
from rutile import thread
from rutile.bits import bitcast
from rutile.language import numbers

FP8 = [ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2]
ML_DTYPES_IS_CURRENT = type(rt.bf16(1) * 0.1) is rt.bf16  # before 0.7, it promotes and rounds in other ways

WHOLE = int, np.integer, np.bool_

SKIP = object()
"""What a reference gives for a result that is not to be compared."""


@rt.kernel(block=64)
def _rows(function, classes, columns, result_classes, out):
    """Two words hold a number of any type exactly."""
    i = thread.index_1d()
    if i < len(out):
        results = flattened(function(*(classes[k](columns[k][i]) for k in rt.unroll(range(len(columns))))))
        words = out[i]
        for k in rt.unroll(range(len(result_classes))):
            result = results[k]
            assert type(result) is result_classes[k], f"result {k} has another type"
            if isinstance(result, WHOLE):
                words[k, 0] = result
            else:
                words[k, 0] = bitcast(float(result.real), int)
            if isinstance(result, (complex, np.complexfloating)):
                words[k, 1] = bitcast(float(result.imag), int)


def flattened(value):
    if not isinstance(value, tuple):
        return (value,)
    items = ()
    for item in value:
        items += flattened(item)
    return items


def edges(cls):
    """Values of the class at which functions tend to go wrong."""
    type = numbers.of_class(cls)
    if type.kind is numbers.Kind.BOOL:
        return [cls(False), cls(True)]
    if type.kind is numbers.Kind.INTEGER:
        limits = type.part.limits
        return [cls(n) for n in (0, 1, 2, 7, 12, -1, -3, -18, limits[0], limits[-1]) if n in limits]
    if type.kind is numbers.Kind.COMPLEX:
        return [cls(complex(a, b)) for a in (0.0, 0.5, -1.25, 3) for b in (0.0, -0.0, 0.75, -2)]
    info = ml_dtypes.finfo(cls)
    sizes = [0, 0.3, 0.5, 1, 2.5, 7, info.smallest_subnormal, info.max, math.inf]
    return [cls(sign * float(size)) for size in sizes for sign in (1, -1)] + [cls(math.nan)]


def every(*axes):
    """Each combination of values from the axes. A class stands for its edges."""
    return list(itertools.product(*(edges(axis) if isinstance(axis, type) else axis for axis in axes)))


def results_of(function, rows, result_classes):
    """Two words for each result of each row."""
    classes, columns = tuple(map(type, rows[0])), tuple(map(np.array, zip(*rows, strict=True)))
    out = np.zeros((len(rows), len(result_classes), 2), rt.i64)
    _rows.over(len(rows))(function, classes, columns, result_classes, out)
    return out


def assert_agrees(function, rows, *, reference=None, ulps=0, signed_zeros=True):
    """`function` may give nested tuples. The rows hold numbers, of one class in each column."""
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        expected = list(zip(*(flattened((reference or function)(*row)) for row in rows), strict=True))
    result_classes = tuple(next(type(item) for item in column if item is not SKIP) for column in expected)
    for device in "sanitizer", None:
        with rt.device(device):
            out = results_of(function, rows, result_classes)
        wrong = [
            f"result {k} of {row} is {found!r}, not {wanted!r}"
            for k, (cls, column) in enumerate(zip(result_classes, expected, strict=True))
            for row, found, wanted in zip(rows, _decoded(out[:, k], cls), column, strict=True)
            if wanted is not SKIP and not _is_close(found, wanted, ulps, signed_zeros)
        ]
        assert not wrong, f"on {device or rt.device()}:\n" + "\n".join(wrong[:20])


def _decoded(words, cls):
    return (words[:, 0].astype(cls) if issubclass(cls, WHOLE) else words.copy().view(complex)[:, 0]).tolist()


def _is_close(found, wanted, ulps, signed_zeros):
    if isinstance(found, int):
        return found == int(wanted)
    info, wanted = ml_dtypes.finfo(type(wanted)), complex(wanted)
    pairs = (found.real, wanted.real), (found.imag, wanted.imag)
    if any(math.isnan(part) for _, part in pairs):  # C leaves the sign of the other part open
        pairs = [(abs(a), abs(b)) for a, b in pairs]
    size = max((abs(part) for _, part in pairs if math.isfinite(part)), default=0)
    error = ulps * max(size * float(info.eps), float(info.smallest_subnormal))
    return all(
        (not signed_zeros or math.copysign(1, a) == math.copysign(1, b))
        if a == b
        else abs(a - b) <= error or (math.isnan(a) and math.isnan(b))
        for a, b in pairs
    )
