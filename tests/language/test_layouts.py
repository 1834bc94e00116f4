import ctypes
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np
import pytest

import rutile as rt
from rutile import Array, c64, f16, f64, u8
from tests.frontend.shapes import Body, Word

T = TypeVar("T")


class Inner(NamedTuple):
    wide: f64
    flag: bool


@dataclass
class Boxed(Generic[T]):
    first: u8
    pair: tuple[T, T]
    inner: Inner
    phase: c64
    count: int


def test_the_layout_is_cs():
    class CInner(ctypes.Structure):
        _fields_ = (("wide", ctypes.c_double), ("flag", ctypes.c_bool))

    class CBoxed(ctypes.Structure):
        _fields_ = (
            ("first", ctypes.c_uint8),
            ("pair", ctypes.c_uint16 * 2),
            ("inner", CInner),
            ("phase", ctypes.c_float * 2),
            ("count", ctypes.c_int64),
        )

    dtype = rt.dtype(Boxed[f16])
    assert [dtype.fields[name][1] for name in dtype.names] == [getattr(CBoxed, name).offset for name in dtype.names]
    assert (dtype.itemsize, dtype["pair"]) == (ctypes.sizeof(CBoxed), np.dtype((f16, 2)))


def test_enums_are_stored_as_their_values():
    assert rt.dtype(Body)["color"] == np.int32


@dataclass
class Chain:
    rest: "Chain"


@dataclass
class Empty:
    pass


@dataclass
class Holder:
    items: Array[f64]


@pytest.mark.parametrize(
    ("cls", "words"),
    [
        (Boxed, "`T`, in `Boxed.pair`"),
        (Chain, "`Chain`, in `Chain.rest`"),
        (Holder, "in `Holder.items`"),
        (Empty, "has 0"),
        (Word, "not all 64-bit integers"),
        (str, "cannot hold `str`"),
    ],
)
def test_what_no_array_can_hold(cls, words):
    with pytest.raises(TypeError, match=words):
        rt.dtype(cls)
