import gc
import weakref

import numpy as np
import pytest

import rutile as rt
from rutile import Array, Distinct, MutArray, f32, i32, thread

N = 8


@rt.kernel
def _double(x: Array[f32], out: MutArray[f32]):
    i = thread.index_1d()
    if i < len(out):
        out[i] = 2 * x[i]


@pytest.fixture
def double():
    """With no shortcut yet."""
    return _double.options()[1]


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def torch(request):
    torch = pytest.importorskip("torch")
    with rt.device(request.param), torch.device(request.param):
        yield torch


def doubled(values):
    return [2 * value for value in values]


def test_other_arrays_of_the_same_form_need_no_plan(any_arrays, double, warm, plans):
    warm(double, any_arrays(range(N)), any_arrays(range(N)))
    for start in range(3):
        double(any_arrays(range(start, start + N)), out := any_arrays(range(N)))
        assert any_arrays.read(out) == doubled(range(start, start + N))
    assert not plans


def test_another_form_is_noticed(any_arrays, warm):
    x, whole = any_arrays(range(4 * N)), any_arrays([0] * 4 * N)
    views = [slice(0, N), slice(0, N - 3), slice(0, 2 * N, 2), slice(1, N + 1), slice(2, N + 2), slice(0, 0)]
    for view in views:
        double = warm(_double.options()[1], x[:N], whole[:N])
        double(x[view], (out := any_arrays([0] * 4 * N))[view])
        expected = np.zeros(4 * N)
        expected[view] = 2 * np.arange(4 * N)[view]
        assert any_arrays.read(out) == expected.tolist()


def test_a_wrong_array_is_refused(any_arrays, double, warm):
    x, out = any_arrays(range(N)), any_arrays(range(N))
    warm(double, x, out)
    for wrong in (any_arrays(range(N), i32), any_arrays(0), [0.0] * N, None):
        with pytest.raises(rt.LaunchError):
            double(x, wrong)
    with pytest.raises(rt.LaunchError, match="`x`"):
        double(any_arrays(range(N), i32), out)


def test_a_shorter_input_faults(any_arrays, double, warm):
    x, out = any_arrays(range(N)), any_arrays(range(N))
    warm(double, x, out)
    for _ in range(3):
        with pytest.raises(IndexError):  # noqa: PT012
            double(x[: N - 1], out)
            rt.synchronize()


def test_overlap_is_exact_at_every_distance(any_arrays, warm):
    whole = any_arrays(range(5 * N))
    for shift in range(-N - 4, N + 5):
        x, out = whole[2 * N : 3 * N], whole[2 * N + shift : 3 * N + shift]
        launch = warm(_double.options()[1], x, any_arrays(range(2 * N))[shift % 4 : shift % 4 + N])
        before = any_arrays.read(x)
        if 0 < abs(shift) < N:
            with pytest.raises(rt.LaunchError, match="shares memory"):
                launch(x, out)
        else:
            launch(x, out)
            assert any_arrays.read(out) == doubled(before)


def test_merged_arrays_must_stay_one(any_arrays, double, warm):
    x, out = any_arrays(range(2 * N)), any_arrays([0] * N)
    for twin in (lambda view: view, lambda view: view[:]):
        warm(double, same := any_arrays(range(N)), twin(same))
        assert any_arrays.read(same) == [8 * value for value in range(N)]
        double(x[:N], out)
        assert any_arrays.read(out) == doubled(range(N))
        with pytest.raises(rt.LaunchError, match="shares memory"):
            double(x[:N], x[4 : 4 + N])


@pytest.mark.parametrize("kind", ["exact"], indirect=True)
def test_interleaved_arrays_must_keep_their_distance(any_arrays, double, warm):
    whole = any_arrays(range(8 * N))
    warm(double, whole[: 3 * N : 3], whole[4 : 4 + 3 * N : 3])
    with pytest.raises(rt.LaunchError, match="shares memory"):
        double(whole[: 3 * N : 3], whole[12 : 12 + 3 * N : 3])


def test_a_kernel_that_cannot_work_in_place(arrays, warm):
    @rt.kernel(block=N)
    def reverse(x, out):
        out[thread.idx.x] = x[N - 1 - thread.idx.x]

    x = arrays(range(N))
    with pytest.raises(rt.RaceError):
        warm(reverse[1], x, arrays(range(N)))(x, x)


def test_a_shortcut_keeps_no_array_alive(any_arrays, double, warm):
    x, out = any_arrays(range(N)), any_arrays(range(N))
    warm(double, x, out)
    references = [weakref.ref(x), weakref.ref(out)]
    del x, out
    gc.collect()
    assert [reference() for reference in references] == [None, None]


def test_what_only_a_numpy_array_can_do_wrong(double, warm):
    x, out, frozen = np.ones((3, N), f32)
    frozen.flags.writeable = False
    unaligned = np.zeros(4 * N + 1, np.uint8)[1:].view(f32)
    broadcast = np.lib.stride_tricks.as_strided(out, strides=(0,))
    unfit = {"read-only": frozen, "aligned": unaligned, "share": broadcast, "byte order": out.astype(">f4")}
    with rt.device("cpu"):
        warm(double, x, out)
        for complaint, array in (unfit | {"masked": np.ma.array(out)}).items():
            with pytest.raises(rt.LaunchError, match=complaint):
                double(x, array)


def test_negative_strides_reach_backwards(warm):
    whole = np.zeros(4 * N, f32)
    with rt.device("cpu"), pytest.raises(rt.LaunchError, match="shares memory"):
        warm(_double.options()[1], whole[:N], whole[2 * N : 3 * N][::-1])(whole[:N], whole[4 : N + 4][::-1])


def test_a_freed_buffer(double, warm):
    with rt.device("cpu" if rt.device().name == "sanitizer" else rt.device().name):
        x, whole = rt.zeros(N, f32), rt.zeros(2 * N, f32)
        warm(double, x, out := whole[:N])
        whole.free()
        with pytest.raises(rt.BorrowError, match="`out`"):
            double(x, out)


def test_a_promise_is_validated_every_time(arrays):
    @rt.kernel(block=2)
    def scatter(to: Distinct[i32], out: MutArray[f32]):
        out[to[thread.idx.x]] = 1

    for _ in range(3):
        scatter[1](arrays([1, 0], i32), arrays([0, 0]))
    with pytest.raises(rt.Error, match="Distinct"):  # noqa: PT012
        scatter[1](arrays([1, 1], i32), arrays([0, 0]))
        rt.synchronize()


def test_a_tensor_whose_memory_is_not_its_values(torch, warm):
    @rt.kernel(block=1)
    def first(x, out):
        out[0] = x[0]

    z, out = torch.ones(N, dtype=torch.complex64), torch.ones(N, dtype=torch.complex64)
    launch = warm(first[1], z, out)
    for unfit in (z.conj(), torch._neg_view(z), z.to_sparse(), z.to("meta")):
        with pytest.raises(rt.LaunchError, match="`x`"):
            launch(unfit, out)


@pytest.mark.parametrize("kept_bytes", [4 * N, 4 * (N + 4) - 1, 0])
def test_a_tensor_whose_storage_was_shrunk(torch, double, warm, kept_bytes):
    view = torch.ones(N + 4)[4:]
    warm(double, view, out := torch.ones(N))
    view.untyped_storage().resize_(kept_bytes)
    with pytest.raises(rt.LaunchError, match="freed or shrunk"):
        double(view, out)


def test_a_tensor_that_changes_in_place(torch, double, warm):
    x, out = torch.ones(N), torch.ones(N)
    warm(double, x, out)
    x.data = torch.arange(2.0 * N)[::2]
    double(x, out)
    assert out.tolist() == doubled(range(0, 2 * N, 2))


def test_only_written_tensors_get_a_new_version(torch, double, warm, plans):
    x, out = torch.nn.Parameter(torch.ones(N)), torch.ones(N)
    warm(double, x, out)
    before = x._version, out._version
    double(x, out)
    assert (x._version, out._version, plans) == (before[0], before[1] + 1, [])


def test_inference_tensors(torch, double, warm):
    with torch.inference_mode():
        warm(double, torch.ones(N), out := torch.ones(N))
        assert out.tolist() == [2] * N


def test_a_member_of_a_union_that_does_not_fit_keeps_no_array_alive():
    @rt.kernel(block=1)
    def clear(x: MutArray[i32] | MutArray[f32]):
        x[0] = 0

    reference = weakref.ref(x := np.ones(1, f32))
    gc.disable()
    try:
        clear[1](x)
        del x
        assert reference() is None
    finally:
        gc.enable()
