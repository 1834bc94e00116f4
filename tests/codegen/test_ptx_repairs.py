import re

import numpy as np
import pytest

import rutile as rt
from rutile import i16, i32, i64, thread


@rt.kernel(block=2)
def change_signs(x, out):
    i = thread.index_1d()
    out[i] = abs(x[i]), -x[i], abs(x[i]) < 0, abs(x[i]) % 99


@pytest.mark.parametrize("dtype", [i16, i32, i64])
def test_the_least_integer_keeps_its_sign(dtype):
    least, out = np.iinfo(dtype).min, np.zeros((2, 4), i64)
    change_signs[1](np.array([least, -5], dtype), out)
    assert out.tolist() == [[least, least, 1, least % 99], [5, 5, 0, 5]]


@pytest.mark.usefixtures("assembler")
@pytest.mark.parametrize("dtype", [i16, i32, i64])
def test_no_such_instruction_is_left(dtype):
    ptx = change_signs[1].compile(np.zeros(2, dtype), np.zeros((2, 4), i64)).ptx
    assert re.search(r"\.reg \.b\d+ (wide|sign);", ptx)
    assert not re.search(r"(abs\.s\d+|neg\.s16)\s+%", ptx)


@rt.kernel(block=1)
def choose(a, b, out):
    out[0] = a if i32(a) < i32(b) else b


def test_a_choice_between_parameters_keeps_its_high_half():
    out = np.zeros(1, i64)
    for a, b, chosen in [(2**40 + 1, 2**50 + 2, 2**40 + 1), (2**40 + 2, 2**50 + 1, 2**50 + 1)]:
        choose[1](a, b, out)
        assert out[0] == chosen
    ptx = choose[1].compile(1, 2, out).ptx
    assert "other_high" in ptx
    assert "selp.b64" not in ptx


@rt.kernel(block=4)
def shift(x, by, out):
    for k in range(x[thread.idx.x]):
        out[thread.idx.x] += (by << 31 & -(2**32)) * x[k] >> 31


def test_a_shift_by_31_keeps_its_sign():
    x, out = np.array([1, 2, 3, 4]), np.zeros(4, i64)
    shift[1](x, -6, out)
    assert out.tolist() == [-6, -18, -36, -60]
    ptx = shift[1].compile(x, 1, out).ptx
    assert "shf.l.clamp" in ptx
    assert not re.search(r"shl\.b64.*, 31;", ptx)
