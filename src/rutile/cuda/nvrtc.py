"""NVIDIA's compiler of CUDA C++, behind the disk cache. It needs no driver."""

import functools
import io
import json
import os
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from rutile.codegen.architectures import Architecture
from rutile.codegen.nvidia import INSTALL_HINT
from rutile.compiler import cache
from rutile.cuda import headers, logs
from rutile.cuda.source import Source
from rutile.diagnostics.errors import CompileError, DeviceError

Target = Literal["program", "relocatable", "ltoir"]

_MISSING = f"compiling CUDA C++ needs NVIDIA's NVRTC and cuda-core, which were not found: {INSTALL_HINT}"
_FIRST_WITH_OWN_CACHE = (12, 9)


class Output(NamedTuple):
    image: bytes  # a cubin, or LTO-IR
    ptx: str  # empty with LTO-IR
    log: str  # with the assembler's report of resources
    symbols: list[str]  # the mangled form of each name that was asked for


@functools.cache
def version() -> tuple[int, ...]:
    """The library reports no patch level, so its size stands for that."""
    try:
        from cuda.bindings import nvrtc
        from cuda.pathfinder import load_nvidia_dynamic_lib

        return *nvrtc.nvrtcVersion()[1:], os.path.getsize(load_nvidia_dynamic_lib("nvrtc").abs_path)
    except (ImportError, RuntimeError) as error:
        raise DeviceError(_MISSING) from error


def compile(
    source: Source,
    architecture: Architecture,
    target: Target = "program",
    *,
    names: Sequence[str] = (),
    epilogue: str = "",
    fma: bool = True,
    fast_math: bool = False,
) -> Output:
    """`names` are C++ expressions for kernels and globals, which are instantiated if they are templates.

    `epilogue` is generated code that follows the source. An error in it has no line.
    """
    settings = {
        "name": source.path,
        "arch": architecture.name,
        "std": "c++20",
        "include_path": [*source.include_dirs, *headers.toolkit_folders(), headers.OF_C],
        "define_macro": list(source.defines) or None,
        "fma": fma,
        "use_fast_math": fast_math or None,
        "lineinfo": True,
        "device_int128": True,
        "device_as_default_execution_space": True,  # without which `cuda.h` is refused
        "relocatable_device_code": target != "program" or None,
        "link_time_optimization": target == "ltoir" or None,
        "ptxas_options": "-v",
        "no_cache": version() >= _FIRST_WITH_OWN_CACHE or None,  # a hit there would skip the assembler's report
    }
    included = headers.fingerprint(source)
    key = included and cache.key("nvrtc", source.text, epilogue, [*names], [*settings.items()], included, version())
    if saved := cache.get(key):
        texts, _, image = saved.partition(b"\n")
        return Output(image, *json.loads(texts))
    output = _run(source, epilogue, names, settings, "ltoir" if target == "ltoir" else "cubin")
    if headers.fingerprint(source) == included:  # or else a header was edited meanwhile
        cache.put(key, json.dumps(output[1:]).encode() + b"\n" + output.image)
    return output


def _run(source: Source, epilogue: str, names: Sequence[str], settings: dict[str, Any], kind: str) -> Output:
    """PTX is taken from the way to a cubin, as cuda-core asks the driver before it gives PTX alone."""
    try:
        from cuda.core import Program, ProgramOptions
    except ImportError as error:
        raise DeviceError(_MISSING) from error
    text = f'{source.text}\n\n#line 1 "<generated>"\n{epilogue}\n' if epilogue else source.text
    program, log = Program(text, "c++", ProgramOptions(**settings)), io.StringIO()
    try:
        code = program.compile(kind, name_expressions=tuple(names), logs=log)
        symbols = [os.fsdecode(code.symbol_mapping[name]) for name in names]
        return Output(bytes(code.code), _read(program, "PTX"), log.getvalue().replace("\0", ""), symbols)
    except Exception as error:  # cuda-core's classes of error are private
        if not (report := _read(program, "ProgramLog")):
            raise CompileError(f"NVRTC could not compile {source.path}: {error}") from None
        raise logs.cpp_error(report, source, _read(program, "PTX")) from None
    finally:
        program.close()
        del program  # cuda-core 1.2 complains if one dies in a cycle, as with a traceback


def _read(program: Any, what: str) -> str:
    from cuda.bindings import nvrtc

    status, size = getattr(nvrtc, f"nvrtcGet{what}Size")(program.handle)
    buffer = bytearray(0 if status else size)
    if buffer:
        getattr(nvrtc, f"nvrtcGet{what}")(program.handle, buffer)
    return buffer.decode(errors="replace").replace("\0", "")
