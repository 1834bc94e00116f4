import math

import pytest

import rutile as rt
from rutile import Array, MutArray, thread
from tests.torch.kernels import add, squash, squash_backward, squash_op, squashed

torch = pytest.importorskip("torch")

LEAF = {"dtype": torch.float64, "requires_grad": True}


@rt.kernel
def product(a: Array, b: Array, out: MutArray, larger: MutArray, cap: float = math.inf):
    if (i := thread.index_1d()) < len(a):
        out[i], larger[i] = min(a[i] * b[i], cap), max(a[i], b[i])


@rt.kernel
def product_by_a(grad_out: Array, grad_larger: Array, a: Array, b: Array, cap: float, grad_a: MutArray):
    if (i := thread.index_1d()) < len(a):
        grad_a[i] = grad_out[i] * b[i] * (a[i] * b[i] < cap) + grad_larger[i] * (a[i] > b[i])


@rt.kernel
def product_by_b(grad_out: Array, a: Array, *, grad_b: MutArray):
    if (i := thread.index_1d()) < len(a):
        grad_b[i] = grad_out[i] * a[i]


@rt.kernel
def add_by_x(grad_out: Array, grad_x: MutArray):
    if (i := thread.index_1d()) < len(grad_x):
        grad_x[i] = grad_out[i]


def product_op(*backward):
    return rt.torch.custom_op(product, outputs={"out": "a", "larger": "a"}, backward=backward)


def test_gradcheck(tensor):
    op, x, bias = squash_op(), tensor(3, 4, **LEAF), tensor(4, **LEAF)
    for inputs in [(x, bias, 0.5), (x, None), (x, bias.detach()), (x.detach(), bias)]:
        assert torch.autograd.gradcheck(op, inputs, nondet_tol=1e-12)


def test_broadcast_and_strided_gradients_accumulate(tensor):
    x, bias, weight = tensor(20, 50, **LEAF), tensor(50, **LEAF), tensor(50, 20, dtype=torch.float64)
    found = []
    for function in (squash_op(), squashed):
        x.grad = bias.grad = None
        function(x, bias, gain=2).sum().backward()
        function(x, x[0]).backward(weight.T)
        found.append((x.grad, bias.grad))
    torch.testing.assert_close(*found)


def test_a_lazily_conjugated_gradient(tensor):
    op = rt.torch.custom_op(add, outputs={"out": "x"}, backward=add_by_x)
    x, y = tensor(3, dtype=torch.complex128, requires_grad=True), tensor(3, dtype=torch.complex128)
    assert torch.equal(torch.autograd.grad(op(x, y), x, y.conj())[0], y.conj())


def test_a_backward_op_has_its_own_grid_and_outputs(tensor):
    made = {"grad_x": lambda out: torch.empty_like(out)}
    op = squash_op(over="x", backward=rt.torch.custom_op(squash_backward, outputs=made, over="grad_x"))
    assert torch.autograd.gradcheck(op, (tensor(3, 4, **LEAF), tensor(4, **LEAF)), nondet_tol=1e-12)


def test_several_outputs_and_several_backward_kernels(tensor):
    op, a, b = product_op(product_by_a, product_by_b), tensor(5, **LEAF), tensor(5, **LEAF)
    assert torch.autograd.gradcheck(lambda a, b: op(a, b)[0], (a, b))
    assert torch.autograd.gradcheck(op, (a, b.detach(), 0.1))
    torch.testing.assert_close(torch.autograd.grad(op(a, a)[0].sum(), a)[0], 2 * a)


def test_only_what_the_needed_kernels_read_is_saved(tensor):
    saved, a, b = [], tensor(5, dtype=torch.float64), tensor(5, **LEAF)
    with torch.autograd.graph.saved_tensors_hooks(lambda each: saved.append(each) or each, lambda each: each):
        out, _ = product_op(product_by_a, product_by_b)(a, b)
    assert [each.data_ptr() for each in saved] == [a.data_ptr()]
    torch.testing.assert_close(torch.autograd.grad(out.sum(), b)[0], a)


def test_a_gradient_is_never_left_out(tensor):
    a, b = tensor(5, **LEAF), tensor(5, **LEAF)
    for loss, message in [
        (product_op()(a, b)[0], "`product` has no backward, but `a` needs a gradient"),
        (product_op(product_by_a)(a, b)[0], "gives no gradient for `b`"),
        (product_op(product_by_b)(a.detach(), b)[1], "would ignore the gradient of its output `larger`"),
    ]:
        with pytest.raises(RuntimeError, match=message) as caught:
            loss.sum().backward()
        assert isinstance(caught.value, rt.Error)


def test_writing_in_place_is_refused_where_autograd_would_lose_track(tensor):
    op, plain, leaf = rt.torch.custom_op(add), tensor(5), tensor(5, requires_grad=True)
    before = plain.clone()
    for arguments, name in [((leaf, plain, plain), "x"), ((plain, plain, leaf * 2), "out")]:
        with pytest.raises(RuntimeError, match=f"writes `out` in place.*`{name}` requires grad"):
            op(*arguments)
    assert torch.equal(plain, before)
    op(leaf, leaf, whole := torch.zeros_like(plain, dtype=torch.int32))
    assert torch.equal(whole, (2 * leaf).int())

    loss = (leaf * leaf).sum()
    with torch.no_grad():
        op(plain, plain, leaf)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_double_backward(tensor):
    x = tensor(3, 4, **LEAF)
    with pytest.raises(RuntimeError, match="`squash` has no double backward"):
        torch.autograd.grad(squash_op()(x, None).sum(), x, create_graph=True)

    @rt.kernel
    def second(grad_grad_b: Array, grad_out: Array, a: Array, grad_grad_out: MutArray, grad_a: MutArray):
        if (i := thread.index_1d()) < len(a):
            grad_grad_out[i], grad_a[i] = grad_grad_b[i] * a[i], grad_grad_b[i] * grad_out[i]

    op = product_op(rt.torch.custom_op(product_by_b, outputs={"grad_b": "a"}, backward=second))
    assert torch.autograd.gradgradcheck(lambda b: op(x[1].detach(), b)[0], (tensor(4, **LEAF),))


def test_forward_mode_and_torch_func_are_refused(tensor, monkeypatch):
    monkeypatch.setenv("PYTORCH_JIT", "0")  # which spares it seconds of scripting
    op, x = squash_op(), tensor(3, 4)
    with torch.autograd.forward_ad.dual_level():
        torch.testing.assert_close(op(x, None), x.tanh())
        with pytest.raises(RuntimeError, match="no forward-mode derivative"):
            op(torch.autograd.forward_ad.make_dual(x, x), None)
    with pytest.raises(RuntimeError, match="cannot differentiate the op `squash`"):
        torch.func.grad(lambda x: op(x, None).sum())(x)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ("grad_out: Array, grad_xs: MutArray", "writes `grad_xs`, which is not .*did you mean `grad_x`"),
        ("grad_out: Array, x: MutArray", "writes `x`, which is not the gradient of an input"),
        ("grad_out: Array, grad_x: MutArray, scale: float = 1.0", "takes `scale`, which is not"),
        ("grad_out: Array, grad_x: MutArray, gain: Array", "must take `gain` as no array"),
        ("grad_out: Array, grad_bias: MutArray", "must allow `None` for `grad_bias`"),
        ("out: Array, grad_x: MutArray", "reads no gradient: it needs an `Array` called `grad_out`"),
    ],
)
def test_backward_parameters_that_match_nothing(import_source, parameters, message):
    module = import_source(f"from rutile import *\n@kernel\ndef back({parameters}): ...\n")
    with pytest.raises(rt.LaunchError, match=f"`back`, the backward of `squash`, {message}"):
        rt.torch.custom_op(squash, outputs={"out": "x"}, backward=module.back)
