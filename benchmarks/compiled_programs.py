"""The programs that `compiling.py` runs. Each prints the seconds of its import, and then of each kernel."""

from typing import NamedTuple


class Side(NamedTuple):
    imports: str
    kernel: str
    compiler: str
    launch: str


RUTILE = Side(
    imports="""
import numpy as np
import rutile as rt
from rutile import Array, MutArray, f32, thread
""",
    kernel="""
@rt.kernel(block=256)
def add(a: Array[f32], b: Array[f32], out: MutArray[f32]) -> None:
    i = thread.index_1d()
    if i < len(out):
        out[i] = a[i] + b[i]{difference}
""",
    compiler="""
def build(add):
    assert add.options(arch="sm_90").over(N).compile(*(np.empty(N, f32) for _ in range(3))).cubin
""",
    launch="add.over(N)(a, b, out)",
)

TRITON = Side(
    imports="""
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
""",
    kernel="""
@triton.jit
def add(a, b, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(a + i, i < n) + tl.load(b + i, i < n){difference}, i < n)
""",
    compiler="""
def build(add):
    types = {"a": "*fp32", "b": "*fp32", "out": "*fp32", "n": "i32", "BLOCK": "constexpr"}
    aligned = {(position,): [["tt.divisibility", 16]] for position in range(4)}  # as its launcher would find
    source = ASTSource(add, types, {"BLOCK": 1024}, aligned)
    assert triton.compile(source, target=GPUTarget("cuda", 90, 32)).asm["cubin"]
""",
    launch="add[(N // 1024,)](a, b, out, N, BLOCK=1024)",
)

SIDES = {"rutile": RUTILE, "triton": TRITON}

_TENSORS = """
import torch
a, b, out = (torch.rand(N, device="cuda") for _ in range(3))
torch.cuda.synchronize()
"""
_LAUNCHER = """
def build(add):
    {launch}
    torch.cuda.synchronize()
"""


def _timed(code: str) -> str:
    return f"start = time.perf_counter()\n{code}\nseconds.append(time.perf_counter() - start)"


def _printing_seconds(*parts: str) -> str:
    return "\n".join(["import time", "N, seconds = 2**20, []", *parts, "print(seconds)"])


IMPORTING = {
    "rutile": _printing_seconds(_timed("import rutile")),
    "decorating": _printing_seconds(_timed(RUTILE.imports + RUTILE.kernel.format(difference=""))),
    "numpy": _printing_seconds(_timed("import numpy")),
}


def program(side: Side, kernels: int, launches: bool) -> str:
    """Each kernel after the first adds a constant of its own, so that no cache can answer for it."""
    before, build = (_TENSORS, _LAUNCHER.format(launch=side.launch)) if launches else ("", side.compiler)
    sources = (side.kernel.format(difference=f" + {number}.5" if number else "") for number in range(kernels))
    return _printing_seconds(before, _timed(side.imports), build, *(_timed(f"{text}build(add)") for text in sources))
