import numpy as np
import pytest

import rutile as rt
from rutile import Const, block, f32, thread, u32, u64
from tests.prove.verdicts import launch_of, zeros
from tests.support import on_device, refusal


def split(x):
    with rt.unsafe("it only moves bits"):
        low, high = rt.ptx("mov.b64 {%0, %1}, %2;", x, returns=(u32, u32), fallback=lambda x: (x, x >> 32))
        seven = rt.ptx("add.s64 %0, %1, %2;", 8, -1, returns=int, fallback=lambda a, b: a + b)
        rt.ptx("membar.gl;", fallback=lambda: None)
    return low, high, seven


def test_results_come_before_operands():
    words = on_device(split, u64([5 << 32 | 9]), like=np.zeros((1, 3), np.int64))
    assert words.tolist() == [[9, 5, 7]]


def test_a_constant_from_the_fallback_is_not_folded_into_the_gpus_code():
    @rt.kernel(block=1)
    def which(out):
        with rt.unsafe("it reads a register"):
            out[0] = rt.ptx("mov.u32 %0, %%smid;", returns=u32, fallback=lambda: 12345)

    ptx = which[1].compile(zeros()).ptx
    assert "%smid" in ptx
    assert "12345" not in ptx


def assigns(x):
    def fallback():
        nonlocal x
        x += 1

    rt.ptx("", fallback=fallback)


def never():
    raise NotImplementedError


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: rt.ptx("mov.b32 %0, %2;", x, returns=f32), "`%2` names nothing"),
        (lambda x: rt.ptx(f"mov.b32 %0, {x};", returns=f32), "must be a constant string"),
        (lambda x: rt.ptx("mov\0", x), "printable ASCII"),
        (lambda x: rt.ptx("", (x, x)), "must be a real number"),
        (lambda x: rt.ptx("", 2**64), "does not fit"),
        (lambda x: rt.ptx("", returns=complex), "takes real number types"),
        (lambda x: rt.ptx("", arch=90), '"sm_90"'),
        (lambda x: rt.ptx("", x, returns=(f32, f32), fallback=abs), "a tuple of 2 numbers"),
        (lambda x: rt.ptx("", x, fallback=3), "not a function"),
        (lambda x: rt.ptx("", fallback=never), "never returns"),
        (assigns, "assigns `x`"),
    ],
)
def test_refusals(function, words):
    def waived(x):
        with rt.unsafe("it is refused"):
            function(x)

    assert words in str(refusal(waived, f32(1)))


def test_it_needs_unsafe():
    assert "needs `rt.unsafe`" in str(refusal(lambda: rt.ptx("membar.gl;")))


def test_the_prover_learns_nothing_from_a_fallback():
    def trusting(out, use: Const[str]):
        tile, t = block.shared(8, u32), thread.idx.x
        tile[t] = t
        with rt.unsafe("the fallback may differ from the PTX"):
            i = rt.ptx("mov.u64 %0, 0;", returns=int, fallback=thread.index_1d)
            zero = rt.ptx("mov.u32 %0, %laneid;", returns=u32, fallback=lambda: 0)
            rt.ptx("", fallback=lambda: tile[0] if use == "access" else block.sync())
        if use == "index":
            out[i] = 1
        if use == "condition" and zero:
            block.sync()
        if use == "barrier":
            out[thread.index_1d()] = tile[0]

    launch_of(trusting).check(zeros(), "none")
    for use in "index", "condition", "barrier", "access":
        with pytest.raises(rt.SafetyError):
            launch_of(trusting).check(zeros(), use)
