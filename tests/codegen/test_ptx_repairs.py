import re

import numpy as np
import pytest

import rutile as rt
from rutile import i16, i32, i64, thread
from rutile.codegen import ptx_repairs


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


def test_part_of_a_floats_own_register_is_stored_from_a_copy():
    made = ["sqrt.rn.f64 %rd1, %rd0;", "\tadd.rn.f32 \t%r1, %r0, %r0;", "\tadd.s64 \t%rd2, %rd0, 1;"]
    stores = [("b32", "%rd1"), ("b16", "%r1"), ("b8", "%r1"), ("b64", "%rd1"), ("b32", "%r1"), ("b32", "%rd2")]
    ptx = "\n".join([*made, *(f"\tst.global.{type} \t[%rd9+4], {register};" for type, register in stores)])
    lines = ptx_repairs.repaired(ptx).split("\n")[len(made) :]
    assert lines[0] == "\t{ .reg .b64 whole; mov.b64 whole, %rd1; st.global.b32 \t[%rd9+4], whole; }"
    assert ["whole" in line for line in lines] == [True] * 3 + [False] * 3
