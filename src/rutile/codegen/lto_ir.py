"""A kernel as LTO-IR. libNVVM reads current LLVM IR only for sm_100 and later.

It is given the IR as generated, since LLVM's optimiser brings in attributes and intrinsics that are newer than it is.
"""

import re
from collections.abc import Sequence

from rutile.codegen import libdevice, nvidia
from rutile.codegen.architectures import Architecture
from rutile.codegen.writer import quoted

OLDEST_CAPABILITY = 100

# What CUDA 13.0 takes in place of the intrinsics that it lacks.
_SUBSTITUTES = {
    "@llvm.nvvm.barrier.cta.sync.aligned.all(": "@llvm.nvvm.bar.sync(",
    "call float @llvm.arithmetic.fence.f32(": 'call float asm "mov.f32 $0, $1;", "=f,f"(',
    "call double @llvm.arithmetic.fence.f64(": 'call double asm "mov.f64 $0, $1;", "=d,d"(',
}
_PRODUCT_ALONE = re.compile(r"= fmul (?:afn arcp )?(float|double) ([%\w.]+), ([%\w.]+)")


def from_llvm_ir(text: str, symbol: str, called: Sequence[str], architecture: Architecture) -> bytes:
    """`called` are the statements of PTX that define what its inline PTX calls."""
    body = re.sub(r"^declare .*@llvm\.arithmetic\.fence.*$", "", text, flags=re.MULTILINE)
    for intrinsic, substitute in _SUBSTITUTES.items():
        body = body.replace(intrinsic, substitute)
    body = _PRODUCT_ALONE.sub(_rounded_product, body)
    body += "".join(f"declare {type} @llvm.nvvm.mul.rn.{type[0]}({type}, {type})\n" for type in ("float", "double"))
    head = nvidia.EMPTY_NVVM_MODULE.replace("!0", f"!{len(body)}")  # a number that no other node has
    head = head.replace("i32 2, i32 0", "i32 2, i32 0, i32 3, i32 1")  # with the version of its line numbers
    assembly = quoted("\n".join(called).encode())
    # A kernel that is not in `llvm.used` links without complaint, to nothing.
    used = f'@llvm.used = appending global [1 x ptr] [ptr @{symbol}], section "llvm.metadata"'
    library = libdevice.bitcode() if libdevice.calls(text) else b""
    return nvidia.run_nvvm(f"{head}module asm {assembly}\n{used}\n{body}", architecture, library)


def _rounded_product(found: re.Match[str]) -> str:
    """nvJitLink fuses any other product with a sum, unless whoever links it says not to."""
    type, a, b = found.groups()
    return f"= call {type} @llvm.nvvm.mul.rn.{type[0]}({type} {a}, {type} {b})"
