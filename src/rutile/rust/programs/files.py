"""The file that `rutile build` writes, which docs/rust_programs.md specifies."""

import platform
import sys
from typing import Any

from rutile.diagnostics.errors import CompileError
from rutile.runtime.saving import container
from rutile.runtime.saving.container import Blobs, FilePath, refusal
from rutile.rust.catalogue import Catalogue
from rutile.rust.code import Code
from rutile.rust.programs.program import RustProgram
from rutile.rust.programs.table import CALLS

KIND = "rust program"
VERSION = 1

_PLATFORM = f"{platform.machine()}-{sys.platform}"
_ELF = b"\x7fELF"


def write_program(program: RustProgram, path: FilePath) -> None:
    blobs = Blobs()
    manifest = {
        "kind": KIND,
        "version": VERSION,
        "platform": _PLATFORM,
        "calls": len(CALLS),
        "name": program.name,
        "library": blobs.add(program.library),
        "catalogue": program.catalogue.as_data(blobs),
    }
    container.write_atomically(path, container.pack(manifest, blobs))


def read_program(path: FilePath) -> RustProgram:
    """It runs none of the program's code."""
    with open(path, "rb") as file:
        if file.read(len(container.MAGIC)) != container.MAGIC:
            raise refusal(path, "is not a program that `rutile build` made, or its start is damaged")
    manifest, blobs = container.unpack(container.read(path), path)
    if not isinstance(manifest, dict) or manifest.get("kind") != KIND:
        raise refusal(path, "is not a program: if it is a saved kernel, `rt.load_kernel` loads it")
    try:
        _check_can_run(manifest, path)
        library, catalogue = blobs[manifest["library"]], Catalogue.from_data(manifest["catalogue"], blobs)
        if not library.startswith(_ELF):
            raise ValueError("its host code is not a library")
        for instance in catalogue.instances:
            _ = instance.leaves, instance.span, Code.from_data(instance.data["code"])
        return RustProgram(str(manifest["name"]), library, catalogue)
    except KeyError as error:
        raise refusal(path, f"is malformed: it lacks {error}") from None
    except (TypeError, ValueError, LookupError, AttributeError, AssertionError, RecursionError, CompileError) as error:
        raise refusal(path, f"is malformed: {error}") from None


def _check_can_run(manifest: dict[str, Any], path: FilePath) -> None:
    if (version := manifest["version"]) > VERSION:
        complaint = f"has version {version} of the format of programs, which is newer than this release's {VERSION}"
        raise refusal(path, f"{complaint}: upgrade Rutile")
    if manifest["calls"] > len(CALLS):
        raise refusal(path, "was built by a later release, and makes calls that this one lacks: upgrade Rutile")
    if (built_for := manifest["platform"]) != _PLATFORM:
        raise refusal(path, f"was built for {built_for}, and this machine is {_PLATFORM}: build it on one like this")
