"""The flags and variables that each crate is compiled with, in each pass."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from rutile.rust.building.crate import Crate

IR, LINK = "llvm-ir", "link"

ALWAYS = ("-Cdebug-assertions=off", "-Coverflow-checks=off", "-Csymbol-mangling-version=v0")
# Shared memory is a `static mut`, and programs for cuda-oxide put `unsafe` around launches that are safe here.
_LINTS = ("-Astatic_mut_refs", "-Aunused_unsafe")
# `main`, and all that only it uses, may be dead in the device pass, even in a crate that denies dead code.
_NEVER_ERRORS = ("--force-warn=dead_code", "--force-warn=unused_imports")
# At any other level, rustc duplicates barriers and marks pointers `noalias`.
_AS_WRITTEN = ("-Copt-level=0", "-Cno-prepopulate-passes", "-Ccodegen-units=1", "-Cdebuginfo=2")
DEVICE = (*_AS_WRITTEN, "-Cpanic=abort", "--cfg=rutile_device")
_HOST = ("-Copt-level=3", "-Cpanic=unwind", "-Cstrip=debuginfo")
_NO_UNDEFINED_SYMBOLS = ("-Clink-arg=-Wl,-z,defs",) if sys.platform == "linux" else ()
_MACRO = ("-Copt-level=0", "-Cstrip=symbols")
# Below level 2, a crate lends its instances of generics to its dependents, whose IR would then lack them.
_OWN_HOST = ("-Copt-level=2", "-Cembed-bitcode=no")

# The first item takes any attribute that is left dangling at the end of the file.
_PROGRAM_ENTRY = "\nconst _: () = (); ::cuda_core::__program!(main);\n"
_KEYED_VARIABLES = ("RUSTC_BOOTSTRAP",)


@dataclass(frozen=True)
class Request:
    """All that a run of rustc is given, but for its dependencies and its source."""

    crate: Crate
    flags: tuple[str, ...]
    emits: tuple[str, ...]
    variables: Mapping[str, str]
    appended: str = ""
    """Text for the end of the root file."""
    shows_warnings: bool = False

    def environment(self) -> dict[str, str]:
        return {**os.environ, **self.variables}


@dataclass(frozen=True)
class Pass:
    root: Crate
    is_device: bool
    is_program: bool
    instances: Sequence[str] = ()

    def request(self, crate: Crate) -> Request:
        is_root = crate is self.root
        # A library needs no panic handler, so a file of kernels may be `no_std`.
        kind = "proc-macro" if crate.is_macro else "cdylib" if is_root and self.is_program else "rlib"
        flags = [f"--crate-name={crate.name}", f"--crate-type={kind}", f"--edition={crate.edition}", *ALWAYS]
        flags += [f"-Cmetadata={crate.identity}", *_LINTS, *crate.flags]
        variables = {name: os.environ[name] for name in _KEYED_VARIABLES if name in os.environ and not crate.is_own}
        if not crate.is_own and _asks_for_features(crate):  # as programs for cuda-oxide, which needs a nightly, may
            variables.setdefault("RUSTC_BOOTSTRAP", crate.name)
        variables |= {**crate.environment, "RUTILE_INSTANCES": ""}
        emits: tuple[str, ...] = (LINK,)
        if crate.is_macro:
            flags += [*_MACRO, "--extern=proc_macro"]
        elif crate.is_own and crate.name == "cuda_device":
            flags += _AS_WRITTEN
            emits = IR, LINK
        elif crate.is_own:
            flags += _OWN_HOST
        elif not self.is_device or crate.is_for_macros:
            flags += [*_HOST, *_NO_UNDEFINED_SYMBOLS] if is_root else _HOST
        else:
            flags += [*DEVICE, *_NEVER_ERRORS]
            emits = (IR,) if is_root else (IR, LINK)
            variables["RUTILE_INSTANCES"] = "\n".join(self.instances)
        if crate.is_own:
            flags.append("--cap-lints=allow")
        appended = _PROGRAM_ENTRY if is_root and self.is_program else ""
        shows_warnings = self.is_program and IR not in emits  # the device pass would only repeat the host's
        return Request(crate, tuple(flags), emits, variables, appended, shows_warnings)


def _asks_for_features(crate: Crate) -> bool:
    root = Path(crate.root)
    return root.is_file() and bool(re.search(rb"#!\[\s*feature\s*\(", root.read_bytes()))
