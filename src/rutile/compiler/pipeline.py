"""The compiler's phases in order. Each function imports the heavy ones itself, so `import rutile` stays quick."""

from __future__ import annotations

import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from types import FunctionType
from typing import TYPE_CHECKING

from rutile.codegen import abi
from rutile.codegen.abi import Tuning
from rutile.codegen.architectures import Architecture
from rutile.compiler.compiled import GpuCode
from rutile.compiler.limits import check_limits
from rutile.compiler.program import Program, Specialisation
from rutile.diagnostics.errors import PerformanceWarning
from rutile.frontend.host import ArrayProbe
from rutile.frontend.signature import Signature
from rutile.ir import analysis, ops
from rutile.ir.verify import verify
from rutile.optimize.aliases import merge_arrays
from rutile.optimize.dead_code import remove_dead_code
from rutile.prove.ownership import check_ownership

if TYPE_CHECKING:
    from rutile.codegen.llvm import HostCode

_EXTRA_PYTHON_FRAMES = 10_000

_lock = threading.RLock()


@contextmanager
def _compiling() -> Iterator[None]:
    """One thread compiles at a time, with room to recurse: each `elif` nests, and takes several frames."""
    with _lock:
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(limit + _EXTRA_PYTHON_FRAMES)
        try:
            yield
        finally:
            sys.setrecursionlimit(limit)


def build_program(function: FunctionType, signature: Signature, block: ops.Dim3, probe: ArrayProbe) -> Program:
    from rutile.frontend.lower import lower

    with _compiling():
        lowered = lower(function, signature, block, probe)
        kernel = lowered.kernel
        check_ownership(kernel)
        remove_dead_code(kernel)
        verify(kernel)
    layout = abi.argument_layout(kernel)
    check_limits(kernel, layout)
    for message, span in lowered.warnings:
        warnings.warn_explicit(message, PerformanceWarning, span.file.path, span.line)
    writes = analysis.writes(kernel)
    written = frozenset(position for position, array in enumerate(kernel.arrays) if array in writes)
    return Program(kernel, lowered.guards, lowered.captured, written, analysis.grid_axes_read(kernel), layout)


def _merged(program: Program, facts: Specialisation) -> ops.Kernel:
    return merge_arrays(program.kernel, facts.merged) if facts.merged else program.kernel


def compile_for_gpu(program: Program, facts: Specialisation, tuning: Tuning, architecture: Architecture) -> GpuCode:
    from rutile.codegen import gpu, llvm

    with _compiling():
        kernel = _merged(program, facts)
        module = gpu.generate(kernel, facts.dense, tuning, architecture)
        return GpuCode(
            kernel, architecture, module.symbol, *llvm.to_ptx(module, architecture), module.sites, tuning.min_blocks
        )


def compile_for_host(program: Program, facts: Specialisation, tuning: Tuning) -> tuple[HostCode, list[abi.Site]]:
    from rutile.codegen import host, llvm

    with _compiling():
        module = host.generate(_merged(program, facts), facts.dense, tuning)
        return llvm.to_host_code(module), module.sites
