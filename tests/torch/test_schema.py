import math
from dataclasses import dataclass
from typing import TypeVar

import pytest

import rutile as rt
from rutile import Array, Const, Distinct, MutArray, f32, i32, u64
from tests.support import HEADER
from tests.torch.kernels import add, squash_op

torch = pytest.importorskip("torch")

T = TypeVar("T")


def schema(op):
    return "(" + str(op._schema).partition("(")[2]


def test_mutation_comes_from_the_annotations():
    assert schema(rt.torch.custom_op(add)) == "(Tensor x, Tensor y, Tensor(a2!) out) -> ()"
    assert schema(squash_op()) == "(Tensor x, Tensor? bias, Scalar gain=1.) -> Tensor"

    @rt.kernel
    def every(a: Distinct[i32], b: "MutArray[T] | None", c: T, d: Const[int], e: u64, f: int | float, *, g: bool): ...

    wanted = "(Tensor a, Tensor(a1!)? b, Scalar c, SymInt d, Scalar e, Scalar f, *, bool g) -> ()"
    assert schema(rt.torch.custom_op(every)) == wanted


def test_numbers_defaults_and_keywords_reach_the_kernel(tensor):
    half = f32(0.5)

    @rt.kernel(block=1)
    def echo(
        out: MutArray[f32],
        count: Const[int],
        limit: float = math.inf,
        small: f32 = half,
        steps: tuple[int, ...] = (1, 2),
        weights: tuple[float, float] = (0.25, 4.0),
        mode: str = 'é"',
        *,
        source: Array[f32],
        flag: bool = False,
        extra: int | None = None,
    ):
        out[0], out[1], out[2] = len(rt.thread.local(count, f32)), limit, small
        out[3], out[4], out[5] = sum(steps), weights[1], mode == 'é"'
        out[6], out[7], out[8] = source[0], flag, -1 if extra is None else extra

    op, out = rt.torch.custom_op(echo, grid=1), tensor(9)
    source = torch.full_like(out, 7)
    op(out, 3, source=source)
    assert out.tolist() == [3, math.inf, 0.5, 3, 4, 1, 7, 0, -1]
    op(count=2, out=out, extra=5, flag=True, source=source, mode="", weights=(1, 2), steps=[1, 2, 3], small=2, limit=1)
    assert out.tolist() == [2, 1, 2, 6, 2, 0, 7, 1, 5]
    with pytest.raises(rt.LaunchError, match="`small` must be a number that fits `f32`"):
        op(out, 3, small=1e300, source=source)


def test_negative_zero_does_not_pass_for_a_default(tensor):
    @rt.kernel(block=1)
    def fill(out: MutArray[f32], value: float = 0.0):
        out[0] = value

    op, out = rt.torch.custom_op(fill), tensor(1)
    assert [op(out, *given) or str(out.item()) for given in ([-0.0], [])] == ["-0.0", "0.0"]


def test_a_tensor_does_not_pass_for_a_float(tensor):
    with pytest.raises(RuntimeError, match="argument 'gain'"):
        squash_op()(tensor(2, 2), None, tensor(requires_grad=True))


@dataclass
class Point:
    x: f32


@pytest.mark.parametrize(
    ("parameter", "message"),
    [
        ("p", "`p` has no annotation"),
        ("*p: Array", "`p` is starred"),
        ("p: Point", "`p` is a `.*Point`"),
        ("p: Array[Point]", "`p` is a `.*Point"),
        ("p: tuple[Array, Array]", "`p` is a `tuple"),
        ("p: Array | float", "`p` is a "),
        ("p: Callable", "`p` is a `.*Callable"),
        ("p: Array = None", "`p` defaults to `None`"),
        ("p: float | None = math.inf", "`p` has a default"),
        ("é: int", "`é` has a name"),
    ],
)
def test_parameters_that_no_schema_can_hold(import_source, parameter, message):
    imports = f"from typing import Callable\nfrom {__name__} import Point\n"
    module = import_source(f"{HEADER}{imports}@rt.kernel\ndef k(out: MutArray, {parameter}): ...\n")
    with pytest.raises(rt.LaunchError, match=f"`k` cannot be a PyTorch op, as its parameter {message}"):
        rt.torch.custom_op(module.k)
