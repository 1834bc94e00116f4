from pathlib import Path

import numpy as np
import pytest

import rutile as rt
from rutile import f32, f64, u32, u64
from tests.rust.support import line_of, load

SOURCE = Path(__file__).with_name("kernels") / "faults.rs"


@pytest.fixture
def module():
    return load(SOURCE)


@pytest.mark.parametrize(
    ("how", "marker", "kind", "message"),
    [
        (0, "index", IndexError, "the len is 8 but the index is (8|9|10)(.|\n)*in `third`, called from `panics`"),
        (1, "divide", ZeroDivisionError, "attempt to divide by zero\nin thread \\(5, 0, 0\\)"),
        (2, "unwrap", RuntimeError, "`Option::unwrap\\(\\)` on a `None`"),
        (3, "expect", RuntimeError, '^{é} "\n'),
        (4, "range", IndexError, "range|starts at"),
        (5, "result", RuntimeError, "`Result::unwrap\\(\\)` on an `Err`"),
        (6, "assert", AssertionError, "^{} is {not} allowed\n"),
        (7, "equal", AssertionError, "`left == right` failed"),
        (9, "string", IndexError, "range 1..2 splits a character"),
    ],
)
def test_a_panic_is_a_fault_at_its_line_and_the_device_goes_on(module, how, marker, kind, message):
    xs, out = np.arange(8, dtype=u32), np.zeros(8, u32)
    with pytest.raises(kind, match=message) as caught:
        module.panics[1](how, xs, out)
    assert isinstance(caught.value, rt.KernelFault)
    assert caught.value.line == line_of(SOURCE, marker)
    assert f"faults.rs:{caught.value.line}:" in str(caught.value)
    module.panics[1](8, xs, out)
    assert out.tolist() == xs.tolist()


def test_a_panic_ends_the_threads_that_wait_for_it(module):
    launch = module.deserts.options(block=64)[1]
    with pytest.raises(IndexError, match="the len is 3 but the index is 63") as caught:
        launch(np.ones(3, u32), np.zeros(1, u32))
    assert caught.value.line == line_of(SOURCE, "deserts")


@pytest.mark.parametrize(
    ("name", "arguments", "marker", "message"),
    [
        ("allocates", [np.zeros(4, u64)], "heap", "a kernel has no heap"),
        ("prints", [], "print", "print with `gpu_printf!`"),
        ("converts", [np.zeros(2, u64), np.zeros(1, f64)], "wide", "between a float and a 128-bit integer"),
        ("assembles", [], "assembly", "the host's assembly language"),
        ("waits_within", [9], "recursive", "is recursive, or is called through a pointer, cannot wait"),
        ("spins_within", [np.zeros(1, u32)], "spin", "is called through a pointer, cannot wait"),
        ("keeps_per_thread", [np.zeros(1, u32)], "local", "cannot use a `thread_local!`"),
        ("starts_as_address", [np.zeros(1, u32)], "address", "starts with an address"),
        ("points_to_abort", [], "abort", "cannot have a pointer to `.*abort"),
        ("follows_a_ring", [2, np.zeros(1, u32)], "ring", "lead back to themselves"),
        ("overflows_the_stack", [], "stack", "bytes of local variables"),
    ],
)
def test_what_a_gpu_cannot_do_is_refused_at_its_line(module, name, arguments, marker, message):
    with pytest.raises(rt.CompileError, match=message) as caught:
        module[name][1](*arguments)
    assert caught.value.lines[0] == line_of(SOURCE, marker)


@pytest.mark.parametrize(
    ("name", "message"), [("shares", "every thread would hold"), ("shares_cells", "write at once")]
)
def test_a_safe_kernel_cannot_give_all_threads_one_mutable_slice(module, name, message):
    with pytest.raises(rt.CompileError, match=f"`xs` is a `&.*{message}(.|\n)*pub fn {name}"):
        module[name][1](np.zeros(1, f32))
