import numpy as np
import pytest

import rutile as rt
from rutile import Array, MutArray, atomic, bf16, f16, f32, f64, i8, i32, thread, u8, u16, u64, warp
from tests.oracle import FP8, ML_DTYPES_IS_CURRENT, assert_agrees, every
from tests.support import DTYPES, name_of, on_device

each_format = pytest.mark.parametrize("fp8", FP8, ids=name_of)
needs_current = pytest.mark.skipif(not ML_DTYPES_IS_CURRENT, reason="needs ml_dtypes 0.7")


@rt.kernel
def copy(x, out):
    i = thread.index_1d()
    if i < len(x):
        out[i] = x[i]


def all_values(fp8):
    return np.arange(256, dtype=u8).view(fp8)


def around_ties(values, source):
    """Each value, each midpoint between two, and their neighbours in a wider type."""
    finite = np.unique(values.astype(f64)[np.isfinite(values)])
    finite = np.r_[finite, 2 * finite[-1] - finite[-2]]
    points = np.r_[finite, (finite[1:] + finite[:-1]) / 2, 1e30, np.inf, np.nan].astype(source)
    points = np.r_[points, np.nextafter(points, source(np.inf)), np.nextafter(points, source(0))]
    return np.r_[points, -points]


def test_the_names():
    assert [rt.f8e4m3, rt.f8e5m2] == FP8


@each_format
@pytest.mark.parametrize("arch", ["sm_80", None])
def test_conversions_with_f32_are_bit_exact(fp8, arch):
    launch = (copy.options(arch=arch) if arch else copy).over(2**16)
    with np.errstate(all="ignore"):
        x = np.r_[
            around_ties(all_values(fp8), f32), np.random.default_rng(0).integers(0, 2**32, 60_000, "u4").view(f32)
        ]
        narrowed, widened = np.zeros(len(x), fp8), np.zeros(256, f32)
        launch(x, narrowed)
        launch(all_values(fp8), widened)
        np.testing.assert_array_equal(narrowed.view(u8), x.astype(fp8).view(u8))
    np.testing.assert_array_equal(widened, all_values(fp8).astype(f32))
    assert np.signbit(widened).tolist() == [False] * 128 + [True] * 128


@needs_current
@pytest.mark.parametrize("narrow", [*FP8, bf16], ids=name_of)
def test_an_f64_rounds_once_but_a_float_operand_twice(narrow):
    values = np.arange(2**16, dtype=u16).view(bf16) if narrow is bf16 else all_values(narrow)
    with np.errstate(all="ignore"):
        x = around_ties(values, f64)
        expected = x.astype(narrow)
    np.testing.assert_array_equal(on_device(narrow, x, like=expected).astype(f32), expected.astype(f32))
    constants = tuple(x[:: len(x) // 20].tolist())

    def apply(x):
        return narrow(x), narrow(0) + x, narrow(x) == x, tuple(narrow(constant) for constant in constants)

    assert_agrees(apply, every(x[:: len(x) // 100].tolist()))


@needs_current
def test_an_integer_rounds_to_bf16_once():
    def apply(n):
        return bf16(n), bf16(-n), bf16(u64(n) << 1), bf16(i32(n >> 32)), bf16(2**60 + 2**52 + 1)

    assert_agrees(apply, every([2**62 + 2**54 + extra for extra in (-1, 0, 1, 2**32)] + [0, 257, 2**52 + 2**44 + 1]))


@needs_current
@each_format
def test_conversions_and_arithmetic_with_every_type(fp8):
    others = tuple(cls for cls in (*DTYPES, *FP8, bool, int, float) if cls not in (rt.c64, rt.c128))

    def apply(x, n):
        numbers = tuple(cls(n) for cls in others)
        return tuple((fp8(y), type(y)(abs(x)), x + y, x < y) for y in numbers), x * 1j, rt.c128(x)

    assert_agrees(apply, every([fp8(0.3), fp8(-7), fp8(96)], [0, 1, 19, 127]))


@needs_current
@each_format
def test_operators(fp8):
    assert_agrees(lambda a, b: (a - b, a * b, a / b, a // b, a % b, -a, abs(a), a == b, bool(a)), every(fp8, fp8))


@each_format
def test_floats_saturate_in_integers(fp8):
    rows = every(map(fp8, [-448, 448, np.nan]))
    assert_agrees(
        lambda x: (i8(x), u8(x)),
        rows,
        reference=lambda x: (i8(0), u8(0)) if x != x else (i8(127), u8(255)) if x > 0 else (i8(-128), u8(0)),
    )


def test_a_variable_that_may_be_infinite_is_not_an_e4m3():
    assert on_device(lambda x: max(-np.inf, x) if x > 2 else -np.inf, np.ones(1, FP8[0]), like=f32([0]))[0] == -np.inf


@each_format
@pytest.mark.parametrize("device", [None, "sanitizer"])
def test_scalars_shuffles_shared_memory_and_atomics(fp8, device):
    @rt.kernel(block=32)
    def kernel(x: Array[fp8], step: fp8, half: f16, out: MutArray[fp8], totals: MutArray[fp8]):
        t, tile = thread.idx.x, rt.block.shared(32, x.dtype)
        tile[t] = warp.shuffle_xor(x[t], 1)
        rt.block.sync()
        out[t] = tile[31 - t]
        if t < 4:
            atomic.add(totals, 1, step)
            atomic.max(totals, 2, t * half)

    x, out, totals = all_values(fp8)[::8].copy(), np.zeros(32, fp8), np.zeros(4, fp8)
    with rt.device(device):
        kernel[1](x, 0.5, 2, out, totals)
    np.testing.assert_array_equal(out.view(u8), x.view(u8)[np.arange(32)[::-1] ^ 1])
    assert totals.astype(f32).tolist() == [0, 2, 6, 0]


@pytest.mark.usefixtures("assembler")
@pytest.mark.parametrize(("arch", "has_cvt"), [("sm_86", False), ("sm_89", True), ("sm_90", True)])
def test_the_hardware_converts_from_sm_89(arch, has_cvt):
    compiled = copy.options(arch=arch)[1].compile(np.zeros(1, FP8[0]), np.zeros(1, FP8[1]))
    assert compiled.cubin
    assert ("cvt.rn.f16x2.e4m3x2" in compiled.ptx) == ("cvt.rn.satfinite.e5m2x2.f32" in compiled.ptx) == has_cvt


@each_format
def test_pytorch_tensors(fp8):
    torch = pytest.importorskip("torch")
    where = "cuda" if str(rt.device()).startswith("cuda") else "cpu"
    x = torch.linspace(-400, 400, 100, device=where)
    out = torch.zeros(100, device=where).to(getattr(torch, fp8.__name__))
    copy.over(100)(x, out)
    assert torch.equal(out.float(), x.to(out.dtype).float())
