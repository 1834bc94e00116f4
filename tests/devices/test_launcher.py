"""The native launcher. What it calls is its caller's choice, and here that is a function which records its frame."""

import ctypes
import itertools
import struct

import pytest

from rutile.devices import launcher
from rutile.devices.addresses import Alignment, Apart, Distance
from rutile.devices.cuda.calls import lay_out
from rutile.devices.script import Script
from rutile.runtime import interop
from rutile.runtime.shortcuts.tensors import native_form
from tests.support import run_python

SHAPE = (2, 3, 4), (5, 6, 7), 8


class Recorded:
    def __init__(self, format, arguments, changing, tensors=None, conditions=()):
        import llvmlite.binding  # noqa: F401

        assert launcher.is_ready()
        self.calls, fields = [], format.replace("0H", "").split()

        def record(config, kernel, pointers, extra):
            found = [
                struct.unpack(field, ctypes.string_at(pointers[at], struct.calcsize(field)))[0]
                for at, field in enumerate(fields)
            ]
            self.calls.append((struct.unpack("7IPPI", ctypes.string_at(config, 52)), found))
            return 0

        address = ctypes.c_void_p
        self._target = ctypes.CFUNCTYPE(ctypes.c_int, address, address, ctypes.POINTER(address), address)(record)
        frame, self.pack = lay_out(SHAPE, struct.Struct("@" + format.replace(" ", "")), arguments, changing)
        driver = launcher.Driver(launcher.address_of_function(self._target), 0, 0, 0, 0)
        self.misses = launcher.make(driver, frame, tensors or {}, conditions)


def test_each_argument_arrives_whether_it_changes_or_not():
    given, other = [1, True, b"ab", 2.5, -3, 0.5, 7], [9, False, b"cd", 1.5, -4, 0.25, 8]
    for changes in itertools.product((False, True), repeat=len(given)):
        changing = [at for at in range(len(given)) if changes[at]]
        call = Recorded("Q ? 0H2s d h f B", given, changing)
        assert not call.misses(call.pack(77, *[other[at] for at in changing]))
        expected = [new if change else old for old, new, change in zip(given, other, changes, strict=True)]
        assert call.calls == [((2, 3, 4, 5, 6, 7, 8, 77, 0, 0), expected)]


@pytest.mark.parametrize(
    "condition", [Alignment(0, 15, 0), Alignment(1, 7, 4), Distance(0, 1, -3), Apart(0, 1, -8, 4), Apart(1, 0, 2, 5)]
)
def test_conditions_mean_what_they_do_in_python(condition):
    call, script = Recorded("Q Q", [0, 0], [0, 1], conditions=[condition]), Script()
    script.require(condition.written(script, dict(enumerate(script.unpack("args", 2)))))
    script.act("pass")
    misses = script.finish().or_else(lambda *_: True)
    pairs = list(itertools.product([*range(2**40, 2**40 + 20), 0, 2**48], repeat=2))
    assert [call.misses(call.pack(0, *pair)) for pair in pairs] == [bool(misses(*pair)) for pair in pairs]
    assert 0 < len(call.calls) < len(pairs)


def test_it_reads_tensors_as_python_does():
    torch = pytest.importorskip("torch")

    def tensor():
        return torch.ones(4, 6, dtype=torch.complex64)[1:, :3]

    example = tensor()
    call = Recorded("Q", [0], [], {0: native_form(example, interop.describe(example))})
    for alike in (example, tensor(), example._lazy_clone()):
        assert not call.misses(call.pack(0), alike)
        assert call.calls.pop()[1] == [alike.data_ptr()]
    shrunk, freed = tensor(), tensor()
    shrunk.untyped_storage().resize_(8 * 21 - 1)
    freed.untyped_storage().resize_(0)
    unlike = [example.conj(), torch._neg_view(example), example.to_sparse(), example.to("meta"), shrunk, freed]
    unlike += [example.contiguous(), example[:2], example[None], example.view(torch.float64), example.numpy(), None]
    unlike += [torch.nn.Parameter(example), torch._efficientzerotensor(4, 6, dtype=example.dtype)[1:, :3]]
    assert [call.misses(call.pack(0), each) for each in unlike] == [True] * len(unlike)
    assert torch.vmap(lambda row: row * call.misses(call.pack(0), row))(example[None]).all()
    assert not call.calls


def test_it_never_loads_llvm_and_is_kept_on_disk(tmp_path):
    ask = "from rutile.devices import launcher; import sys; print(launcher.is_ready(), 'llvmlite' in sys.modules)"
    scripts = ask, f"import llvmlite.binding; {ask}", ask
    answers = [
        run_python("-c", script, RUTILE_CACHE_DIR=str(tmp_path), RUTILE_CACHE_MB="8").stdout for script in scripts
    ]
    assert answers == ["False False\n", "True True\n", "True False\n"]
