import numpy as np
import pytest

import rutile as rt
from rutile import bf16, f16, f32, f64, ops
from rutile.codegen.architectures import LEAST_SHARED_BYTES
from rutile.ops.flash import attention, plain, tensor
from rutile.ops.products.matrices import configured
from rutile.ops.products.plain import Tiling
from tests.ops.products.support import LAYOUTS, act_as, assert_close, random

LENGTHS = [(1, 1), (1, 300), (300, 1), (128, 128), (257, 523), (523, 257), (1031, 1031)]


def exact(q, k, v, causal):
    scores = q.astype(f64) @ k.astype(f64).swapaxes(2, 3) / np.sqrt(q.shape[3])
    if causal:
        scores[..., ~np.tri(*scores.shape[2:], dtype=bool)] = -np.inf
    weights = np.exp(scores - scores.max(3, keepdims=True))
    return weights / weights.sum(3, keepdims=True) @ v.astype(f64)


def inputs(queries, keys, dim, dtype, of_values=None, batch=(2, 3)):
    return [random((*batch, *shape), dtype) for shape in [(queries, dim), (keys, dim), (keys, of_values or dim)]]


def check(q, k, v, **options):
    for causal in False, True:
        assert_close(ops.attention(q, k, v, causal, **options), exact(q, k, v, causal), q.dtype)


def check_huge_scores(q, k, v):
    """Each query then takes one value."""
    check((q * 4096).astype(q.dtype), (k * 4096).astype(k.dtype), v)


def test_the_plain_kernel(monkeypatch):
    monkeypatch.setattr(attention, "_PLAIN", [Tiling(64, 64, 16, 256, 1, unrolled=1)] * 2)
    check(*(arrays := inputs(70, 131, 19, f32, of_values=67, batch=(2, 2))))
    check_huge_scores(*arrays)


@pytest.mark.parametrize(
    ("capability", "table", "tiling"),
    [(90, "_FOR_WARPGROUPS", tensor.Tiling(128, 16, 16, 384)), (80, "_FOR_WARPS", tensor.Tiling(32, 16, 16, 64))],
    ids=["warpgroups", "warps"],
)
def test_tensor_cores(monkeypatch, capability, table, tiling):
    act_as(monkeypatch, capability)
    monkeypatch.setattr(attention, table, [tiling])
    check(*(arrays := inputs(139, 150, 13, f16, batch=(2, 2))))
    check_huge_scores(*arrays)


def test_an_empty_result():
    for shape in (0, 2, 3, 4), (1, 2, 0, 4), (1, 2, 3, 0):
        assert ops.attention(*[np.ones(shape, f32)] * 3).shape == shape


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"q": np.ones((2, 3, 4))}, "`q` must be 4-D"),
        ({"q": np.ones((1, 2, 3, 4), int)}, "`q` must be an array of"),
        ({"v": np.ones((1, 2, 5, 4), f32)}, "`v` must be an array of float64"),
        ({"k": np.ones((1, 2, 5, 8))}, r"`k` must have the shape \(1, 2, 5, 4\)"),
        ({"k": np.ones((1, 1, 5, 4))}, "`k` must have the shape"),
        ({"v": np.ones((1, 2, 6, 4))}, "`v` must have the shape"),
        ({"out": np.ones((1, 2, 5, 4))}, "`out` must have the shape"),
        ({"causal": np.ones((3, 5), bool)}, "`causal` must be True or False"),
    ],
)
def test_refusals(changes, message):
    with pytest.raises(rt.LaunchError, match=message):
        ops.attention(**dict(zip("qkv", inputs(3, 5, 4, f64, batch=(1, 2)), strict=True)) | changes)


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("capability", "dim", "dtype"), [(90, 40, f16), (90, 128, bf16), (90, 200, bf16), (80, 128, bf16), (80, 200, bf16)]
)
def test_every_tiling(monkeypatch, capability, dim, dtype):
    act_as(monkeypatch, capability)
    for lengths in LENGTHS:
        check(*(arrays := inputs(*lengths, dim, dtype)))
    if capability == 80:
        tiling = next(each for each in attention._FOR_WARPS if each.width >= dim)
        compiled = configured(tensor.by_warps, tiling)[4].compile(*arrays, arrays[0].copy(), f32(1), 0, tiling)
        assert compiled.resources.shared_bytes <= LEAST_SHARED_BYTES


@pytest.mark.gpu
@pytest.mark.parametrize(("dim", "dtype"), [(1, f64), (300, bf16)])
def test_without_tensor_cores(dim, dtype):
    for lengths in LENGTHS[2], LENGTHS[4]:
        check(*inputs(*lengths, dim, dtype))


@pytest.mark.gpu
@pytest.mark.parametrize("keys", [150, 1000])  # the longer are not copied
def test_every_layout(keys):
    q, k, v = inputs(139, keys, 40, f16, of_values=24)
    for layout in LAYOUTS.values():
        check(*map(layout, (q, k, v)))
    check(q, k, v, out=LAYOUTS["reversed"](np.zeros((2, 3, 139, 24), f16)))
    check(*(x.swapaxes(1, 2).copy().swapaxes(1, 2) for x in (q, k, v)))
    check(q, np.broadcast_to(k[:, :1], k.shape), np.broadcast_to(v[:1], v.shape))
    check_huge_scores(q, k, v)


@pytest.mark.gpu
def test_no_keys_give_zeros_and_no_dimensions_the_mean():
    assert (ops.attention(*inputs(3, 0, 8, f64)) == 0).all()
    q, k, v = inputs(3, 5, 0, f64, of_values=4)
    assert_close(ops.attention(q, k, v), v.mean(2, f64, keepdims=True).repeat(3, 2), f64)


@pytest.mark.gpu
def test_a_nan_reaches_only_the_queries_that_see_it():
    q, k, v = inputs(300, 300, 40, f16)
    k[:, :, 200, 7] = np.nan
    result = ops.attention(q, k, v, causal=True)
    assert np.isfinite(result[:, :, :200]).all()
    assert np.isnan(result[:, :, 200:]).all()


@pytest.mark.gpu
def test_long_sequences_match_pytorch_with_no_room_for_their_scores():
    torch = pytest.importorskip("torch")
    q, k, v = torch.randn(3, 1, 2, 2**18, 128, device="cuda", dtype=torch.bfloat16)
    expected = torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
    torch.testing.assert_close(ops.attention(q, k, v, True), expected, rtol=0.02, atol=0.004)


@pytest.mark.gpu
@pytest.mark.parametrize(("dtype", "tiling"), [(f64, attention._FOR_DOUBLES), (f32, attention._PLAIN[-1])])
def test_the_plain_kernel_fits_every_gpu(dtype, tiling):
    q, k, v, out = (np.empty((1, 1, 100, 128), dtype) for _ in range(4))
    compiled = configured(plain.attend, tiling)[2].compile(q, k, v, out, dtype(1), 0, tiling)
    assert compiled.resources.shared_bytes <= LEAST_SHARED_BYTES
