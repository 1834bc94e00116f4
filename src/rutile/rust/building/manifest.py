"""One Cargo.toml, with what it inherits from its workspace filled in."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from rutile.diagnostics.errors import CompileError
from rutile.rust.building.crate import rust_name
from rutile.rust.building.tables import Table, real_place

NAME = "Cargo.toml"
_TEXT_FIELDS = "name", "description", "homepage", "repository", "license", "license-file", "rust-version", "readme"
_VERSION = re.compile(r"(?P<major>\d+)\.(?P<minor>\d+)\.(?P<patch>\d+)(?:-(?P<pre>[^+]+))?(?:\+.+)?")


class Target(NamedTuple):
    name: str
    root: str
    edition: str
    is_library: bool = False
    is_macro: bool = False
    required_features: tuple[str, ...] = ()
    is_loose: bool = False
    """A file that Cargo would not build by itself. It may be a module of the library, so it cannot depend on that."""


class Dependency(NamedTuple):
    key: str
    """As the manifest and its features name it."""
    package: str
    folder: str | None
    """None for one from a registry or from git."""
    features: tuple[str, ...]
    is_optional: bool
    platform: str | None


def manifests_above(folder: str) -> Iterator[str]:
    return (str(above / NAME) for above in (Path(folder), *Path(folder).parents) if os.path.isfile(above / NAME))


class Manifest:
    def __init__(self, path: str) -> None:
        self.path, self.folder = path, os.path.dirname(path)
        self._top = Table.read(path)
        if "package" not in self._top.values:
            members = ", ".join(self._top.table("workspace").texts("members"))
            raise CompileError(f"{path} has no [package]", help=members and f"name one of its members: {members}")
        own = self._top.table("package")
        fields = {
            key: self._inherited("package", key).values[key] if _inherits(value) else value
            for key, value in own.values.items()
        }
        self._package = Table(fields, path, "package.")
        self.name, self.version = self._package.text("name"), self._package.text("version", "0.0.0")
        if not re.fullmatch(r"[\w-]+", self.name):
            raise self._package.error("name", "must be made of letters, digits, `-` and `_`")
        self.edition = self._package.text("edition", "2015")
        self.default_run = self._package.text("default-run", "")
        table = self._top.table("features")
        self.features = {name: table.texts(name) for name in table.values}

    def library(self) -> Target | None:
        table = self._top.table("lib")
        root = table.place("path", "src/lib.rs")
        if "lib" not in self._top.values and not (self._package.flag("autolib", True) and os.path.isfile(root)):
            return None
        is_macro = table.flag("proc-macro") or "proc-macro" in table.texts("crate-type")
        return Target(
            rust_name(table.text("name", self.name)), root, table.text("edition", self.edition), True, is_macro
        )

    def programs(self, kind: str = "bin") -> list[Target]:
        """`kind` is `bin` or `example`."""
        folder = os.path.join(self.folder, "src/bin" if kind == "bin" else "examples")
        names = sorted(glob.glob("*.rs", root_dir=folder) + glob.glob("*/main.rs", root_dir=folder))
        roots = {name.removesuffix("/main.rs").removesuffix(".rs"): os.path.join(folder, name) for name in names}
        if kind == "bin" and os.path.isfile(main := os.path.join(self.folder, "src/main.rs")):
            roots[self.name] = main
        targets = []
        for table in self._top.tables(kind):
            name = table.text("name")
            root, edition = table.place("path", roots.get(name)), table.text("edition", self.edition)
            targets.append(Target(name, root, edition, required_features=table.texts("required-features")))
        if self._package.flag(f"auto{kind}s", True):
            taken = {word for target in targets for word in (target.name, target.root)}
            found = [Target(name, real_place(root), self.edition) for name, root in roots.items()]
            targets += [target for target in found if not taken & {target.name, target.root}]
        return targets

    def dependencies(self, section: str = "dependencies") -> list[Dependency]:
        platforms = self._top.table("target")
        tables = {None: self._top.table(section)} | {
            name: platforms.table(name).table(section) for name in platforms.values
        }
        return [self._dependency(table, key, platform) for platform, table in tables.items() for key in table.values]

    def build_script(self) -> str | None:
        named = self._package.values.get("build", True)
        path = os.path.join(self.folder, "build.rs") if isinstance(named, bool) else self._package.place("build")
        return path if named and os.path.isfile(path) else None

    def lint_flags(self) -> list[str]:
        lints = self._top.table("lints")
        lints = (self._workspace().table("lints") if lints.flag("workspace") else lints).table("rust")
        found = []
        for name, value in lints.values.items():
            level = value if isinstance(value, str) else lints.table(name).text("level")
            priority = 0 if isinstance(value, str) else value.get("priority", 0)
            if level not in ("allow", "warn", "deny", "forbid") or not isinstance(priority, int):
                raise lints.error(name, "must be allow, warn, deny or forbid, with an integer as any priority")
            found.append((priority, f"--{level}={name}"))
        return [flag for _, flag in sorted(found)]

    def environment(self) -> dict[str, str]:
        if not (version := _VERSION.fullmatch(self.version)):
            raise self._package.error("version", 'must have three numbers, such as "0.1.0"')
        facts = {key: value if isinstance(value := self._package.values.get(key), str) else "" for key in _TEXT_FIELDS}
        facts |= {"version": self.version, "authors": ":".join(self._package.texts("authors"))}
        facts |= zip(
            ("version-major", "version-minor", "version-patch", "version-pre"), version.groups(""), strict=True
        )
        variables = {f"CARGO_PKG_{rust_name(key).upper()}": text.replace("\0", "") for key, text in facts.items()}
        return variables | {"CARGO_MANIFEST_DIR": self.folder, "CARGO_MANIFEST_PATH": self.path}

    def patches(self) -> dict[str, str]:
        """The folders that `[patch]` puts in the place of packages from elsewhere."""
        sources = (self._workspace_file() or self._top).table("patch")
        tables = [sources.table(source) for source in sources.values]
        found = [self._dependency(table, key, None) for table in tables for key in table.values]
        return {patch.package: patch.folder for patch in found if patch.folder}

    def _dependency(self, table: Table, key: str, platform: str | None) -> Dependency:
        def details(table: Table) -> Table:
            return Table({}, table.path) if isinstance(table.values[key], str) else table.table(key)

        own = details(table)
        source = details(self._inherited("dependencies", key)) if own.flag("workspace") else own
        has_defaults = source.flag("default-features", True) or own.flag("default-features")
        features = (*source.texts("features"), *own.texts("features"), *["default"] * has_defaults)
        folder = source.place("path") if "path" in source.values else None
        return Dependency(key, source.text("package", key), folder, features, own.flag("optional"), platform)

    def _inherited(self, section: str, key: str) -> Table:
        table = self._workspace().table(section)
        if key not in table.values:
            raise table.error(key, f"is missing, and {self.path} inherits it")
        return table

    def _workspace(self) -> Table:
        if not (file := self._workspace_file()):
            raise CompileError(f"{self.path} has `workspace = true`, but no {NAME} above it has a [workspace]")
        return file.table("workspace")

    def _workspace_file(self) -> Table | None:
        package = self._top.table("package")
        files = map(Table.read, manifests_above(package.place("workspace", ".")))
        return next((file for file in files if "workspace" in file.values), None)


def _inherits(value: object) -> bool:
    return isinstance(value, dict) and value.get("workspace") is True
