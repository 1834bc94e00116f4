"""From a package's manifest to its crates: follows path dependencies, and works out features as Cargo does."""

from __future__ import annotations

import os
from collections import defaultdict
from dataclasses import dataclass, field

from rutile.diagnostics.errors import CompileError
from rutile.rust.building.crate import OWN_NAMES, Crate, own_crate, own_crates, rust_name
from rutile.rust.building.manifest import NAME, Dependency, Manifest, Target
from rutile.rust.building.platforms import is_this_platform

_REPORT_UNKNOWN_CFGS = "--check-cfg=cfg(rutile_device, test, docsrs)", "--force-warn=unexpected_cfgs"


@dataclass(eq=False)
class _Node:
    """A package. One that a macro uses is a node apart, as in Cargo's second resolver, and has its own features."""

    manifest: Manifest
    is_for_macros: bool
    declared: list[Dependency]
    features: set[str] = field(default_factory=set)
    active: dict[str, _Node | Crate | str] = field(default_factory=dict)
    """By key: a package, one of our crates, or the reason why it cannot be built."""
    wanted: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """Features of dependencies, by key, which may not be active yet."""


def resolve(manifest: Manifest, target: Target) -> Crate:
    resolver = _Resolver(manifest.patches())
    is_example = target in manifest.programs("example")
    root = resolver.add(manifest, is_for_macros=False, with_development=is_example)
    for feature in ("default", *target.required_features):
        resolver.enable(root, feature)
    return resolver.crate(root, target)


class _Resolver:
    def __init__(self, patches: dict[str, str]) -> None:
        self._patches = patches
        self._nodes: dict[tuple[str, bool], _Node] = {}
        self._crates: dict[tuple[_Node, Target], Crate | None] = {}

    def add(self, manifest: Manifest, *, is_for_macros: bool, with_development: bool = False) -> _Node:
        if node := self._nodes.get((manifest.path, is_for_macros)):
            return node
        declared = manifest.dependencies() + (manifest.dependencies("dev-dependencies") if with_development else [])
        node = self._nodes[manifest.path, is_for_macros] = _Node(manifest, is_for_macros, declared)
        for dependency in declared:
            if not dependency.is_optional:
                self._activate(node, dependency)
        return node

    def enable(self, node: _Node, feature: str) -> None:
        """`feature` is anything that may stand in a list under `[features]`."""
        key, _, inner = feature.removeprefix("dep:").partition("/")
        declared = [dependency for dependency in node.declared if dependency.key == key.removesuffix("?")]
        if inner:
            node.wanted[key.removesuffix("?")].add(inner)
            if not key.endswith("?") and any(dependency.is_optional for dependency in declared):
                self.enable(node, key if key in _features(node) else f"dep:{key}")
                self.enable(node, f"dep:{key}")
            if isinstance(other := node.active.get(key.removesuffix("?")), _Node):
                self.enable(other, inner)
        elif feature.startswith("dep:") and declared:
            for dependency in declared:
                self._activate(node, dependency)
        elif feature in (features := _features(node)):
            if feature not in node.features:
                node.features.add(feature)
                for implied in features[feature]:
                    self.enable(node, implied)
        elif feature != "default":
            raise CompileError(f"{node.manifest.path} has no feature `{feature}`")

    def _activate(self, node: _Node, dependency: Dependency) -> None:
        if not is_this_platform(dependency.platform, node.manifest.path):
            return
        if dependency.key not in node.active:
            node.active[dependency.key] = self._find(node, dependency)
        if isinstance(other := node.active[dependency.key], _Node):
            for feature in (*dependency.features, *node.wanted[dependency.key]):
                self.enable(other, feature)

    def _find(self, node: _Node, dependency: Dependency) -> _Node | Crate | str:
        if (name := dependency.package.replace("_", "-")) in OWN_NAMES:
            return own_crate(name)
        subject = f"{node.manifest.path} takes `{dependency.key}` from"
        if not (folder := dependency.folder or self._patches.get(dependency.package)):
            return (
                f"{subject} a registry or from git, and Rutile builds only path dependencies: "
                f'put its source in a folder, and write `{dependency.key} = {{ path = "..." }}`'
            )
        if not os.path.isfile(path := os.path.join(folder, NAME)):
            return f"{subject} {folder}, which has no {NAME}"
        manifest = Manifest(path)
        if not (library := manifest.library()):
            return f"{subject} {folder}, which has no library"
        return self.add(manifest, is_for_macros=node.is_for_macros or library.is_macro)

    def crate(self, node: _Node, target: Target) -> Crate:
        if (node, target) not in self._crates:
            self._crates[node, target] = None
            self._crates[node, target] = self._make(node, target)
        if not (crate := self._crates[node, target]):
            raise CompileError(f"{node.manifest.path} depends on itself, through its dependencies")
        return crate

    def _make(self, node: _Node, target: Target) -> Crate:
        manifest = node.manifest
        dependencies, unavailable = {} if node.is_for_macros else own_crates(), {}
        for key, other in node.active.items():
            if isinstance(other, str):
                unavailable[rust_name(key)] = other
            elif isinstance(other, Crate):
                dependencies[rust_name(key)] = other
            elif library := other.manifest.library():
                name = library.name if key == other.manifest.name else rust_name(key)
                dependencies[name] = self.crate(other, library)
        environment = manifest.environment() | {"CARGO_CRATE_NAME": rust_name(target.name)}
        if not target.is_library:
            environment["CARGO_BIN_NAME"] = target.name
            if not target.is_loose and (library := manifest.library()):
                dependencies[library.name] = self.crate(node, library)
        features = [f'--cfg=feature="{feature}"' for feature in sorted(node.features)]
        if script := manifest.build_script():  # rustc then reports each `cfg` that only the script could set
            values = ", ".join(f'"{feature}"' for feature in _features(node))
            features += [f"--check-cfg=cfg(feature, values({values}))", *_REPORT_UNKNOWN_CFGS]
        role = "program" if not target.is_library else "for macros" if node.is_for_macros else "library"
        return Crate(
            rust_name(target.name),
            target.root,
            target.edition,
            is_macro=target.is_macro,
            is_for_macros=node.is_for_macros,
            identity=f"{manifest.folder} {role}",
            dependencies=dependencies,
            unavailable=unavailable,
            flags=(*features, *manifest.lint_flags()),
            environment=environment,
            build_script=script,
        )


def _features(node: _Node) -> dict[str, tuple[str, ...]]:
    """An optional dependency is a feature too, unless some feature names it with `dep:`."""
    written = node.manifest.features
    named = {item for items in written.values() for item in items}
    keys = [each.key for each in node.declared if each.is_optional and f"dep:{each.key}" not in named]
    return {key: (f"dep:{key}",) for key in keys} | written
