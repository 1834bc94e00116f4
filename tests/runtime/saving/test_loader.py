import gc
import pickle
import weakref

import numpy as np
import pytest

import rutile as rt
from rutile import Array, Ascending, Const, MutArray, block, f32, i32, thread
from rutile.codegen import llvm, nvidia
from rutile.codegen.architectures import ARCHITECTURES
from rutile.runtime.launch import Launch
from rutile.runtime.saving import container
from tests.support import marked_line, run_python


@rt.kernel
def add(x: Array[f32], y: Array[f32], out: MutArray[f32]):
    """Adds."""
    i = thread.index_1d()
    if i < len(out):
        out[i] = x[i] + y[i]  # here


def floats(*shape):
    return np.arange(np.prod(shape), dtype=f32).reshape(shape)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """From one element and one block."""
    add[1].compile(floats(1), floats(1), floats(1)).save(path := tmp_path_factory.mktemp("saved") / "add.rutile")
    return path


def test_it_takes_any_length_grid_and_layout(saved, compilations):
    loaded, memory = rt.load_kernel(saved), rt.to_device(floats(20_000))
    assert isinstance(loaded, rt.Kernel)
    assert isinstance(loaded[1], rt.Launch)
    assert (loaded.__name__, loaded.__doc__, loaded._signature()) == ("add", "Adds.", add._signature())
    for form in slice(1), slice(0), slice(4096), slice(3, 1002), slice(None, None, 7), slice(None, None, -1):
        x, out = memory[form], rt.zeros(20_000, f32)[form]
        loaded[rt.cdiv(len(x), 256) + 3](x, out=out, y=np.broadcast_to(f32(2), len(x)))
        np.testing.assert_array_equal(out.numpy(), x.numpy() + 2)
    x, y = floats(700), floats(700)
    for arguments in (x, y, x), (y, x, x), (x, x, x):
        expected = arguments[0] + arguments[1]
        loaded.over(700)(*arguments)
        np.testing.assert_array_equal(x, expected)
    assert [function for function, *_ in compilations if function.__name__ == "add"] == []


def test_it_refuses_what_it_was_not_saved_for(saved):
    loaded, x, out = rt.load_kernel(saved), floats(8), floats(8)
    for arguments, message in [
        ((x, x.astype(float), out), "`y` must be an array of f32, but it holds f64"),
        ((x, floats(2, 4), out), "`y` must be 1-D, as when the kernel was saved, but it is 2-D"),
        ((x, 1.0, out), "`y` must be an array"),
        ((x, x), "wrong arguments for `add`: missing a required argument: 'out'"),
        ((x, out[::-1], out), "`out` is mutable, but it shares memory with `y`"),
        ((x, x, np.broadcast_to(out, 8)), "`out` is mutable in the kernel, but this array is read-only"),
    ]:
        with pytest.raises(rt.LaunchError, match=message):
            loaded[1](*arguments)
    with pytest.raises(rt.LaunchError, match=r"never reads `block\.idx\.y`"):
        loaded[4, 256](x, x, out)
    with pytest.raises(rt.LaunchError, match=r"was saved with `block=\(256, 1, 1\)`"):
        loaded.options(block=128)
    assert loaded.options(block=256, fma=True) is loaded
    np.testing.assert_array_equal(out, floats(8))


def test_faults_and_ledgers_are_as_from_the_source(saved):
    loaded, one = rt.load_kernel(saved), (floats(1), floats(1), floats(1))
    assert loaded[1].check(*one) == add[1].check(*one)
    assert loaded[1].compile(*one).ptx == add[1].compile(*one).ptx
    short = loaded[9].check(floats(4), floats(5), floats(5))
    assert (short["races"].status, short["bounds"].status) == ("proved", "checked at run time")
    faults = []
    for kernel in add, loaded:
        with pytest.raises(IndexError) as caught:
            kernel.over(300)(floats(300), floats(299), floats(300))
        faults.append((type(caught.value), str(caught.value), vars(caught.value)))
    assert faults[0] == faults[1]
    assert caught.value.line == marked_line(add)
    with pytest.raises(rt.CompileError, match="holds PTX but no earlier stage"):
        assert loaded[1].compile(*one).ir


def test_it_gets_shortcuts(saved, monkeypatch):
    launch, x, out = rt.load_kernel(saved).over(512), rt.to_device(floats(1024)), rt.zeros(512, f32)
    for _ in range(2):
        launch(x[:512], x[512:], out)
    with monkeypatch.context() as patch:
        patch.setattr(Launch, "_plan", None)
        launch(x[512:], x[512:], out)
    np.testing.assert_array_equal(out.numpy(), 2 * floats(1024)[512:])
    launch(x[::2], x[1::2], out)
    np.testing.assert_array_equal(out.numpy(), 4 * floats(512) + 1)


def test_it_can_be_deferred_and_recorded(saved):
    launch, x, out = rt.load_kernel(saved).over(300), rt.to_device(floats(300)), rt.zeros(300, f32)
    operation = launch.defer(x, x, out).then(launch.defer(x, out, x))
    operation.sync()
    graph = operation.graph()
    del launch, operation
    graph.replay()
    np.testing.assert_array_equal(x.numpy(), 9 * floats(300))


def test_it_can_be_pickled(saved):
    pickle.loads(pickle.dumps(rt.load_kernel(saved)))[1](x := floats(3), x, x)
    assert x.tolist() == [0, 2, 4]


def test_the_sanitizer_device_runs_its_compiled_code_and_an_audit_says_so(saved):
    loaded, x, out = rt.load_kernel(saved), floats(5), floats(5)
    with rt.device("sanitizer"):
        loaded[1](x, x, out)
    np.testing.assert_array_equal(out, 2 * x)
    ledger = loaded[1].audit(lambda x, y: x + y, x, x, out)
    assert (ledger["compiler"].status, ledger["algorithm"].status) == ("not examined", "passed")
    assert "sanitizer" not in ledger["algorithm"].detail


def test_a_large_launch_gets_tuned_code_from_a_small_example(reloaded):
    loaded = reloaded(add.over(1024), floats(1024), floats(1024), floats(1024))
    for size in 1024, 2**23, 2**23 + 3:
        arrays = [np.empty(size, f32) for _ in range(3)]
        assert loaded.over(size).compile(*arrays).ptx == add.over(size).compile(*arrays).ptx


def test_code_for_other_machines(saved, assembler):
    manifest, blobs = container.unpack(saved.read_bytes(), saved)
    bitcode = blobs[manifest["kernel"]["variants"][-1]["code"]["bitcode"]]
    assert "target" not in llvm.from_bitcode(bitcode)  # no triple, layout, processor or features
    compiled = rt.load_kernel(saved)[1].compile(floats(1), floats(1), floats(1))
    later, _ = compiled._code.assemble(ARCHITECTURES["sm_120"])
    assert later.startswith(b"\x7fELF")
    assert later != compiled.cubin


def test_with_no_assembler_it_saves_ptx(reloaded, monkeypatch):
    def missing():
        raise rt.DeviceError("no nvJitLink")

    @rt.kernel(block=1, arch="sm_86")
    def one(out):
        out[0] = 1

    with monkeypatch.context() as patch:
        patch.setattr(nvidia, "assembler_version", missing)
        loaded = reloaded(one[1], out := floats(1))
    code = loaded[1].compile(out)._code
    assert (code.cubin, code.architecture.name) == (None, "sm_86")
    with pytest.raises(rt.LaunchError, match=r"was saved for sm_86, which this GPU \(sm_80\) cannot run"):
        code.assemble(ARCHITECTURES["sm_80"])
    loaded[1](out)
    assert out[0] == 1


def test_preconditions_hold_in_shortcuts_too(reloaded):
    @rt.kernel(block=(8, 4))
    def fill(out: MutArray[i32], rows: int, n: int, ld: int, shift: int, flip: bool):
        row, col = thread.index_2d()
        if row < rows and col < n:
            out[row * ld + (n - 1 - col if flip else col) + shift] = row + 1

    loaded, out = reloaded(fill[1, 1], np.zeros(1, i32), 1, 1, 1, 0, False), rt.zeros(300, i32)
    for ld, shift, flip in (20, 0, False), (21, 3, False), (25, 2, True), (20, 1, True), (23, 0, True):
        out.copy_from(np.zeros(300, i32))
        loaded.over((9, 20))(out, 9, 20, ld, shift, flip)
        assert out.numpy()[shift:][: 9 * ld].reshape(9, ld).tolist() == [
            [r + 1] * 20 + [0] * (ld - 20) for r in range(9)
        ]
    assert loaded.over((9, 20)).check(out, 9, 20, 20, -1, True)["races"].status == "proved"
    with pytest.raises(rt.LaunchError, match=r"proved only given that .*ld >= n(.|\n)*`ld` is 19"):
        loaded.over((9, 20))(out, 9, 20, 19, 0, True)


def test_an_empty_array_needs_no_example(reloaded):
    @rt.kernel
    def number(out: MutArray[f32]):
        if (i := thread.index_1d()) < out.size:
            out[i // out.shape[1], i % out.shape[1]] = i

    loaded = reloaded(number[1], floats(1, 1))
    for shape in (3, 0), (0, 3), (30, 17):
        loaded.over(np.prod(shape))(out := np.zeros(shape, f32))
        np.testing.assert_array_equal(out, floats(*shape))


def test_grids_and_aliases_that_would_race_are_refused(reloaded):
    @rt.kernel(block=8)
    def mirror(x: Array[f32], out: MutArray[f32]):
        out[thread.idx.x] = x[7 - thread.idx.x]

    loaded, x = reloaded(mirror[1], floats(8), floats(8)), floats(8)
    with pytest.raises(rt.LaunchError, match=r"given that grid.dim.x == (.|\n)*`grid.dim.x` is 2"):
        loaded[2](floats(8), x)
    with pytest.raises(rt.LaunchError, match="passes `x` as `out` too: pass a copy"):
        loaded[1](x, x)
    np.testing.assert_array_equal(x, floats(8))


def test_a_proof_for_one_size_serves_that_size_and_those_checked_before_saving(reloaded):
    @rt.kernel(block=4)
    def spread(out: MutArray[i32], modulus: int):
        out[thread.idx.x * thread.idx.x % modulus] = 1

    spread[1].check(out := np.zeros(10, i32), 7)
    loaded = reloaded(spread[1], out, 10)
    loaded[1](out, 7)
    assert np.flatnonzero(out).tolist() == [0, 1, 2, 4]
    with pytest.raises(rt.LaunchError, match="`modulus` is 5"):
        loaded[1](out, 5)


@pytest.mark.gpu
def test_the_entries_of_a_validated_array_are_limited_as_the_proof_needs(reloaded):
    @rt.kernel(block=32)
    def mark(starts: Ascending[rt.i64], out: MutArray[i32]):
        if (i := thread.index_1d()) < len(starts) - 1:
            for k in range(starts[i], starts[i + 1]):
                out[2 * k] = i

    loaded, out = reloaded(mark[1], np.arange(3), np.zeros(4, i32)), rt.zeros(8, i32)
    loaded[1](rt.to_device([0, 1, 1, 4]), out)
    assert out.numpy()[::2].tolist() == [0, 2, 2, 2]
    for starts, message in ([0, 2, 1], "is declared `Ascending`"), ([0, 2**63 - 1], "entries of `starts` must be"):
        with pytest.raises(rt.KernelFault, match=message):
            loaded[1](rt.to_device(starts), out), rt.synchronize()


TABLE = np.array([(1, 2.5), (3, 4.5)], np.dtype([("count", "i1"), ("weight", "f8")], align=True))


def test_global_arrays_are_copied_unless_they_are_written(reloaded):
    offsets = rt.to_device(floats(4))[::2]

    @rt.kernel(block=2)
    def look_up(out: MutArray[f32]):
        t = thread.idx.x
        out[t] = TABLE[t].count * TABLE[t].weight + offsets[t]

    @rt.kernel(block=2)
    def overwrite():
        offsets[thread.idx.x] = 0

    loaded = reloaded(look_up[1], floats(2))
    with pytest.raises(rt.CompileError, match="cannot be saved: it writes `offsets`, which is not an argument"):
        reloaded(overwrite[1])
    offsets.free()
    for out in floats(2), *[rt.zeros(2, f32)] * 3:
        loaded[1](out)
        assert rt.to_device(out).numpy().tolist() == [2.5, 15.5]
    loaded[1].defer(out := rt.zeros(2, f32)).graph().replay()
    assert out.numpy().tolist() == [2.5, 15.5]


def test_a_tuned_launch_is_saved_with_its_settings(reloaded):
    @rt.autotune(tile=[4], block=lambda tile: tile)
    @rt.kernel
    def reverse(x: Array[f32], tile: Const[int], out: MutArray[rt.f64], scale: float = 1):
        shared, t = block.shared(tile, f32), thread.idx.x
        shared[t] = x[thread.index_1d()]
        block.sync()
        out[thread.index_1d()] = scale * shared[tile - 1 - t]

    loaded, out = reloaded(reverse.over(4), floats(4), np.zeros(4)), np.zeros(8)
    for _ in range(3):
        loaded.over(8)(floats(8), out, 2)
    assert out.tolist() == [6, 4, 2, 0, 14, 12, 10, 8]
    with pytest.raises(rt.LaunchError, match="`tile` must be 4"):
        loaded.over(8)(floats(8), out, tile=8)


def test_a_kernel_with_no_python_body_is_saved_for_the_gpu_alone(reloaded, assembler):
    twice = rt.extern("twice", "__device__ float twice(float x) { return 2 * x; }", ((f32,), f32))

    @rt.kernel(block=4)
    def double(x: MutArray[f32]):
        x[thread.idx.x] = twice(x[thread.idx.x])

    loaded = reloaded(double[1], x := floats(4))
    with rt.device("cpu"), pytest.raises(rt.LaunchError, match="has no code for the CPU device"):
        loaded[1](x)
    assert loaded[1].compile(x).cubin.startswith(b"\x7fELF")
    if rt.device().name != "cpu":
        loaded[1](x)
        assert x.tolist() == [0, 2, 4, 6]


def test_compiled_keeps_no_array_alive():
    @rt.kernel(block=1)
    def apply(function, out):
        out[0] = function()

    x, out = floats(1), floats(1)
    compiled = apply[1].compile((lambda held: lambda: held[0])(x), out)
    references = weakref.ref(x), weakref.ref(out)
    del x, out
    gc.collect()
    assert [reference() for reference in references] == [None, None]
    assert compiled.ledger["races"].status == "proved"


def test_another_process_runs_it_with_the_source_deleted(import_source, tmp_path):
    source = """
import rutile as rt
class Negative(ValueError): pass
def root(value):
    if value < 0:
        raise Negative(f"{value} has no root")
    return value ** 0.5
@rt.kernel(block=2)
def roots(x, function=lambda value: 2 * value):
    x[rt.thread.idx.x] = function(root(x[rt.thread.idx.x]))
"""
    script = """
import sys, numpy as np, rutile as rt
roots, x = rt.load_kernel(sys.argv[1]), np.array([4.0, 9.0])
roots[1](x, lambda value: 2 * value)
print(x)
try:
    roots[1](x - 5)
except ValueError as fault:
    print(type(fault).__name__, fault.line, fault.thread, "z3" in sys.modules, fault, sep="\\n")
"""
    import_source(source).roots[1].compile(np.zeros(2)).save(tmp_path / "roots")
    (tmp_path / "module.py").unlink()
    result = run_python("-c", script, tmp_path / "roots")
    assert result.stdout.startswith("[4. 6.]\nKernelFault[Negative]\n6\n(0, 0, 0)\nFalse\n-1.0 has no root"), (
        result.stderr
    )
    assert 'raise Negative(f"{value} has no root")' in result.stdout
    assert "in `root`, called from `roots`" in result.stdout
