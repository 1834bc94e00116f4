import numpy as np
import pytest

import rutile as rt
from rutile import Array, MutArray, atomic, block, thread
from tests.torch.kernels import add, squash, squash_backward, squash_op, squashed, total

torch = pytest.importorskip("torch")


def test_in_place(tensor):
    op = rt.torch.custom_op(add)
    for length in (1000, 1000, 1000, 0, 1):
        x, y, out = tensor(length), tensor(2 * length)[::2], tensor(length)
        assert op(x, y, out) is None
        assert torch.equal(out, x + y)
    with torch.inference_mode():
        op(y, y, out := tensor(1))
    assert torch.equal(out, y + y)
    with pytest.raises(rt.LaunchError, match="`y` is on meta"):
        op(x, y.to("meta"), x)


def test_aliased_arguments(tensor):
    op, x = rt.torch.custom_op(add), tensor(300)
    wanted = x + x
    op(x, x, x)
    assert torch.equal(x, wanted)
    with pytest.raises(rt.LaunchError, match="`out`"):
        op(x[1:], x[1:], x[:-1])
    assert torch.equal(x, wanted)


def test_outputs(tensor):
    @rt.kernel
    def split(sign: MutArray, x: Array, calls: MutArray, kept: MutArray):
        i = thread.index_1d()
        if i < len(x):
            sign[i] = x[i] > 0
            atomic.add(calls, 0, 1)
            if x[i] > 0:
                kept[i] = x[i]

    op = rt.torch.custom_op(split, outputs={"kept": "x", "sign": lambda kept: torch.empty_like(kept, dtype=torch.bool)})
    x = tensor(500, requires_grad=True)
    kept, sign = op(x, calls := x.new_zeros(1, dtype=torch.int32))
    assert (torch.equal(kept, x.relu()), torch.equal(sign, x > 0), calls.item()) == (True, True, 500)
    assert [(each.shape, each.device.type) for each in op(x.to("meta"), calls.to("meta"))] == [((500,), "meta")] * 2


def test_lazily_negated_inputs_and_strides(tensor):
    x, bias = tensor(40, 9).T, tensor(40)
    result = squash_op()(x, torch._neg_view(bias))
    torch.testing.assert_close(result, squashed(x, -bias))
    assert result.is_contiguous()


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x.contiguous(), "a new tensor, not give `x`'s memory"),
        (lambda x: x.shape, "must make a tensor"),
        (lambda x: torch.ones_like(x, requires_grad=True) * 0, "needs no gradient"),
    ],
)
def test_an_output_must_be_a_new_tensor(tensor, function, message):
    with pytest.raises(rt.LaunchError, match=message):
        rt.torch.custom_op(add, outputs={"out": function})(tensor(4), tensor(4))


def test_grids(tensor):
    @rt.kernel(block=64)
    def row_sums(x: Array, out: MutArray):
        whole = block.sum(x[block.idx.x, thread.idx.x])
        if thread.idx.x == 0:
            out[block.idx.x] = whole

    x = tensor(5, 64)
    for grid in (5, lambda out: out.shape, lambda **named: len(named["x"])):
        op = rt.torch.custom_op(row_sums, outputs={"out": lambda x: x.new_empty(len(x))}, grid=grid)
        torch.testing.assert_close(op(x), x.sum(1))
    for over, shape in [(None, [700]), ("x", [700]), (700, [700]), (lambda x: x.numel(), [2, 5, 7, 10])]:
        op = rt.torch.custom_op(total, outputs={"out": lambda x: x.new_zeros(1)}, over=over)
        assert op(torch.ones_like(tensor(*shape))).item() == 700


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([(700,), (2,)], r"do not all broadcast to one of them \(`x` is \(700,\), `out` is \(2,\)\)"),
        ([(4, 100), (1,)], "not known to read `block.idx.y`"),
        ([(2, 2, 2, 2), (1,)], "at most 3 axes"),
    ],
)
def test_a_grid_that_might_leave_work_undone_is_not_guessed(tensor, shapes, message):
    for kernel in (total, rt.autotune(total, block=[64, 128])):
        with pytest.raises(rt.LaunchError, match=f"{message}.*over="):
            rt.torch.custom_op(kernel)(*(tensor(*shape) for shape in shapes))


def test_tuned_kernels(tensor):
    @rt.autotune(each=[1, 2])
    @rt.kernel
    def count(x: Array, each: rt.Const[int], out: MutArray, step: float = 1.0):
        for i in range(thread.index_1d() * each, min(len(x), (thread.index_1d() + 1) * each)):
            out[i] += step

    x = tensor(1000)
    op = rt.torch.custom_op(count, outputs={"out": "x"}, over=lambda x, each: rt.cdiv(len(x), each))
    assert [op(x, step).unique().tolist() for step in (1, 2, 3)] == [[1], [2], [3]]
    x = tensor(9, 40)
    op = rt.torch.custom_op(rt.autotune(squash, block=[(32, 8), (16, 4)]), outputs={"out": "x"})
    torch.testing.assert_close(op(x, None), x.tanh())


def test_a_fault_keeps_its_class(tensor):
    def call():
        rt.torch.custom_op(add, over="out")(tensor(3), tensor(4), tensor(4))
        rt.synchronize()

    with pytest.raises(IndexError) as caught:
        call()
    assert isinstance(caught.value, rt.KernelFault)


def test_the_sanitizer_runs_an_op():
    @rt.kernel(block=(2, 2))
    def racy(out: MutArray):
        out[0, 0] = thread.idx.x

    with rt.device("sanitizer"):
        torch.testing.assert_close(squash_op()(x := torch.randn(2, 3), None), x.tanh())
        with pytest.raises(rt.RaceError):
            rt.torch.custom_op(racy, grid=1)(x)


@pytest.mark.gpu
def test_an_op_runs_where_its_tensors_are(monkeypatch):
    from rutile.devices.cuda.device import CudaDevice

    op, x = squash_op(), torch.randn(3, 5)
    with rt.device("cpu"):
        torch.testing.assert_close(op(x.cuda(), None).cpu(), x.tanh())
    with pytest.raises(rt.LaunchError, match="`x` is on cuda:0, `bias` is on cpu"):
        op(x.cuda(), x[0])
    loaded, load = [], CudaDevice.load
    monkeypatch.setattr(CudaDevice, "load", lambda *args: loaded.append(args) or load(*args))
    fresh = rt.torch.custom_op(rt.kernel(add.__wrapped__), outputs={"out": "x"})
    assert (torch.equal(fresh(x[0], x[1]), x[0] + x[1]), loaded) == (True, [])


CUBE = """
extern "C" __global__ void cube(const float* x, float* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = x[i] * x[i] * x[i];
}
extern "C" __global__ void cube_backward(const float* grad_out, const float* x, float* grad_x, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) grad_x[i] = 3 * x[i] * x[i] * grad_out[i];
}
"""


def test_a_cuda_kernels_schema_comes_from_const(assembler):
    op = rt.torch.custom_op(rt.cuda.compile(CUBE).cube)
    assert str(op._schema).endswith("(Tensor x, Tensor(a1!) out, SymInt n) -> ()")
    with pytest.raises(rt.LaunchError, match=r"are 2-D.*over="):
        op(torch.ones(2, 2), torch.ones(2, 2), 4)


@pytest.mark.gpu
def test_cuda_kernels(tensor):
    module, x = rt.cuda.compile(CUBE), tensor(1000, requires_grad=True)
    out = rt.torch.custom_op(module.cube, outputs={"out": "x"}, backward=module.cube_backward)(x, len(x))
    torch.testing.assert_close((out, *torch.autograd.grad(out.sum(), x)), (x**3, 3 * x**2))


def test_loaded_kernels(tensor, tmp_path, assembler):
    example = np.zeros((9, 40), np.float32)
    squash.over(example.shape).compile(example, example[0], example.copy()).save(tmp_path / "squash")
    op = rt.torch.custom_op(rt.load_kernel(tmp_path / "squash"), outputs={"out": "x"}, backward=squash_backward)
    x, bias = tensor(20, 50, requires_grad=True), tensor(50)
    out, wanted = op(x, bias, gain=2.0), squashed(x, bias, 2.0)
    torch.testing.assert_close(*[(each, *torch.autograd.grad(each.sum(), x)) for each in (out, wanted)])


def test_a_loaded_kernel_with_an_optional_tensor(tensor, tmp_path):
    @rt.kernel(block=1)
    def shift(out: MutArray[rt.f32], by: Array[rt.f32] | None = None):
        out[0] = 1 if by is None else by[0]

    def op_for(*example):
        shift[1].compile(np.zeros(1, np.float32), *example).save(tmp_path / "shift")
        return rt.torch.custom_op(rt.load_kernel(tmp_path / "shift"))

    without, with_one, out, by = op_for(), op_for(np.zeros(1, np.float32)), tensor(1), tensor(1)
    assert [without(out) or out.item(), with_one(out, by) or out.item()] == [1, by.item()]
    for wrong in lambda: without(out, by), lambda: with_one(out):
        with pytest.raises(rt.LaunchError, match="`by` must be"):
            wrong()
