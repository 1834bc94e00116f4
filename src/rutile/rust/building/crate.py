"""What one run of rustc compiles, and Rutile's own crates."""

from __future__ import annotations

import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

OWN_FOLDER = os.path.realpath(Path(__file__).parents[1] / "crates")
OWN_NAMES = ("cuda-async", "cuda-core", "cuda-device", "cuda-host", "cuda-macros")
_OWN: dict[str, Crate] = {}


@dataclass(frozen=True, eq=False)
class Crate:
    name: str
    root: str
    """The absolute path of its first source file."""
    edition: str = "2024"
    is_macro: bool = False
    is_own: bool = False
    is_for_macros: bool = False
    """Whether a procedural macro depends on it, so that it runs inside rustc."""
    identity: str = ""
    """Tells it from another crate of the same name. `TypeId`s depend on it."""
    dependencies: Mapping[str, Crate] = field(default_factory=dict)
    """By the names that its source knows them by."""
    unavailable: Mapping[str, str] = field(default_factory=dict)
    """Dependencies that cannot be built, with the reasons. That is an error only if the source uses one."""
    flags: tuple[str, ...] = ()
    """Its features and the levels of its lints."""
    environment: Mapping[str, str] = field(default_factory=dict)
    build_script: str | None = None
    """One that it has, and is built without."""

    def closure(self) -> list[Crate]:
        """It and all that it depends on, with each crate after its dependencies."""
        found: dict[Crate, None] = {}

        def visit(crate: Crate) -> None:
            if crate not in found:
                for dependency in crate.dependencies.values():
                    visit(dependency)
                found[crate] = None

        visit(self)
        return list(found)


def rust_name(package_name: str) -> str:
    return package_name.replace("-", "_")


def own_crates() -> dict[str, Crate]:
    return {rust_name(name): own_crate(name) for name in OWN_NAMES}


def own_crate(name: str) -> Crate:
    if name not in _OWN:
        manifest = tomllib.loads(Path(OWN_FOLDER, name, "Cargo.toml").read_text("utf-8"))
        crate = Crate(
            rust_name(name),
            os.path.join(OWN_FOLDER, name, "src", "lib.rs"),
            manifest["package"]["edition"],
            is_macro=manifest.get("lib", {}).get("proc-macro", False),
            is_own=True,
            identity="rutile",
            dependencies={rust_name(other): own_crate(other) for other in manifest.get("dependencies", ())},
        )
        _OWN.setdefault(name, crate)  # another thread may have been first
    return _OWN[name]
