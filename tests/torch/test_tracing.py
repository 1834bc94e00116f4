"""Ops under `torch.compile`, `torch.export` and PyTorch's CUDA graphs."""

import io

import pytest

import rutile as rt
from tests.torch.kernels import add, squash, squash_backward, squash_op, squashed, total

torch = pytest.importorskip("torch")

BACKENDS = ["aot_eager", pytest.param("inductor", marks=pytest.mark.gpu)]


def with_gradients(function, *inputs):
    result = function(*inputs)
    return result.detach().clone(), *(each.clone() for each in torch.autograd.grad(result.square().sum(), inputs))


def test_opcheck(tensor):
    inputs = tensor(3, 4, requires_grad=True), tensor(4, requires_grad=True)
    verdicts = [
        *torch.library.opcheck(squash_op(), inputs, {"gain": 2.0}).values(),
        *torch.library.opcheck(rt.torch.custom_op(add), (tensor(5), tensor(5), tensor(5))).values(),
    ]
    assert set(verdicts) == {"SUCCESS"}


@pytest.mark.parametrize("backend", BACKENDS)
def test_training_compiles_once_for_all_shapes(tensor, backend):
    op = squash_op()

    def model(x, bias, function=op):
        return function(function(x * 2, bias, 0.5).T, None) + 1

    compiled = torch.compile(model, backend=backend, fullgraph=True, dynamic=True)
    for shape, stance in [((3, 5), "default"), ((40, 70), "fail_on_recompile")]:
        inputs = tensor(*shape, requires_grad=True), tensor(shape[1], requires_grad=True)
        with torch.compiler.set_stance(stance):
            found = with_gradients(compiled, *inputs)
        torch.testing.assert_close(found, with_gradients(lambda *inputs: model(*inputs, squashed), *inputs))


@pytest.mark.parametrize("backend", BACKENDS)
def test_mutation_is_seen_by_the_compiler(tensor, backend):
    op, summed = rt.torch.custom_op(add), rt.torch.custom_op(total, outputs={"out": lambda x: x.new_zeros(1)})

    def step(x, y):
        before = x * 1
        op(x[0], y, x[1])
        op(x[2], x[2], x[2])
        return x - before, summed(y)

    x, y = tensor(3, 9), tensor(9)
    twin = x.clone()
    torch.testing.assert_close(torch.compile(step, backend=backend, fullgraph=True)(x, y), step(twin, y))
    assert torch.equal(x, twin)


def test_compiling_hides_no_missing_gradient(tensor):
    in_place, functional = rt.torch.custom_op(add), rt.torch.custom_op(add, outputs={"out": "x"})
    for function, message in [
        (lambda x: in_place(x, x, x * 2), "in place"),
        (lambda x: functional(x, x), "no backward"),
    ]:
        with pytest.raises(RuntimeError, match=message):
            torch.compile(function, backend="aot_eager", fullgraph=True)(tensor(5, requires_grad=True))


def test_a_frame_that_is_not_compiled_does_not_trace_the_op(tensor):
    op, graphs, x = squash_op(), [], tensor(3, 4, requires_grad=True)

    @torch.compiler.disable(recursive=False)
    def skipped(x):
        return torch.autograd.grad(y := op(x, None), x, y)

    (found,) = torch.compile(lambda x: skipped(x), backend=lambda graph, _: graphs.append(graph) or graph)(x)
    torch.testing.assert_close(found, x.tanh() * (1 - x.tanh() ** 2))
    assert graphs == []


def test_export(tensor):
    op = squash_op(name="exported::squash")

    class Model(torch.nn.Module):
        def forward(self, x):
            return op(x, x[0], gain=0.5)

    program = torch.export.export(Model(), (tensor(3, 4),), dynamic_shapes=[{0: torch.export.Dim("rows")}])
    torch.export.save(program, file := io.BytesIO())
    file.seek(0)
    x = tensor(50, 4)
    torch.testing.assert_close(torch.export.load(file).module()(x), squashed(x, x[0], 0.5))


@pytest.mark.gpu
def test_reduce_overhead(tensor):
    op, bias = squash_op(), tensor(70, requires_grad=True)
    compiled = torch.compile(lambda x, bias: op(x * 2, bias), mode="reduce-overhead", fullgraph=True)
    for _ in range(5):
        x = tensor(40, 70, requires_grad=True)
        torch.compiler.cudagraph_mark_step_begin()
        torch.testing.assert_close(
            with_gradients(compiled, x, bias), with_gradients(lambda x, bias: squashed(x * 2, bias), x, bias)
        )
    manager = torch._inductor.cudagraph_trees.get_manager(0, create_if_none_exists=False)
    assert manager.new_graph_id().id == 2  # the forward's and the backward's


@pytest.mark.gpu
@pytest.mark.parametrize("scope", [lambda: rt.device("cuda"), lambda: rt.Stream()], ids=["plain", "in a stream"])
@pytest.mark.parametrize("is_tuned", [False, True])
def test_a_first_launch_can_be_captured(tensor, scope, is_tuned):
    forward, backward = (rt.kernel(each.__wrapped__) for each in (squash, squash_backward))
    forward = rt.autotune(forward, block=[(32, 8), (16, 4)]) if is_tuned else forward
    op = rt.torch.custom_op(forward, outputs={"out": "x"}, backward=backward)
    inputs = tensor(40, 70, requires_grad=True), tensor(70, requires_grad=True)
    with scope(), torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        found = with_gradients(op, *inputs)
    for _ in range(2):
        inputs[0].detach().normal_()
        graph.replay()
        copies = [each.detach().requires_grad_() for each in inputs]
        torch.testing.assert_close(found, with_gradients(squashed, *copies))
