"""What the user names: a Rust file, or a Cargo package."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass

from rutile.diagnostics.errors import CompileError
from rutile.rust.building.crate import OWN_NAMES, Crate, own_crates, rust_name
from rutile.rust.building.manifest import NAME, Manifest, Target, manifests_above
from rutile.rust.building.resolver import resolve
from rutile.rust.building.tables import Table, real_place

_TAKEN_NAMES = {"", "_", "alloc", "core", "crate", "proc_macro", "self", "std", "super", *map(rust_name, OWN_NAMES)}


@dataclass(frozen=True)
class Package:
    """Each build reads its files afresh."""

    path: str
    """Of a Rust file, or of a Cargo.toml."""

    @staticmethod
    def at(path: str | os.PathLike[str]) -> Package:
        """`path` is a .rs file, a Cargo.toml, or the folder of one."""
        named, place = os.fspath(path), real_place(path)
        if os.path.isdir(place):
            if not os.path.isfile(place := os.path.join(place, NAME)):
                raise CompileError(f"{named} is a folder with no {NAME}", help="name a .rs file, or a Cargo package")
        elif not os.path.isfile(place):
            raise CompileError(f"{named} does not exist")
        elif not place.lower().endswith(".rs") and os.path.basename(place) != NAME:
            raise CompileError(f"{named} is neither a .rs file nor a {NAME}")
        if re.search(r"[\n\ufffd]", os.fsencode(place).decode(errors="replace")):
            raise CompileError(f"rustc cannot build {place!a}: a path must be UTF-8, on one line")
        return Package(place)

    @property
    def name(self) -> str:
        """Of the file without its suffix, or of the package."""
        return Manifest(self.path).name if self._is_manifest else os.path.basename(self.path)[: -len(".rs")]

    @property
    def _is_manifest(self) -> bool:
        return os.path.basename(self.path) == NAME

    def crate(self, *, is_program: bool) -> Crate:
        if self._is_manifest:
            manifest = Manifest(self.path)
            return resolve(manifest, _main_target(manifest, is_program))
        owner = next(manifests_above(os.path.dirname(self.path)), None)
        if not owner or "package" not in Table.read(owner).values:
            environment = {"CARGO_MANIFEST_DIR": os.path.dirname(self.path), "CARGO_PKG_NAME": self.name}
            return Crate(self._crate_name(), self.path, dependencies=own_crates(), environment=environment)
        manifest = Manifest(owner)
        targets = [*manifest.programs(), *manifest.programs("example"), *filter(None, [manifest.library()])]
        loose = Target(self._crate_name(), self.path, manifest.edition, is_loose=True)
        return resolve(manifest, next((target for target in targets if target.root == self.path), loose))

    def _crate_name(self) -> str:
        name = re.sub(r"\W", "_", self.name, flags=re.ASCII)
        return f"_{name}_" if name in _TAKEN_NAMES or name[0].isdigit() else name


def _main_target(manifest: Manifest, is_program: bool) -> Target:
    """Kernels are loaded from the library, if there is one."""
    if not is_program and (library := manifest.library()):
        return library
    programs = manifest.programs()
    chosen = [target for target in programs if target.name == manifest.default_run] or programs
    if len(chosen) == 1:
        return chosen[0]
    if not chosen:
        wanted = "src/main.rs" if is_program else "src/lib.rs or src/main.rs"
        raise CompileError(f"the package in {manifest.folder} has no {wanted}")
    files = ", ".join(sorted(os.path.relpath(target.root, manifest.folder) for target in chosen))
    raise CompileError(
        f"the package in {manifest.folder} has several programs: {files}", help="name one, or set `default-run`"
    )
