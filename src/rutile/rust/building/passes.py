"""The device pass, which gives LLVM IR, and the host pass, which gives a library to load."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from rutile.diagnostics.errors import CompileError
from rutile.rust.building import builder, canary, libcore, records
from rutile.rust.building.crate import OWN_FOLDER, Crate
from rutile.rust.building.package import Package
from rutile.rust.building.records import Record
from rutile.rust.building.requests import IR, LINK, Pass
from rutile.rust.building.toolchain import Toolchain, toolchain


class DeviceBuild:
    own_folder = f"{OWN_FOLDER}/"
    """How the paths of the sources of Rutile's crates start in debug info."""

    def __init__(self, toolchain: Toolchain, plan: Pass) -> None:
        self.toolchain = toolchain
        self._plan = plan
        self._fresh: dict[str, bytes] = {}  # by digest
        self._digests = _ir_digests(builder.look_up(toolchain, plan) or self._build())
        self.digest = records.key_of("device", toolchain.description, self._digests)
        """Names the IR, and the `core` that goes with it."""

    def modules(self) -> list[str]:
        """LLVM IR as text: the root crate first, then its dependencies and `cuda_device`."""
        texts = [self._fresh.get(digest) or records.read(digest) for digest in self._digests]
        if not all(texts):  # the cache has lost some
            if _ir_digests(self._build()) != self._digests:
                raise CompileError(f"{self._plan.root.root} has changed since it was loaded", help="load it again")
            texts = [self._fresh[digest] for digest in self._digests]
        return [text.decode(errors="replace") for text in texts if text]

    def core(self, crate: str = "core") -> str:
        """LLVM IR as text, of `core` or of another crate of the sysroot."""
        return libcore.core_text(self.toolchain, crate)

    def standard_crate_with(self, symbol: str) -> str | None:
        return libcore.crate_with(self.toolchain, symbol)

    def _build(self) -> dict[Crate, Record]:
        built = builder.build(self.toolchain, self._plan)
        self._fresh = {record.outputs[IR]: outputs[IR] for record, outputs in built.values() if IR in outputs}
        return {crate: each.record for crate, each in built.items()}


def _ir_digests(found: Mapping[Crate, Record]) -> list[str]:
    return [record.outputs[IR] for record in reversed(list(found.values())) if IR in record.outputs]


def device_build(package: Package, *, instances: Sequence[str] = (), is_program: bool = False) -> DeviceBuild:
    """`instances` are lines of RUTILE_INSTANCES, which ask `#[kernel]` for instances of generic kernels."""
    plan = Pass(package.crate(is_program=is_program), is_device=True, is_program=is_program, instances=tuple(instances))
    if canary.has_passed(tools := toolchain()):
        return DeviceBuild(tools, plan)
    with ThreadPoolExecutor(1) as pool:
        checked = pool.submit(canary.check, tools)
        try:
            return DeviceBuild(tools, plan)
        finally:
            checked.result()


def host_library(package: Package) -> bytes:
    """A shared library that needs no Rust where it is loaded. Warnings go to stderr, if anything is compiled."""
    plan, tools = Pass(package.crate(is_program=True), is_device=False, is_program=True), toolchain()
    if (found := builder.look_up(tools, plan)) and (library := records.read(found[plan.root].outputs[LINK])):
        return library
    return builder.build(tools, plan)[plan.root].outputs[LINK]
