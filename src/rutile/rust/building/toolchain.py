"""Finds rustc, and says whether Rutile can use it."""

from __future__ import annotations

import dataclasses
import functools
import json
import os
import re
import shutil
import subprocess

from rutile.compiler.cache import store
from rutile.diagnostics.errors import CompileError
from rutile.rust.building.records import key_of, read

_OLDEST = (1, 85)
_INSTALL_HINT = "install Rust 1.85 or later from https://rustup.rs, or set RUSTC to the path of a rustc"


@dataclasses.dataclass(frozen=True)
class Toolchain:
    rustc: str
    release: str
    """Such as `1.95.0`."""
    llvm: str
    host: str
    sysroot: str
    description: str
    """All that `rustc -vV` says, which keys cover."""
    configuration: str
    """The `cfg`s of the host, one to a line."""

    def __str__(self) -> str:
        return f"rustc {self.release} (LLVM {self.llvm}) at {self.rustc}"


def toolchain() -> Toolchain:
    """Raises `CompileError` if there is no rustc, or only one that is not supported."""
    path = _find()
    home = os.environ.get("RUSTUP_HOME") or os.path.expanduser("~/.rustup")
    choice = os.environ.get("RUSTUP_TOOLCHAIN"), home, _stamp(os.path.join(home, "settings.toml"))
    key = key_of("toolchain", path, _stamp(path), choice)
    found, stamp = _identify(path, key)
    if stamp != _stamp(found.rustc):  # it has been updated while this process ran
        _identify.cache_clear()
        found, _ = _identify(path, key)
    if _numbers(found.release)[:2] < _OLDEST:
        raise CompileError(f"{found} is too old: Rutile needs 1.85 or later", help="run `rustup update`")
    return found


def _find() -> str:
    if named := os.environ.get("RUSTC"):
        if not (path := shutil.which(named)):
            raise CompileError(f"RUSTC is {named!r}, which is not a program", help=_INSTALL_HINT)
        return os.path.abspath(path)
    cargo_home = os.environ.get("CARGO_HOME") or os.path.expanduser("~/.cargo")
    if not (path := shutil.which("rustc") or shutil.which("rustc", path=os.path.join(cargo_home, "bin"))):
        raise CompileError(f"Rust needs rustc, which is not on PATH or in {cargo_home}/bin", help=_INSTALL_HINT)
    return os.path.abspath(path)


@functools.cache
def _identify(path: str, key: str) -> tuple[Toolchain, str | None]:
    if saved := read(key):
        *fields, stamp = json.loads(saved)
        if stamp == _stamp(fields[0]):
            return Toolchain(*fields), stamp
    sysroot, _, cfgs = _ask(path, "--print=sysroot", "--print=cfg", "-Cdebug-assertions=off").partition("\n")
    real = os.path.join(sysroot, "bin", "rustc")
    # Any other program may be a wrapper, which must be called, and may lead elsewhere tomorrow.
    is_plain = _same_file(path, real) or _same_file(path, os.path.join(os.path.dirname(path), "rustup"))
    rustc = real if is_plain else path
    stamp, description = _stamp(rustc), _ask(rustc, "-vV")
    facts = dict(re.findall(r"^([\w -]+): (.*)", description, re.M))
    if not {"release", "host", "LLVM version"} <= facts.keys():
        raise CompileError(f"{path} is not a rustc that uses LLVM: `-vV` gave {description!r}", help=_INSTALL_HINT)
    found = Toolchain(rustc, facts["release"], facts["LLVM version"], facts["host"], sysroot, description, cfgs)
    if is_plain:
        store.write(key, json.dumps([*dataclasses.astuple(found), stamp]).encode())
    return found, stamp


def _ask(rustc: str, *arguments: str) -> str:
    """From the root folder, where no `rust-toolchain.toml` makes rustup switch toolchains or download one."""
    environment = {**os.environ, "RUSTUP_AUTO_INSTALL": "0"}
    try:
        done = subprocess.run(
            [rustc, *arguments], cwd="/", env=environment, stdin=subprocess.DEVNULL, capture_output=True
        )
    except OSError as error:
        raise CompileError(f"{rustc} cannot be run: {error.strerror}", help=_INSTALL_HINT) from None
    if done.returncode:
        raise CompileError(f"{rustc} does not work:\n{os.fsdecode(done.stderr).strip()}", help=_INSTALL_HINT)
    return os.fsdecode(done.stdout)


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)))


def _stamp(path: str) -> str | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return f"{status.st_ino} {status.st_size} {status.st_ctime_ns}"


def _same_file(first: str, second: str) -> bool:
    return os.path.exists(second) and os.path.samefile(first, second)
