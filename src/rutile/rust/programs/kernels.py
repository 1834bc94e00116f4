"""A program's kernels and statics, compiled and placed on a device when they are first used."""

import math
import re
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from rutile.codegen.architectures import LEAST_SHARED_BYTES
from rutile.compiler.imported import ImportedProgram
from rutile.devices.base import Device, Executable
from rutile.devices.workers import Workers
from rutile.diagnostics.errors import KernelFault, LaunchError
from rutile.ir.ops import NO_CLUSTER, Dim3
from rutile.runtime import contract
from rutile.rust.catalogue import Catalogue
from rutile.rust.instances import Instance
from rutile.rust.programs.devices import multiprocessors_of
from rutile.rust.programs.errors import refused
from rutile.rust.programs.regions import Region, Regions
from rutile.rust.programs.requests import WORD, Header
from rutile.rust.programs.streams import Streams
from rutile.rust.programs.table import HOST_MEMORY
from rutile.rust.statics import Static, StaticMemory

_Found = TypeVar("_Found")

_MOST_THREADS, _SHARED_BYTES, _MOST_DYNAMIC_BYTES, _CLUSTER_X = 0, 1, 8, 11  # `CUfunction_attribute`s


class Loaded(NamedTuple):
    """A kernel on a device, for one shape of block and one size of shared memory."""

    instance: Instance
    program: ImportedProgram
    device: Device
    executable: Executable
    shared_bytes: int  # all that a block needs
    statics: list[Region]


class Kernels:
    def __init__(self, catalogue: Catalogue, streams: Streams, regions: Regions, on_load: Callable[[], None]) -> None:
        self._catalogue, self._streams, self._regions, self._on_load = catalogue, streams, regions, on_load
        self._instances = {instance.id: instance for instance in catalogue.instances}
        self._loaded: dict[tuple[Instance, Device, Dim3, int], Loaded] = {}
        self._static_memory, self._statics = StaticMemory(), dict[tuple[str, Device], Region]()
        self._compiler = Workers(1, "rutile-compiler")  # a Rust thread's stack may be too small for LLVM

    def instance(self, id: int) -> Instance:
        if instance := self._instances.get(id):
            return instance
        raise refused(
            "the program has no device code for this kernel. A generic one gets some only for the launches that the "
            "device's build sees too, so none may be left out by `#[cfg(not(rutile_device))]`",
            "NOT_FOUND",
        )

    def checked(self, header: Header) -> Loaded:
        """Makes every check of a launch that needs no arguments."""
        instance, grid = self.instance(header.kernel), header.grid
        if any(header.cluster) and header.cluster != instance.cluster:
            own = f"clusters of {instance.cluster}" if instance.cluster != NO_CLUSTER else "no clusters"
            raise LaunchError(
                f"`{instance.name}` is compiled for {own}, and cannot be launched in clusters of {header.cluster}: "
                f"give it `#[cluster_launch{header.cluster}]`"
            )
        loaded = self._loaded_for(header, grid)
        loaded.program.check_grid((grid[0] or 1, grid[1] or 1, grid[2] or 1))
        if loaded.program.is_cooperative or instance.data["cooperative"]:
            _check_residence(loaded, math.prod(grid))
        return loaded

    def _loaded_for(self, header: Header, grid: Dim3 | None = None) -> Loaded:
        instance, block = self.instance(header.kernel), header.block
        if 0 in block:
            raise LaunchError(f"the block of `{instance.name}` is {block}, which has no threads")
        contract.check_shape(grid or instance.cluster, block, instance.cluster)
        key = instance, self._streams.at(header.stream).queue.device, block, header.shared_bytes
        return self._loaded.get(key) or self._compiler.submit(lambda: self._load(*key)).result()

    def _load(self, instance: Instance, device: Device, block: Dim3, dynamic_bytes: int) -> Loaded:
        from rutile.rust.programs_of import program_of

        if loaded := self._loaded.get(key := (instance, device, block, dynamic_bytes)):
            return loaded
        try:
            program = program_of(instance, block, dynamic_bytes)
            if (shared := program.shared.use(())).size > LEAST_SHARED_BYTES:
                contract.check_shared_memory(shared, device, None)
            executable = device.load(program.for_device(device.is_gpu), instance.tuning, None)
            device.reads_tensors(executable)  # which compiles the native launcher
            statics = [self._place(static, device) for static in instance.statics]
        finally:
            self._on_load()
        self._loaded[key] = Loaded(instance, program, device, executable, shared.size, statics)
        return self._loaded[key]

    def _place(self, static: Static, device: Device) -> Region:
        while not (region := self._statics.get((static.symbol, device))):
            try:
                allocation = self._static_memory.buffer(static, device)._info().allocation
            except KernelFault:  # an earlier launch's, whose launcher has been sent it too
                continue
            assert allocation
            self._regions.add(placed := Region(allocation, device, is_static=True))
            self._statics[static.symbol, device] = placed
        return region

    def find_static(self, ordinal: int, name_at: int, length: int, size_at: int) -> int:
        device = self._streams.at(ordinal).queue.device
        name = HOST_MEMORY[name_at : name_at + length].decode()
        static = _find("`#[constant]` static", name, [*self._catalogue.constants.items()])
        region = self._statics.get((static.symbol, device))
        region = region or self._compiler.submit(lambda: self._place(static, device)).result()
        HOST_MEMORY[size_at : size_at + WORD] = static.size.to_bytes(WORD, "little")
        return region.allocation.address

    def find_kernel(self, name_at: int, length: int, id_at: int) -> None:
        """One instance of a generic kernel is named by its id."""
        name = HOST_MEMORY[name_at : name_at + length].decode()
        if named := re.fullmatch(r".+_TID_([0-9a-f]{32})", name):
            instance = self.instance(int(named[1], 16))
        else:
            instance = _find("kernel", name, [(each.path, each) for each in self._instances.values()])
        HOST_MEMORY[id_at : id_at + 2 * WORD] = instance.id.to_bytes(2 * WORD, "little")

    def kernel_attribute(self, ordinal: int, low: int, high: int, attribute: int) -> int:
        instance, device = self.instance(low | high << 64), self._streams.at(ordinal).queue.device
        if attribute == _MOST_THREADS:
            return math.prod(instance.contract.get("block") or [instance.most_threads or 1024])
        if attribute in (_SHARED_BYTES, _MOST_DYNAMIC_BYTES):
            size = 0
            for static in self._compiler.submit(lambda: instance.code.statics).result():
                size += (-size % static.alignment + static.size) * static.is_shared
            self._on_load()
            return size if attribute == _SHARED_BYTES else max(contract.shared_limit(device, None)[0] - size, 0)
        if 0 <= (axis := attribute - _CLUSTER_X) < len(NO_CLUSTER):
            return 0 if instance.cluster == NO_CLUSTER else instance.cluster[axis]
        raise refused(f"a kernel is compiled for each block, so it has no one attribute {attribute}", "NOT_SUPPORTED")

    def resident_blocks(self, header_at: int) -> int:
        """On each multiprocessor."""
        loaded = self._loaded_for(Header.at(header_at))
        return loaded.executable.resident_blocks(loaded.shared_bytes) // multiprocessors_of(loaded.device)

    def check_launch(self, header_at: int) -> None:
        self.checked(Header.at(header_at))


def _check_residence(loaded: Loaded, blocks: int) -> None:
    if blocks > (resident := loaded.executable.resident_blocks(loaded.shared_bytes)):
        raise refused(
            f"`{loaded.instance.name}` is cooperative, so all its blocks must run at once. The grid has {blocks:,} "
            f"blocks, but only {resident:,} fit on {loaded.device.description}",
            "COOPERATIVE_LAUNCH_TOO_LARGE",
        )


def _find(what: str, name: str, by_path: list[tuple[str, _Found]]) -> _Found:
    found = [each for each in by_path if each[0] == name] or [each for each in by_path if each[0].endswith(f"::{name}")]
    if len(found) == 1:
        return found[0][1]
    listed = ", ".join(f"`{path}`" for path in sorted({path for path, _ in found or by_path}))
    if found:
        raise refused(f"`{name}` may be any of {len(found)} {what}s, which are called {listed}", "NOT_FOUND")
    raise refused(f"the program has no {what} called `{name}`. It has {listed or 'none'}", "NOT_FOUND")
