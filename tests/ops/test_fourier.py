import numpy as np
import pytest

import rutile as rt
from rutile import ops
from tests.support import DTYPES, name_of


def signal(*shape, dtype=rt.c64):
    real, imaginary = np.random.default_rng(shape).uniform(0, 10, (2, *shape)) - 5 * (np.dtype(dtype).kind != "u")
    return np.asarray(real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def assert_transforms(x, result):
    exact = np.fft.fft(x.astype(rt.c128))
    assert result.shape == x.shape
    assert result.dtype == (rt.c64 if x.dtype == rt.bf16 else np.fft.fft(np.ones(1, x.dtype)).dtype)
    errors, norms = (np.linalg.norm(each, axis=-1) for each in (result - exact, exact))
    assert (errors <= 5 * np.finfo(result.dtype).eps * norms).all()


@pytest.mark.parametrize("shape", [(3, 1), (3, 2, 4), (70, 32), (32,), (5, 512), (2, 2**14), (2, 2**18)], ids=str)
def test_powers_of_two(shape):
    x = signal(*shape)
    assert_transforms(x, ops.fft(x))


@pytest.mark.parametrize("shape", [(3, 11), (2, 2, 15), (251,), (2, 8191)], ids=str)
def test_other_lengths(shape):
    x = signal(*shape)
    assert_transforms(x, ops.fft(x))


@pytest.mark.parametrize("dtype", [rt.i8, rt.f16, rt.c128], ids=name_of)
def test_other_dtypes(dtype):
    x = signal(3, 4, dtype=dtype)
    assert_transforms(x, ops.fft(x))


@pytest.mark.parametrize("shape", [(0, 8), (2, 0, 5), (3, 0)], ids=str)
def test_empty_arrays(shape):
    result = ops.fft(np.ones(shape, rt.f32))
    assert (result.shape, result.dtype) == (shape, rt.c64)


def test_any_strides():
    x = signal(4, 3, 8)
    for view in (x[..., ::-2], x.T, np.broadcast_to(x[0, :, :1], (3, 4))):
        assert_transforms(view, ops.fft(view))


@pytest.mark.parametrize("n", [4, 11, 2**14])
def test_out_may_overlap_x(n):
    x = signal(3, n)
    both = x.copy()
    assert ops.fft(both, out=both) is both
    assert_transforms(x, both)
    both = x.copy()
    assert_transforms(x[:2], ops.fft(both[:2], out=both[1:]))


def test_a_buffer_gives_a_buffer():
    x = signal(3, 11)
    assert_transforms(x, ops.fft(rt.to_device(x)).numpy())


@pytest.mark.parametrize("n", [4, 32])
def test_the_sanitizer_agrees(n):
    x = signal(2, n)
    with rt.device("sanitizer"):
        assert_transforms(x, ops.fft(x))
        assert_transforms(x[:, :3], ops.fft(x[:, :3]))


@pytest.mark.parametrize(
    ("x", "out", "message"),
    [
        (np.ones((), rt.c64), None, "`x` must be at least 1-D"),
        (np.ones(4, rt.f8e4m3), None, "`x` must be an array of"),
        (np.ones(4, rt.c64), np.ones(5, rt.c64), "`out` must have the shape"),
        (np.ones(4, rt.f32), np.ones(4, rt.f32), "`out` must be an array of complex64"),
    ],
)
def test_bad_arguments_are_named(x, out, message):
    with pytest.raises(rt.LaunchError, match=message):
        ops.fft(x, out=out)


@pytest.mark.gpu
@pytest.mark.parametrize("n", [*(2**k for k in range(17)), 3, 1000, 4097, 1_000_003])
def test_every_length_on_the_gpu(n):
    x = signal(2**17 // n + 3, n)
    assert_transforms(x, ops.fft(x))


@pytest.mark.gpu
@pytest.mark.parametrize("n", [2, 1009, 4096, 8192])
def test_doubles_on_the_gpu(n):
    x = signal(5, n, dtype=rt.c128)
    assert_transforms(x, ops.fft(x))


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", DTYPES, ids=name_of)
def test_every_dtype_on_the_gpu(dtype):
    x = signal(300, 8, dtype=dtype)
    assert_transforms(x, ops.fft(x))


@pytest.mark.gpu
def test_more_than_2_to_the_31_elements_in_place():
    torch = pytest.importorskip("torch")
    if torch.cuda.mem_get_info()[0] < 20 << 30:
        pytest.skip("needs 20 GiB of the GPU's memory")
    x = torch.randn(2**23 + 1, 256, dtype=torch.complex64, device="cuda")
    before = x[:: 2**13].cpu().numpy()
    assert_transforms(before, ops.fft(x, out=x)[:: 2**13].cpu().numpy())
