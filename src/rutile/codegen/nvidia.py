"""NVIDIA's PTX assembler, which comes in a wheel and needs no driver."""

import functools
import os
import re
from dataclasses import dataclass
from typing import Any

from rutile.codegen.architectures import Architecture
from rutile.diagnostics.errors import DeviceError

INSTALL_HINT = "install Rutile's `cu13` extra, or `cu12` for a CUDA 12 driver"

_REGISTERS_OF_A_MULTIPROCESSOR = 65536


@dataclass(frozen=True)
class Resources:
    """What a kernel uses. Shared memory is for each block, and the rest for each thread."""

    registers: int
    shared_bytes: int
    local_bytes: int
    spill_bytes: int


@functools.cache
def _linker() -> Any:
    try:
        from cuda.bindings import nvjitlink

        nvjitlink.version()
    except (ImportError, RuntimeError) as error:
        raise DeviceError(f"assembling PTX needs NVIDIA's nvJitLink, which was not found: {INSTALL_HINT}") from error
    return nvjitlink


@functools.cache
def assembler_version() -> tuple[int, ...]:
    """The library reports no patch level, so its size stands for that."""
    major, minor = _linker().version()
    from cuda.pathfinder import load_nvidia_dynamic_lib

    return major, minor, os.path.getsize(load_nvidia_dynamic_lib("nvJitLink").abs_path)


def assemble(ptx: str, symbol: str, architecture: Architecture, threads: int | None) -> tuple[bytes, Resources]:
    """Given the block's `threads`, it also tries for full occupancy.

    nvJitLink makes relocatable code, for which ptxas spends registers with no thought of occupancy. So a kernel that
    just misses it is assembled again with the registers capped, and that is kept unless it spills.
    """
    cubin, resources = _link(ptx, symbol, architecture)
    if threads:
        warps = -(-threads // 32)
        blocks = architecture.resident_warps // warps
        allowed = _REGISTERS_OF_A_MULTIPROCESSOR // (32 * warps * blocks) // 8 * 8
        if blocks <= architecture.resident_blocks and allowed < resources.registers <= 2 * allowed:
            capped = _link(ptx, symbol, architecture, f"-Xptxas=-minnctapersm={blocks}")
            if capped[1].spill_bytes <= resources.spill_bytes:
                return capped
    return cubin, resources


def _link(ptx: str, symbol: str, architecture: Architecture, *extra: str) -> tuple[bytes, Resources]:
    linker = _linker()
    # nvJitLink's own disk cache would skip the assembler, and with it the report.
    options = [f"-arch={architecture.name}", "-lineinfo", "-no-cache", "-verbose", "-Xptxas=-v", *extra]
    handle, source = None, ptx.encode()

    def read(name: str) -> bytes:
        buffer = bytearray(getattr(linker, f"get_{name}_size")(handle))
        getattr(linker, f"get_{name}")(handle, buffer)
        return bytes(buffer)

    try:
        handle = linker.create(len(options), options)
        linker.add_data(handle, linker.InputType.PTX, source, len(source), f"{symbol}.ptx")
        linker.complete(handle)
        return read("linked_cubin"), _resources(read("info_log").decode(), symbol)
    except linker.nvJitLinkError as error:
        log = read("error_log").decode(errors="replace").rstrip("\0") if handle else ""
        message = f"nvJitLink could not assemble `{symbol}` for {architecture.name}: {error}\n{log}"
        raise DeviceError(message.rstrip(), call="nvJitLink", status=str(error)) from None
    finally:
        if handle:
            linker.destroy(handle)


def _resources(log: str, symbol: str) -> Resources:
    report = log.partition(f"Function properties for {symbol}")[2]

    def figure(pattern: str) -> int:
        return int(found[1]) if (found := re.search(pattern, report)) else 0

    return Resources(
        registers=figure(r"Used (\d+) registers"),
        shared_bytes=figure(r"(\d+) bytes smem"),
        local_bytes=figure(r"(\d+) bytes stack frame"),
        spill_bytes=figure(r"(\d+) bytes spill stores"),
    )
