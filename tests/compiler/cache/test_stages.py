import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import rutile as rt
from rutile import MutArray, i32, thread
from rutile.compiler import cache
from tests.support import HEADER, run_python

SCRIPT = """
import hashlib, json, math, sys
import numpy as np
import rutile as rt
from rutile import thread
from helpers import scaled

@rt.kernel(block=64, arch="sm_80")
def scramble(x, out, ld: int):
    i = thread.index_1d()
    if i < len(x):
        out[(i ^ i >> 1) + ld] = scaled(x[i]) + math.exp(x[i] - x[i])

x, out = np.ones(4096, rt.f32), np.zeros(4096, rt.f32)
compiled = scramble.over(4096).compile(x, out, 0)
code = [compiled.ir, compiled.llvm, compiled.ptx, compiled.cubin, compiled.resources, compiled.ledger]
loaded = [name for name in ("llvmlite", "z3") if name in sys.modules]
scramble.over(4096)(x, out, 0)
assert rt.device().name == "cpu" or loaded or not {"llvmlite", "z3"} & set(sys.modules)
print(json.dumps({"code": hashlib.sha256(repr(code).encode()).hexdigest(), "loaded": loaded, "sum": float(out.sum())}))
"""
HELPERS = "SCALE = 2\n\ndef scaled(v):\n    return v * SCALE\n"


def files(folder):
    """Writing an entry again would give it another inode."""
    return {path: path.stat().st_ino for path in folder.glob("*/*.rutile")}


def test_across_processes_hits_damage_and_edits(tmp_path, cache_folder, assembler):
    (tmp_path / "script.py").write_text(SCRIPT)

    def run(helpers, seed):
        (tmp_path / "helpers.py").write_text(helpers)
        result = run_python("-B", tmp_path / "script.py", PYTHONHASHSEED=str(seed))
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    cold = run(HELPERS, 1)
    assert (cold["loaded"], cold["sum"]) == (["llvmlite", "z3"], 3 * 4096)
    written = files(cache_folder)
    assert run(HELPERS, 2) == cold | {"loaded": []}
    assert files(cache_folder) == written

    assert run(HELPERS.replace("= 2", "= 4"), 3)["sum"] == 5 * 4096
    assert run(HELPERS.replace("v * ", "v / "), 4)["sum"] == 1.5 * 4096

    for path in written:
        contents = bytearray(path.read_bytes())
        contents[len(contents) // 2] ^= 1
        path.write_bytes(contents)
    assert run(HELPERS, 5) == cold


EDITED = """
import os, pathlib, time
import rutile
from rutile.compiler import cache

print(cache.key("test"))
prover = pathlib.Path(rutile.__file__).parent / "prove" / "prover.py"
key = cache.key("test", "late")
time.sleep(0.02)  # a file's clock lags by a tick
prover.write_text(prover.read_text() + "\\n")
os.utime(prover, (0, 0))  # as an installer might
import rutile.prove.prover
cache.put(key, b"made by code that the key does not describe")
print(cache.key("test"), os.path.exists(os.environ["RUTILE_CACHE_DIR"]))
"""


def test_an_edit_to_rutile_changes_every_key_and_stops_a_running_process_from_caching(tmp_path):
    shutil.copytree(Path(rt.__file__).parent, tmp_path / "rutile")
    outputs = [run_python("-c", EDITED, PYTHONPATH=str(tmp_path)).stdout.split() for _ in range(2)]
    assert [output[1:] for output in outputs] == [["None", "False"]] * 2
    assert len({cache.key("test"), outputs[0][0], outputs[1][0], "None"}) == 3


def rows(out: MutArray[i32], n: int, ld: int):
    row, column = thread.index_2d()
    if column < n:
        out[row * ld + column] = 1


def test_a_saved_proof_serves_only_the_launches_that_it_covers(cache_folder):
    def check(n, ld):
        return rt.kernel(rows, block=(8, 4))[2, 2].check(np.zeros(1024, i32), n, ld)["races"]

    first, written = check(10, 16), files(cache_folder)
    assert "ld >= n" in first.detail
    assert check(12, 20) == first
    with pytest.raises(rt.RaceError):
        check(12, 11)
    assert files(cache_folder) == written


def test_a_saved_proof_serves_neither_an_edited_kernel_nor_merged_arrays(import_source):
    source = (
        HEADER + "STEP = 1\n@rt.kernel\ndef shift(x, out):\n    i = thread.index_1d()\n    out[i * STEP] = x[i + 1]\n"
    )
    x, out = np.zeros(600), np.zeros(600)
    assert import_source(source).shift[2].check(x, out)["races"].status == "proved"
    with pytest.raises(rt.RaceError):
        import_source(source).shift[2].check(x, x)
    with pytest.raises(rt.RaceError):
        import_source(source.replace("STEP = 1", "STEP = 0"), "edited.py").shift[2].check(x, out)
