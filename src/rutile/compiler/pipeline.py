"""The compiler's phases in order. Each function imports the heavy ones itself, so `import rutile` stays quick."""

from __future__ import annotations

import os
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from types import FunctionType
from typing import TYPE_CHECKING

from rutile.codegen import abi
from rutile.codegen.abi import Tuning
from rutile.codegen.architectures import Architecture
from rutile.compiler import cache
from rutile.compiler.compiled import GpuCode
from rutile.compiler.imported import ImportedProgram
from rutile.compiler.limits import check_limits
from rutile.compiler.prebuilt import Bitcode, PrebuiltProgram
from rutile.compiler.program import Merged, Program
from rutile.compiler.shared_memory import SharedMemory
from rutile.diagnostics.errors import PerformanceWarning, SafetyError, blame_launch
from rutile.frontend.fingerprints import ArrayProbe
from rutile.frontend.signature import Signature
from rutile.frontend.sizing import size_at_launch
from rutile.ir import analysis, ops
from rutile.ir.copying import copy_kernel
from rutile.ir.verify import verify
from rutile.optimize.aliases import merge_arrays
from rutile.optimize.claims import check_claims
from rutile.optimize.dead_code import remove_dead_code
from rutile.optimize.devices import check_for_gpus
from rutile.optimize.tensor_memory import check_tensor_memory
from rutile.prove.ownership import check_ownership
from rutile.prove.tensor.tiles import check_tiles
from rutile.prove.tickets import TicketCheck, check_tickets

if TYPE_CHECKING:
    from rutile.codegen.llvm import HostCode
    from rutile.frontend.lower import Mapper
    from rutile.prove.proof import Numbers, Proof

_EXTRA_PYTHON_FRAMES = 10_000

_lock = threading.RLock()
# A child forked while another thread compiles would wait for ever for this lock, or for one of LLVM's.
os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


@contextmanager
def compiling() -> Iterator[None]:
    """One thread compiles at a time, with room to recurse: each `elif` nests, and takes several frames."""
    with _lock:
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(limit + _EXTRA_PYTHON_FRAMES)
        try:
            yield
        finally:
            sys.setrecursionlimit(limit)


def build_program(
    function: FunctionType,
    signature: Signature,
    block: ops.Dim3,
    cluster: ops.Dim3,
    probe: ArrayProbe,
    mapper: Mapper | None = None,
) -> Program:
    from rutile.frontend.lower import lower

    with compiling():
        lowered = lower(function, signature, block, cluster, probe, mapper)
        as_written, shapes = size_at_launch(lowered.kernel)
        check_ownership(as_written)
        check_tiles(as_written)
        kernel = _optimised(copy_kernel(as_written))
        check_for_gpus(kernel)
        check_claims(kernel)
        check_tensor_memory(kernel)
    check_limits(kernel, abi.argument_layout(kernel))
    for message, span in lowered.warnings:
        warnings.warn_explicit(message, PerformanceWarning, span.file.path, span.line)
    writes = analysis.writes(kernel)
    written = frozenset(position for position, array in enumerate(kernel.arrays) if array in writes)
    axes = analysis.grid_axes_read(kernel)
    shared = SharedMemory.of(as_written, shapes)
    host = lowered.guards, lowered.captured
    return Program(kernel, as_written, *host, written, axes, shared, is_partitioned=mapper is not None)


def _optimised(kernel: ops.Kernel) -> ops.Kernel:
    remove_dead_code(kernel)
    verify(kernel)
    return kernel


def prove(program: Program, merged: Merged, numbers: Numbers) -> Proof:
    """A proof for a launch, and for others like it. Without one, a `SafetyError`."""
    from rutile.compiler.cache import stages
    from rutile.prove.proof import Proof

    if isinstance(program, ImportedProgram):
        return program.proof_for(numbers)
    if program.is_partitioned:
        return Proof((), (), (), (), (), (), False, (), ())
    with compiling():
        return stages.proof(program.as_written, merged, numbers, lambda: _prove(program, merged, numbers))


def _prove(program: Program, merged: Merged, numbers: Numbers) -> Proof:
    from rutile.prove import prover

    if not merged:
        return prover.prove(program.as_written, numbers)
    try:
        return prover.prove(merge_arrays(program.as_written, merged), numbers)
    except SafetyError as error:
        prover.prove(program.as_written, numbers)  # if this fails too, the merging is not to blame
        copy, original = (program.kernel.arrays[position].name for position in merged[0])
        note = f"in this launch `{original}` and `{copy}` are one array"
        raise blame_launch(error, note, "this kernel cannot work in place: pass a copy of one") from None


def with_ticket_checks(program: Program, tickets: Sequence[TicketCheck]) -> Program:
    with compiling():
        return replace(program, kernel=_optimised(check_tickets(program.as_written, tickets)))


def launcher_code() -> bytes | None:
    """`launcher.ll` as machine code. None if it is not in the cache, and making it would mean loading LLVM."""
    key = cache.key("launcher", os.uname().machine, header := bytes.__basicsize__ - 1)
    if not (code := cache.get(key)) and "llvmlite.binding" in sys.modules:
        from importlib import resources

        from rutile.codegen import llvm

        text = resources.files("rutile.codegen").joinpath("launcher.ll").read_text(encoding="utf-8")
        with compiling():
            cache.put(key, code := llvm.to_bare_code(text.replace("BYTES_HEADER", str(header))))
    return code


def compile_for_gpu(program: Program, tuning: Tuning, architecture: Architecture) -> GpuCode:
    if isinstance(program, PrebuiltProgram) and isinstance(program.code, GpuCode):
        return program.code
    from rutile.codegen import externs, gpu, gpu_tensor
    from rutile.compiler.cache import stages

    with compiling():
        kernel = program.kernel
        architecture = gpu_tensor.architecture_for(kernel, architecture)
        module = gpu.generate(kernel, tuning, architecture)
        definitions = externs.link(module.calls, architecture, tuning)
        llvm, ptx = stages.ptx(module, architecture)
        code = GpuCode(kernel, architecture, module, llvm, definitions.added_to(ptx), definitions)
        return code.with_user_ptx_accepted().with_externs_accepted()


def compile_for_host(program: Program, tuning: Tuning) -> tuple[HostCode, list[abi.Site], list[abi.PrintSite]]:
    from rutile.codegen import host, llvm
    from rutile.compiler.cache import stages

    with compiling():
        if isinstance(program, PrebuiltProgram) and isinstance(code := program.code, Bitcode):
            module = host.HostModule(llvm.from_bitcode(code.image), code.sites, code.print_sites, code.level)
        else:
            module = host.generate(program.kernel, tuning)
        return llvm.load_host_object(stages.host_object(module)), module.sites, module.print_sites
