"""Tries each version of rustc once, since nothing promises that it leaves code as it was written."""

import functools
import re
import subprocess

from rutile.compiler.cache import store
from rutile.diagnostics.errors import CompileError
from rutile.rust.building import libcore, records
from rutile.rust.building.requests import ALWAYS, DEVICE
from rutile.rust.building.toolchain import Toolchain

# Jump threading would copy the barrier into both arms, where the threads of a block would wait at different ones.
_SOURCE = """
unsafe extern "C" {
    safe fn barrier();
    safe fn before();
    safe fn after();
}

#[unsafe(no_mangle)]
pub fn canary(is_first: bool, written: &mut u32, read: &u32) {
    let found = if is_first { before(); Some(*read) } else { None };
    barrier();
    if let Some(value) = found {
        *written = value;
        after();
    }
}
"""
_FLAGS = (*ALWAYS, *DEVICE, "--crate-type=rlib", "--edition=2024", "--emit=llvm-ir=-", "-")
_HELP = "set RUSTC to an earlier release, such as by `RUSTC=$(rustup which rustc --toolchain 1.95)`"
_passed: set[Toolchain] = set()


def has_passed(toolchain: Toolchain) -> bool:
    return toolchain in _passed or records.read(_key(toolchain)) is not None


def check(toolchain: Toolchain) -> None:
    if has_passed(toolchain):
        return
    done = subprocess.run([toolchain.rustc, *_FLAGS], cwd="/", input=_SOURCE.encode(), capture_output=True)
    if done.returncode:
        raise CompileError(f"{toolchain} cannot compile a small test:\n{done.stderr.decode(errors='replace').strip()}")
    text = done.stdout.decode(errors="replace")
    if len(re.findall(r"(?:call|invoke) void @barrier\(", text)) != 1:
        raise CompileError(f"{toolchain} copies barriers, so its kernels could hang", help=_HELP)
    if re.search(r"^define .*\bnoalias\b", text, re.M):
        raise CompileError(f"{toolchain} marks references `noalias`, so its kernels could miss writes", help=_HELP)
    _check_llvm(toolchain, text)
    _passed.add(toolchain)
    store.write(_key(toolchain), b"")


def _check_llvm(toolchain: Toolchain, text: str) -> None:
    """An LLVM reads what earlier ones wrote, and only by luck what later ones did."""
    import llvmlite.binding as llvm

    ours = llvm.llvm_version_info[0]
    if int(toolchain.llvm.partition(".")[0]) > ours:
        try:
            llvm.parse_assembly(text, llvm.create_context()).close()
            libcore.core_text(toolchain)
        except RuntimeError:
            message = f"{toolchain} is too new for llvmlite, whose LLVM {ours} cannot read what it writes"
            raise CompileError(message, help=f"upgrade llvmlite, or {_HELP}") from None


@functools.cache
def _key(toolchain: Toolchain) -> str:
    import llvmlite

    return records.key_of("canary", toolchain.rustc, toolchain.description, llvmlite.__version__, _SOURCE, _FLAGS)
