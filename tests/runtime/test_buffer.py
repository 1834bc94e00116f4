import copy
import pickle

import numpy as np
import pytest

import rutile as rt
from benchmarks.in_rutile import add
from rutile import f32, i32
from tests.support import DTYPES, name_of


@pytest.mark.parametrize("dtype", DTYPES, ids=name_of)
@pytest.mark.parametrize("shape", [(), 0, (3, 0), 5, (301, 700)])
def test_full_and_zeros(dtype, shape):
    np.testing.assert_array_equal(rt.full(shape, 3, dtype).numpy(), np.full(shape, 3, dtype), strict=True)
    assert not rt.zeros(shape, dtype).numpy().any()


def test_attributes_and_round_trip():
    array = np.arange(24, dtype=">i4").reshape(2, 3, 4).T
    buffer = rt.to_device(array)
    assert (buffer.shape, buffer.dtype, buffer.ndim, buffer.size, buffer.nbytes, len(buffer)) == (
        (4, 3, 2),
        i32,
        3,
        24,
        96,
        4,
    )
    np.testing.assert_array_equal(rt.to_device(buffer).numpy(), array)
    assert rt.to_device([1.5]).numpy().tolist() == [1.5]


@pytest.mark.parametrize("index", [1, (1, 2), np.s_[1:], np.s_[::-1, 1::2], np.s_[..., 0], np.s_[2:2]])
def test_slices_are_views(index):
    expected = np.arange(20).reshape(4, 5)
    buffer = rt.to_device(expected)
    np.testing.assert_array_equal(buffer[index].numpy(), expected[index])
    buffer[index].copy_from(-expected[index])
    expected[index] *= -1
    np.testing.assert_array_equal(buffer.numpy(), expected)


def test_launches_chain_on_buffers_and_mix_with_numpy():
    x, out = rt.full(1000, 1, f32), rt.empty(1000, f32)
    add.over(1000)(x, x, out)
    for _ in range(10):
        add.over(1000)(out, rt.full(1000, 2, f32), out)
    result = np.zeros(1000, f32)
    add.over(1000)(out, np.ones(1000, f32), result)
    assert (result == 23).all()


def test_a_slice_keeps_the_memory_and_free_ends_all_use():
    tail = rt.to_device(f32([1, 2, 3]))[1:]
    assert tail.numpy().tolist() == [2, 3]
    tail[1:].free()
    tail.free()
    for use in (tail.numpy, lambda: tail[0], lambda: tail.copy_from(f32([1, 2]))):
        with pytest.raises(rt.BorrowError):
            use()
    with pytest.raises(rt.BorrowError, match="`b`"):
        add[1](f32([1]), tail, f32([1]))


@pytest.mark.parametrize(
    ("mistake", "error"),
    [
        (lambda: rt.empty(-1, f32), ValueError),
        (lambda: rt.empty(1, i32).copy_from([2**32 + 5]), OverflowError),
        (lambda: np.asarray(rt.empty(1, i32)), TypeError),
        (lambda: rt.full(1, np.int64(300), rt.u8), OverflowError),
        (lambda: bool(rt.zeros(1, bool)), TypeError),
        (lambda: rt.zeros(1, i32)[0] == 0, TypeError),
        (lambda: 0 in rt.zeros(1, i32), TypeError),
        (lambda: sum(rt.zeros((), i32)), TypeError),
        (lambda: rt.empty(1, object), TypeError),
        (lambda: rt.empty(2**70, f32), rt.DeviceError),
        (lambda: rt.empty(3, f32)[[0, 1]], TypeError),
        (lambda: rt.empty(3, f32)[3], IndexError),
        (lambda: rt.empty(3, f32).copy_from(f32([1])), ValueError),
        (lambda: rt.empty(1, i32).copy_from(f32([1])), TypeError),
    ],
)
def test_mistakes(mistake, error):
    with pytest.raises(error):
        mistake()


def test_a_copy_or_a_pickle_has_memory_of_its_own():
    buffer = rt.to_device(i32([1, 2]))
    for twin in (copy.deepcopy(buffer), pickle.loads(pickle.dumps(buffer))):
        twin[1:].copy_from([7])
        assert (twin.numpy().tolist(), buffer.numpy().tolist(), twin.device) == ([1, 7], [1, 2], buffer.device)


def test_transposes_reshapes_and_other_types_are_views():
    expected = np.arange(24, dtype=i32).reshape(4, 6)
    buffer = rt.to_device(expected)
    for view in (
        lambda a: a.T,
        lambda a: a.reshape(2, -1),
        lambda a: a.view(rt.u8),
        lambda a: a[1:].reshape((18,))[3:],
    ):
        assert view(buffer).strides == view(expected).strides
        view(buffer).copy_from(view(expected) + 1)
        view(expected)[...] += 1
        np.testing.assert_array_equal(buffer.numpy(), expected)
    assert buffer[1, 2].address == buffer.address + 32
    with pytest.raises(ValueError, match="contiguous"):
        buffer.T.reshape(-1)


def test_buffers_compare_and_hash_by_identity_and_iterate_over_views():
    buffer = rt.to_device(i32([1, 2]))
    assert [None, buffer[:], buffer].index(buffer) == 2
    assert buffer in {buffer}
    assert [each.numpy() for each in buffer] == [1, 2]
    assert rt.device(buffer.device) == buffer.device


def test_errors_show_none_of_the_runtimes_frames():
    (freed := rt.empty(1, f32)).free()
    for mistake in (freed.numpy, lambda: rt.to_device(freed), lambda: rt.zeros(2**70, f32), lambda: rt.device("tpu")):
        with pytest.raises(rt.Error) as caught:
            mistake()
        assert sum("rutile" in entry.path.parts[-3:] for entry in caught.traceback) == 1


def test_one_element_is_a_number():
    one = rt.full((), 2.5, f32)
    assert (one.item(), float(one), int(one)) == (2.5, 2.5, 2)
    with pytest.raises(ValueError, match=r"has the shape \(2,\)"):
        float(rt.zeros(2, f32))
