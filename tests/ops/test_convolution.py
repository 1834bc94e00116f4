import numpy as np
import pytest

import rutile as rt
from rutile import ops
from tests.support import DTYPES, name_of


def numbers(*shape, dtype=rt.f32):
    """Small integers, so that sums are exact in any order."""
    real, imaginary = np.random.default_rng(shape).integers(-9, 10, (2, *shape))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def correlate2d(image, weights):
    """SciPy's definition for `mode="same"`."""
    dtype = np.promote_types(image.dtype, weights.dtype)
    wide = rt.f32 if dtype in (rt.f16, rt.bf16) else dtype
    padded = np.pad(image.astype(wide), [((extent - 1) // 2, extent // 2) for extent in weights.shape])
    total = np.zeros(image.shape, wide)
    with np.errstate(invalid="ignore"):
        for (i, j), weight in np.ndenumerate(weights.astype(wide).conj()):
            total += weight * padded[i : i + image.shape[0], j : j + image.shape[1]]
    return total.astype(dtype)


def assert_correlates(image, weights):
    result, expected = ops.conv2d(image, weights), correlate2d(image, weights)
    assert result.dtype == expected.dtype
    np.testing.assert_array_equal(result.astype(rt.c128), expected.astype(rt.c128), strict=True)


def test_even_weights_are_centred_as_in_scipy():
    image, weights = np.zeros((3, 5), rt.f32), rt.f32([[1, 2, 3, 4], [5, 6, 7, 8]])
    image[1, 2] = 1
    assert ops.conv2d(image, weights).tolist() == [[8, 7, 6, 5, 0], [4, 3, 2, 1, 0], [0, 0, 0, 0, 0]]


@pytest.mark.parametrize("shape", [(3, 5), (67, 131), (131, 259)], ids=str)
@pytest.mark.parametrize("window", [(2, 4), (1, 10), (1, 23)], ids=str)
def test_any_sizes(shape, window):
    assert_correlates(numbers(*shape), numbers(*window))


def test_empty_arrays():
    assert ops.conv2d(numbers(0, 5), numbers(3, 3)).shape == (0, 5)
    with rt.device("sanitizer"):
        assert ops.conv2d(numbers(3, 5), numbers(1, 0)).tolist() == [[0] * 5] * 3


def test_infinities_reach_only_where_they_do_in_scipy():
    image, weights = numbers(3, 41), abs(numbers(1, 10)) + 1
    image[1, 20] = np.inf
    assert np.isfinite(ops.conv2d(image, weights)).sum() == image.size - weights.size
    weights[0, 0] = np.inf  # its product with the padding is NaN
    assert np.isnan(ops.conv2d(image, weights)[:, :4]).all()


def test_halves_are_added_up_in_f32():
    assert ops.conv2d(rt.f16([[2048, 1, 1]]), rt.f16([[1, 1, 1]])).tolist() == [[2048, 2050, 2]]


def test_complex_weights_are_conjugated_and_types_are_promoted():
    assert_correlates(numbers(3, 5, dtype=rt.u8), numbers(1, 1, dtype=rt.c64) + 1j)


def test_any_strides_and_an_out_that_is_the_image():
    image, weights = numbers(9, 14)[::-1, ::2].T, np.broadcast_to(numbers(2, 1), (2, 4))
    expected = correlate2d(image, weights)
    assert ops.conv2d(image, weights, out=image) is image
    np.testing.assert_array_equal(image, expected)


def test_buffers_give_a_buffer():
    image, weights = numbers(3, 5), numbers(2, 4)
    np.testing.assert_array_equal(ops.conv2d(rt.to_device(image), weights).numpy(), correlate2d(image, weights))


def test_the_sanitizer_agrees():
    with rt.device("sanitizer"):
        assert_correlates(numbers(5, 7), numbers(10, 1))


@pytest.mark.parametrize(
    ("image", "weights", "out", "message"),
    [
        (numbers(4), numbers(3, 3), None, "`image` must be 2-D"),
        (numbers(4, 4), numbers(1, 3, 3), None, "`weights` must be 2-D"),
        (numbers(4, 4), numbers(3, 3, dtype=rt.f8e4m3), None, "`weights` must be an array of"),
        (numbers(4, 4, dtype=bool), numbers(3, 3, dtype=bool), None, "`image` holds bool"),
        (numbers(4, 4), numbers(3, 3), numbers(2, 2), "`out` must have the shape"),
        (numbers(4, 4), numbers(3, 3, dtype=rt.f64), numbers(4, 4), "`out` must be an array of float64"),
    ],
)
def test_bad_arguments_are_named(image, weights, out, message):
    with pytest.raises(rt.LaunchError, match=message):
        ops.conv2d(image, weights, out=out)


@pytest.mark.gpu
@pytest.mark.parametrize("window", [(1, 1), (3, 3), (4, 6), (7, 2), (9, 9), (19, 12)], ids=str)
def test_weights_on_the_gpu(window):
    for shape in [(300, 512), (211, 389), (3, 5), (1, 1)]:
        assert_correlates(numbers(*shape), numbers(*window))


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", DTYPES[1:], ids=name_of)
def test_every_dtype_on_the_gpu(dtype):
    assert_correlates(numbers(70, 264, dtype=dtype), numbers(3, 2, dtype=dtype))


@pytest.mark.gpu
def test_more_than_2_to_the_31_pixels():
    torch = pytest.importorskip("torch")
    if torch.cuda.mem_get_info()[0] < 6 << 30:
        pytest.skip("needs 6 GiB of the GPU's memory")
    image = torch.randint(9, (2**22 + 3, 520), dtype=torch.int8, device="cuda")
    weights = numbers(3, 2, dtype=rt.i8)
    result = ops.conv2d(image, weights)[-99:].cpu().numpy()
    np.testing.assert_array_equal(result, correlate2d(image[-100:].cpu().numpy(), weights)[1:])


@pytest.mark.gpu
def test_no_weights_give_zeros_on_the_gpu():
    assert ops.conv2d(numbers(3, 5), numbers(0, 2)).tolist() == [[0] * 5] * 3
