import dataclasses
import enum
import os
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import rutile as rt
from rutile import f32, f64, i16, i32, u8, u32, u64
from tests.rust.support import line_of, load, skip_without_rustc
from tests.support import ROOT, run_python

SOURCE = Path(__file__).with_name("kernels") / "passing.rs"


@pytest.fixture
def module():
    return load(SOURCE)


def floats(*shape):
    return np.random.default_rng(shape).standard_normal(shape, f32)


@pytest.mark.parametrize("shape", [(1000,), (10, 3, 7), (0,)])
def test_slices_from_contiguous_arrays_of_any_rank(module, shape):
    a, b, c = floats(*shape), floats(*shape) * 2, np.zeros(shape, f32)
    module.vecadd.over(max(a.size, 1))(a, c=c, b=b)
    np.testing.assert_array_equal(c, a + b)


def test_slices_from_tensors_and_buffers_keep_their_checks_when_launches_repeat(module):
    torch = pytest.importorskip("torch")
    place = "cuda" if "cuda" in str(rt.device()) else "cpu"
    for size in [*[64] * 4, *range(65, 72)]:
        a, c = torch.arange(2.0 * size, device=place), rt.zeros(size, f32)
        module.vecadd[1](a[:size], a[size:], c)
        np.testing.assert_array_equal(c.numpy(), 2 * np.arange(size) + size)
    with pytest.raises(rt.LaunchError, match="`a` must be contiguous"):
        module.vecadd[1](a[::2], a[size:], c)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda a, b, c: (a.astype(f64), b, c),
            "`a` is a `&\\[f32\\]`, so it must be an array of f32, but it holds f64",
        ),
        (lambda a, b, c: (a, b, a), "`c` is mutable, but it shares memory with `a`"),
        (lambda a, b, c: (a, b[::-1], c), "`b` must be contiguous"),
        (lambda a, b, c: (a, b.reshape(2, 4)[:, :3], c), "`b` must be contiguous"),
        (lambda a, b, c: (a, b, np.broadcast_to(c, 8)), "`c` is mutable in the kernel, but this array is read-only"),
        (lambda a, b, c: (a, 1.0, c), "`b` must be an array"),
        (lambda a, b, c: (a, b), "missing a required argument: 'c'"),
    ],
)
def test_arguments_are_checked_with_nothing_run(module, change, message):
    a, b, c = floats(8), floats(8), np.zeros(8, f32)
    with pytest.raises(rt.LaunchError, match=message):
        module.vecadd[1](*change(a, b, c))
    assert not c.any()


@pytest.mark.parametrize("options", [{"block": (4, 2)}, {}])
def test_an_index_for_one_axis_refuses_a_launch_along_two(module, options):
    with pytest.raises(rt.LaunchError, match=r"unique only in a 1-D launch|never reads"):
        module.vecadd.options(**options)[1, 1 if options else 2](floats(8), floats(8), floats(8))


@dataclasses.dataclass
class Particle:
    mass: f64
    position: tuple[f32, f32]
    is_fixed: bool


class Step(NamedTuple):
    scale: int
    forces: np.ndarray
    mode: object
    offsets: tuple


Mode = enum.Enum("Mode", ["PUSH", "PULL_BACK"])


def particles():
    return np.array([(2, (0, 0), False), (4, (7, 7), True), (1, (0, 0), False)], rt.dtype(Particle))


def test_structs_from_dataclasses_and_enums_by_name_or_value(module):
    forces = np.arange(6, dtype=f32).reshape(3, 2)
    for mode, sign in (Mode.PUSH, 1), (Mode.PULL_BACK, -1), (4, -1), (1, 1):
        module.advance[1](Step(2, forces, mode, (0.5, -3)), moved := particles())
        assert [tuple(each) for each in moved["position"]] == [(0.5, sign - 3), (7, 7), (8 * sign + 0.5, 10 * sign - 3)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"scale": 256}, "`step.scale` must be a number that fits `u8`"),
        ({"mode": 2}, r"requires `step.mode` to be one of Push \(1\), PullBack \(4\), but `step.mode` is 2"),
        ({"forces": floats(2, 3)}, r"requires `step.forces.shape\[1\]` to be 2"),
        ({"mode": enum.IntEnum("Mode", "PUSH PULL_BACK").PULL_BACK}, "which is 2 in Python but 4 in Rust"),
        ({"offsets": (1,)}, "`step.offsets` must be a tuple of 2"),
    ],
)
def test_a_structs_fields_are_checked(module, change, message):
    with pytest.raises(rt.LaunchError, match=message):
        module.advance[1](Step(2, floats(3, 2), 1, (0, 0))._replace(**change), particles())


def test_records_must_have_the_structs_names_and_layout(module):
    step = Step(2, floats(3, 2), 1, (0, 0))
    with pytest.raises(rt.LaunchError, match="with the fields scale, forces, mode, offsets, but a `Particle` has mass"):
        module.advance[1](Particle(1, (0, 0), False), particles())
    other = np.dtype([("mass", f64), ("position", f32, 2), ("is_free", bool)], align=True)
    with pytest.raises(rt.LaunchError, match=r"records like `Particle` \(mass: f64 at 0, .*is_free: .* at 16"):
        module.advance[1](step, np.zeros(3, other))


def test_a_saved_kernel_converts_the_fields_of_a_struct(module, tmp_path):
    step, moved = Step(2, np.ones((3, 2), f32), 4, (0.5, -3)), particles()
    module.advance[1].compile(step, moved).save(tmp_path / "advance.rutile")
    rt.load_kernel(tmp_path / "advance.rutile")[1](step, moved)
    assert tuple(moved["position"][0]) == (-0.5, -4)


def test_types_that_ask_more_than_their_numbers_do(module, tmp_path):
    def sides(left, right):
        return np.array([right], rt.dtype(enum.Enum("Side", {"LEFT": left, "RIGHT": right})))

    words, out, launch, good = np.arange(24, dtype=u32), np.zeros(1, u32), module.picky[1], sides(1, 4)
    first = -words.ctypes.data % 32 // 4
    for _ in range(4):
        launch(2, good, lanes := words[first : first + 8], out)
    assert out[0] == (first + 4) // 2
    for arguments, message in [
        ((0, good, lanes), "requires `from` not to be 0"),
        ((2, sides(4, 1), lanes), r"an `Enum` like `Side` \(Left = 1, Right = 4; i32\)"),
        ((2, good, words[first + 4 : first + 12]), "`lanes` is not aligned: its address must be a multiple of 32"),
    ]:
        with pytest.raises(rt.LaunchError, match=message):
            launch(*arguments, out)
    assert "the enums in `from_`" in launch.check(2, good, lanes, out)["bounds"].detail
    with pytest.raises(rt.CompileError, match="cannot be saved: `lanes` needs 32-byte alignment"):
        launch.compile(2, good, lanes, out).save(tmp_path / "picky.rutile")
    with pytest.raises(rt.CompileError, match="all threads could write at once"):
        module.racy[1](out)


def test_a_cooperative_kernel_has_all_its_blocks_run_at_once(module):
    meet, arrived = module.meet.options(block=1), np.zeros(1, u32)
    with pytest.raises(rt.LaunchError, match="must run at once"):
        meet[10**6].check(arrived)
    meet[100](arrived)
    assert arrived[0] == 100


def test_what_is_no_option_and_no_path(module):
    with pytest.raises(rt.LaunchError, match="did you mean `shared_bytes`"):
        module.pairs.options(shared_byte=1)
    with pytest.raises(rt.CompileError, match="or of a Cargo package, not 3"):
        rt.rust.load(3)


def test_the_attributes_give_the_block_and_the_shared_memory(module):
    xs, out = np.arange(9, dtype=u32), np.zeros(4, u32)
    module.pairs[1](4, xs, out)
    assert out.tolist() == [13, 9, 5, 1]
    compiled = module.pairs[1].compile(4, xs, out)
    assert re.search(r"\.reqntid 128, 1, 1\s+\.minnctapersm 2", compiled.ptx)
    assert compiled.resources.shared_bytes >= 512


@pytest.mark.parametrize(
    ("options", "grid", "rows", "message"),
    [
        ({}, 1, 5, r"requires `xs.len\(\) ?>= ?rows ?\* ?2 ?\+ ?1`, but `xs.shape\[0\]` is 9, `rows` is 5"),
        ({"block": 256}, 1, 4, "launch bounds of 128 threads"),
        ({"block": (8, 2)}, 1, 4, "launch contract for 1-D launches"),
        ({"shared_bytes": 16}, 1, 4, "for 512 bytes of dynamic shared memory, but is given 16"),
    ],
)
def test_the_contract_is_checked(module, options, grid, rows, message):
    with pytest.raises(rt.LaunchError, match=f"{message}(.|\n)*pub fn pairs"):
        module.pairs.options(**options)[grid](rows, np.arange(9, dtype=u32), np.zeros(4, u32))


def test_raw_pointers_a_constant_and_an_empty_slice_that_is_not_null(module):
    source, target = rt.to_device(np.arange(32, dtype=f32)), rt.zeros(32, f32)
    for weights in (2, 10), (-1, 0):
        module.WEIGHTS.copy_from(np.array(weights, f32))
        for _ in range(3):
            module.raw.options(block=32)[1](source, target, rt.empty(0, u8))
        np.testing.assert_array_equal(target.numpy(), np.arange(32) * weights[0] + weights[1] + 1)


def test_the_arguments_choose_the_instance_of_a_generic_kernel(module):
    for dtype in i16, f64, i16:
        x, y = np.arange(5, dtype=dtype), np.ones(5, dtype)
        module.axpy[1](3, x, y)
        assert y.tolist() == [1, 4, 7, 10, 13]
    assert module.axpy[1].block == (64, 1, 1)
    with pytest.raises(rt.LaunchError, match="must be an array of i16, but it holds i32"):
        module.axpy[1](3, x, np.ones(5, i32))
    with pytest.raises(rt.CompileError, match=r"E0277.*cannot add `bool` to `bool`"):
        module.axpy[1](True, np.ones(5, bool), np.ones(5, bool))


def test_a_generic_kernel_can_be_tuned(module):
    x, y = np.arange(100, dtype=f64), np.ones(100, f64)
    rt.autotune(module.axpy, block=[32, 64]).over(100)(2, x, y)
    np.testing.assert_array_equal(y, 2 * x + 1)


def test_brackets_take_a_path_and_generic_arguments(module):
    out = np.zeros(3, u64)
    module["generic::vecadd<7>"][1](out)
    assert out.tolist() == [7, 7, 7]
    with pytest.raises(rt.LaunchError, match=r'do not say what `N` is.*module\["vecadd<N>"\]'):
        module["generic::vecadd"][1](out)
    with pytest.raises(AttributeError, match="has no kernel `vec_add`: did you mean `vecadd`"):
        module.vec_add  # noqa: B018
    assert dir(module) == ["WEIGHTS", "advance", "axpy", "meet", "pairs", "picky", "racy", "raw", "size", "vecadd"]
    assert module.vecadd.__doc__.strip() == "Adds two vectors."


def test_a_type_is_not_taken_for_another_of_its_name(module):
    module["size<twin::Lanes>"][1](out := np.ones(1, u64))
    assert out[0] == 0


def test_the_ledger_claims_only_what_was_checked(module):
    def statuses(ledger):
        return [ledger[row].status for row in ("ownership", "races", "barriers", "bounds")]

    safe = module.vecadd[1].audit(lambda a, b: a + b, floats(8), floats(8), np.zeros(8, f32))
    assert statuses(safe) == ["proved", "proved", "assumed", "checked at run time"]
    assert (safe["bounds"].detail, safe["algorithm"].status) == (f"checked on line {line_of(SOURCE, 'sum')}", "passed")
    unsafe = module.pairs[1].check(4, np.zeros(9, u32), np.zeros(4, u32))
    assert statuses(unsafe) == ["assumed"] * 4
    assert "`unsafe` on lines" in unsafe["races"].detail


def test_safe_slices_are_read_through_the_read_only_cache_with_one_test_each(module):
    ptx = module.vecadd[1].compile(floats(8), floats(8), floats(8)).ptx
    assert (ptx.count("ld.global.nc"), len(re.findall(r"(?m)^\s*setp", ptx))) == (2, 3)


def test_a_saved_kernel_keeps_its_contract_and_its_lines(module, tmp_path):
    xs, out = np.arange(9, dtype=u32), np.zeros(4, u32)
    module.pairs[1].compile(4, xs, out).save(tmp_path / "pairs.rutile")
    module.vecadd[1].compile(floats(8), floats(8), floats(8)).save(tmp_path / "vecadd.rutile")
    pairs, vecadd = (rt.load_kernel(tmp_path / f"{name}.rutile") for name in ("pairs", "vecadd"))
    pairs[1](3, xs, out[:3])
    assert out.tolist() == [9, 5, 1, 0]
    assert pairs[1].check(3, xs, out)["races"].status == "assumed"
    with pytest.raises(rt.LaunchError, match=r"requires `xs.len"):
        pairs[1](5, xs, out)
    with pytest.raises(rt.LaunchError, match="`xs` must be contiguous"):
        pairs[1](1, xs[::2], out)
    with pytest.raises(rt.LaunchError, match="shares memory"):
        vecadd[1](same := floats(8), floats(8), same)
    with pytest.raises(IndexError, match=r"a\[i\] \+ b\[i\]") as caught:
        vecadd[1](floats(7), floats(8), floats(8))
    assert caught.value.line == line_of(SOURCE, "sum")


def test_a_file_as_windows_saves_it_is_cached_and_then_needs_no_llvm_to_load(tmp_path):
    skip_without_rustc()
    text = 'use cuda_device::*;\n#[kernel]\npub fn größe(xs: &[u8]) {\n\tlet _ = ("é", xs[1]);\n}\n'
    (path := tmp_path / 'my "kernels" é.rs').write_text(text, encoding="utf-8-sig", newline="\r\n")
    with pytest.raises(IndexError, match=r':4:\d+\n.*\n4 \|     let _ = \("é", xs\[1\]\);\n  \| {19}\^{5}$'):
        rt.rust.load(path).größe[1](np.zeros(1, u8))
    code = f"import sys, rutile as rt; print(dir(rt.rust.load({os.fspath(path)!r})), 'llvmlite.binding' in sys.modules)"
    assert run_python("-c", code).stdout == "['größe'] False\n"


def test_the_example_in_the_manual(tmp_path, monkeypatch):
    skip_without_rustc()
    rust, python = re.findall(r"(?ms)^```\w+\n(.*?)^```", (ROOT / "docs" / "rust.md").read_text(encoding="utf-8"))
    monkeypatch.chdir(tmp_path)
    Path("kernels.rs").write_text(rust, encoding="utf-8")
    exec(python, names := {})
    assert names["y"].tolist() == [*range(1, 2000, 2)]
