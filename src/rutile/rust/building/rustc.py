"""One run of rustc."""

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


class Compiled(NamedTuple):
    outputs: dict[str, bytes]
    files: list[str]
    """What it read."""
    variables: list[str]


def run(toolchain: Toolchain, request: Request, libraries: str, externs: Mapping[str, str]) -> Compiled:
    """`libraries` is the folder of all that the crate depends on, and `externs` gives its direct dependencies."""
    crate = request.crate
    with tempfile.TemporaryDirectory(dir=libraries) as folder:
        emits = ",".join([*request.emits, "dep-info"])
        command = [toolchain.rustc, *request.flags, f"--emit={emits}", "--out-dir", folder, "--error-format=json"]
        command += ["-L", f"dependency={libraries}", *(f"--extern={name}={path}" for name, path in externs.items())]
        shadow = os.path.join(folder, "shadow") if request.appended else ""
        if shadow:
            make_shadow(shadow, crate.root, request.appended)
            command.append(f"--remap-path-prefix={shadow}=/")
        # In the root folder, paths in debug info are whole, and rustup finds no `rust-toolchain.toml`.
        done = subprocess.run(
            [*command, shadow + crate.root],
            cwd="/",
            env=request.environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        log = done.stderr.decode(errors="replace")
        if done.returncode:
            raise messages.failure(log, done.returncode, request, shadow)
        if request.shows_warnings:
            sys.stderr.write(messages.warnings(log))
        written = {_KINDS.get(path.suffix): path for path in Path(folder).iterdir() if path.is_file()}
        if missing := [kind for kind in [*request.emits, "dep-info"] if kind not in written]:
            raise CompileError(f"{toolchain.rustc} reported success, but wrote no {missing[0]} for {crate.root}")
        files, variables = _read_dep_info(os.fsdecode(written["dep-info"].read_bytes()))
        outputs = {kind: written[kind].read_bytes() for kind in request.emits}
        return Compiled(outputs, [os.path.join("/", path.removeprefix(shadow)) for path in files], variables)


_KINDS = {".d": "dep-info", ".ll": "llvm-ir", ".rlib": "link", ".so": "link", ".dylib": "link"}


def _read_dep_info(text: str) -> tuple[list[str], list[str]]:
    """It is a makefile, with an empty rule for each file that was read."""
    files = [path.replace("\\ ", " ") for path in re.findall(r"^(?!# )(.+):$", text, re.M)]
    return files, re.findall(r"^# env-dep:([^=\n]+)", text, re.M)
