"""Inline PTX from the IR on. With no GPU its fallbacks run, and the suite assembles the PTX."""

import re

import numpy as np
import pytest

import rutile as rt
from rutile import Const, i32, ptx, thread, u32
from tests.support import FLOATS, INTEGERS, marked_line

pytestmark = pytest.mark.usefixtures("assembler")


@rt.kernel(block=32)
def increment(text: Const[str], x):
    for turn in range(4):
        with rt.unsafe("registers only"):
            ptx("// the first piece", fallback=lambda: None)
            x[turn, thread.idx.x] = ptx(text, x[turn, thread.idx.x], returns=u32, fallback=lambda v: v + 1)  # here


def test_several_results_of_every_type():
    @rt.kernel(block=1)
    def swap(arrays):
        for x in arrays:
            kind = "pred" if x.dtype == np.bool_ else f"b{max(8 * x.dtype.itemsize, 16)}"
            with rt.unsafe("registers only"):
                text = f".reg .{kind} t; mov.{kind} t, %2; mov.{kind} %0, %3; mov.{kind} %1, t;"
                x[0], x[1] = ptx(text, x[0], x[1], returns=(x.dtype, x.dtype), fallback=lambda a, b: (b, a))

    arrays = tuple(np.array([-5, 0]).astype(dtype) for dtype in [np.bool_, *INTEGERS, *FLOATS])
    expected = [x[::-1].tobytes() for x in arrays]
    swap[1](arrays)
    assert [x.tobytes() for x in arrays] == expected


def test_special_registers_many_operands_and_side_effects():
    @rt.kernel(block=32)
    def lanes(out):
        t = u32(thread.idx.x)
        with rt.unsafe("registers only"):
            ptx("mov.u32 %0, %clock;", returns=u32, fallback=lambda: 0)
            text = "add.u32 %0, %1, %11; .reg .b32 l; mov.u32 l, %laneid; add.u32 %0, %0, l; mov.u32 l, %%laneid;"
            out[t] = ptx(text, t, *(u32(0),) * 9, u32(100), returns=u32, fallback=lambda *v: 2 * v[0] + v[10])

    out = np.zeros(32, i32)
    lanes[1](out)
    assert out.tolist() == list(range(100, 164, 2))
    assert "%clock" in lanes[1].compile(out).ptx


def test_the_text_stays_text():
    remark = '// $0 ${0:x} $$ $( | $) "quoted" \\ \\00 \\" { 100%'
    text = f".reg .pred p$;\r\nsetp.eq.u32 p$, %1, 7; add.u32 %0, %1, 1;\n@p$ bra $L_end;\n{{ }}\n$L_end:\t{remark}"
    x = np.zeros((4, 32), u32)
    increment[1](text, x)
    assert (x == 1).all()
    assert remark in increment[1].compile(text, x).ptx


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("frob.u32 %0, %1;", "frob"),
        ("\n\nadd.f64 %0, %1, %1;", "Arguments mismatch"),
        ("mov.u32 %0, %1", "syntax error"),
        ("mov.u32 %0, %1; }", "braces"),
        ("mov.u32 %0, %1; /*", "never closed"),
        ("mov.u32 %0, nowhere;", "nowhere"),
        ("mov.u32 %0, %clusterid.x;", "sm_90"),
    ],
)
def test_what_the_assembler_rejects(text, words):
    with pytest.raises(rt.CompileError, match=words) as caught:
        increment.options(arch="sm_80")[1].compile(text, np.zeros((4, 32), u32))
    assert caught.value.lines == [marked_line(increment)]


def test_what_the_linker_rejects():
    def call():
        with rt.unsafe("it is never run"):
            ptx(".extern .func missing(); call missing;")  # here

    with pytest.raises(rt.CompileError, match="Undefined reference to 'missing'") as caught:
        rt.kernel(call)[1].compile()
    assert caught.value.lines == [marked_line(call)]


def test_least_architecture():
    def cluster(out):
        with rt.unsafe("registers only"):
            out[0] = ptx("mov.u32 %0, %clusterid.x;", returns=u32, arch="sm_90")  # here

    assert rt.kernel(cluster, block=1, arch="sm_90")[1].compile(np.zeros(1)).cubin
    with pytest.raises(rt.CompileError, match="needs sm_90") as caught:
        rt.kernel(cluster, block=1, arch="sm_86")[1].compile(np.zeros(1))
    assert caught.value.lines == [marked_line(cluster)]
    with rt.device("cpu"), pytest.raises(rt.CompileError, match="`fallback=`") as caught:
        rt.kernel(cluster, block=1)[1](np.zeros(1))
    assert caught.value.lines == [marked_line(cluster)]


def test_the_version_of_ptx_rises_to_what_an_instruction_needs():
    @rt.kernel(block=32, arch="sm_90")
    def elect(out):
        with rt.unsafe("the whole warp comes here"):
            out[thread.idx.x] = ptx("elect.sync _|%0, -1;", returns=bool, arch="sm_90")

    compiled = elect[1].compile(np.zeros(32))
    assert ".version 8.0\n" in compiled.ptx
    assert compiled.cubin


def test_the_ledger_only_assumes():
    ledger = increment[1].check("mov.u32 %0, %1;", np.zeros((4, 32), u32))
    for row in ("ownership", "races", "barriers", "bounds"):
        assert ledger[row].status == "assumed"
        assert re.search(f"registers only\nthe PTX on lines .*{marked_line(increment)}", ledger[row].detail)
