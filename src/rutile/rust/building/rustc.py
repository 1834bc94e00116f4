"""One run of rustc."""

import dataclasses
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from rutile.diagnostics.errors import CompileError
from rutile.rust.building import messages
from rutile.rust.building.requests import Request
from rutile.rust.building.shadow import make_shadow
from rutile.rust.building.toolchain import Toolchain

_KINDS = {".d": "dep-info", ".ll": "llvm-ir", ".rlib": "link", ".so": "link", ".dylib": "link"}


class Inputs(NamedTuple):
    folder: str
    """Of the libraries of all that the crate depends on, however indirectly."""
    externs: Mapping[str, str]
    """The paths of its own dependencies, by name."""
    unavailable: Mapping[str, str]
    """Why each of the others is missing."""


class Compiled(NamedTuple):
    outputs: dict[str, bytes]
    files: list[str]
    """That rustc read, as are the variables."""
    variables: list[str]


def run(toolchain: Toolchain, request: Request, inputs: Inputs, *, needs_whole_shadow: bool = False) -> Compiled:
    crate, emits, environment = request.crate, [*request.emits, "dep-info"], request.environment()
    with tempfile.TemporaryDirectory(dir=inputs.folder) as folder:
        command = [toolchain.rustc, *request.flags, f"--emit={','.join(emits)}", f"--out-dir={folder}"]
        command += ["--error-format=json", f"-Ldependency={inputs.folder}"]
        command += [f"--extern={name}={path}" for name, path in inputs.externs.items()]
        shadow = os.path.join(folder, "shadow") if request.appended else ""
        sees_all = not shadow or make_shadow(shadow, crate.root, request.appended, must_be_whole=needs_whole_shadow)
        if shadow:
            command.append(f"--remap-path-prefix={shadow}=/")
        # In the root folder, paths in debug info are whole, and rustup finds no `rust-toolchain.toml`.
        done = subprocess.run(
            [*command, shadow + crate.root], cwd="/", env=environment, stdin=subprocess.DEVNULL, capture_output=True
        )
        log = messages.Log(done.stderr.decode(errors="replace"), crate, shadow)
        if done.returncode:
            if not sees_all and log.misses_a_file():
                return run(toolchain, request, inputs, needs_whole_shadow=True)
            if shadow and log.shows(request.appended.strip()):  # the user's file has no such line
                run(toolchain, _as_written(request), inputs)
                raise log.without_main()
            raise log.failure(done.returncode, inputs.unavailable)
        written = {_KINDS.get(path.suffix): path for path in Path(folder).iterdir() if path.is_file()}
        if missing := [kind for kind in emits if kind not in written]:
            raise CompileError(f"{toolchain.rustc} reported success, but wrote no {missing[0]} for {crate.root}")
        files, variables = _read_dep_info(os.fsdecode(written["dep-info"].read_bytes()))
        log.check_build_script([name for name in variables if name not in environment])
        if request.shows_warnings:
            print(log.warnings(), end="", file=sys.stderr, flush=True)
        outputs = {kind: written[kind].read_bytes() for kind in request.emits}
        return Compiled(outputs, [os.path.join("/", path.removeprefix(shadow)) for path in files], variables)


def _as_written(request: Request) -> Request:
    flags = *(flag.replace("--crate-type=cdylib", "--crate-type=rlib") for flag in request.flags), "--cap-lints=allow"
    return dataclasses.replace(request, flags=flags, appended="", shows_warnings=False)


def _read_dep_info(text: str) -> tuple[list[str], list[str]]:
    """It is a makefile, with an empty rule for each file that was read."""
    files = [path.replace("\\ ", " ") for path in re.findall(r"^(?!# )(.+):$", text, re.M)]
    return files, re.findall(r"^# env-dep:([^=\n]+)", text, re.M)
