"""A variant's code, and the programs that devices load, to and from the manifest."""

import dataclasses
import sys
from collections.abc import Sequence
from typing import Any, cast

from rutile.codegen import abi, nvidia
from rutile.codegen.architectures import ARCHITECTURES, Architecture
from rutile.compiler import pipeline
from rutile.compiler.compiled import GpuCode
from rutile.compiler.prebuilt import Bitcode, Cubin, Entry, PrebuiltGpuCode, PrebuiltProgram
from rutile.compiler.program import Program
from rutile.compiler.shared_memory import SharedMemory
from rutile.diagnostics.errors import DeviceError
from rutile.ir import ops
from rutile.ir.types import ArrayType, Element, Scalar
from rutile.ir.values import Allocation, Parameter
from rutile.runtime.saving import messages
from rutile.runtime.saving.conditions import read_shared
from rutile.runtime.saving.container import Blobs
from rutile.runtime.saving.messages import Data, read_place, read_scalar, write_place

_RESOURCES = ("registers", "shared_bytes", "local_bytes", "spill_bytes")


class CodeWriter:
    """The variants of a kernel share its tables of faults and prints."""

    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._faults: dict[abi.Site, int] = {}
        self._prints: dict[abi.PrintSite, int] = {}

    def for_gpu(self, code: GpuCode) -> Data:
        return {
            "is": "gpu",
            "symbol": code.module.symbol,
            "ptx": self._blobs.add(code.ptx.encode()),
            "cubin": self._cubin(code),
            "placed_bytes": -code.segment_bytes(0) if code.has_shared_segment else None,
            "tensor_maps": [*map(write_tensor_map, abi.tensor_maps(code.kernel))],
            **self._reports(code.module.sites, code.module.print_sites),
        }

    def _cubin(self, code: GpuCode) -> Data | None:
        try:
            cuda = nvidia.assembler_version()[0]
        except DeviceError:  # there is no assembler here, so the machine that loads the file assembles the PTX
            return None
        image, resources = code.assemble()
        return {
            "image": self._blobs.add(image),
            "cuda": cuda,
            **{name: getattr(resources, name) for name in _RESOURCES},
        }

    def for_host(self, program: Program, tuning: abi.Tuning) -> Data:
        """As it is before LLVM knows the processor."""
        from rutile.codegen import host, llvm

        with pipeline.compiling():
            module = host.generate(program.kernel, tuning)
            code = {"is": "cpu", "system": sys.platform, "bitcode": self._blobs.add(llvm.to_bitcode(module.text))}
        return {**code, "level": module.level, **self._reports(module.sites, module.print_sites)}

    def _reports(self, faults: Sequence[abi.Site], prints: Sequence[abi.PrintSite]) -> Data:
        return {
            "faults": [self._faults.setdefault(site, len(self._faults)) for site in faults],
            "prints": [self._prints.setdefault(site, len(self._prints)) for site in prints],
        }

    def tables(self) -> Data:
        return {
            "faults": [*map(messages.write_fault, self._faults)],
            "prints": [*map(messages.write_print, self._prints)],
        }


def write_tensor_map(wanted: abi.TensorMap) -> Data:
    form = {"axes": list(wanted.axes), "box": list(wanted.box), "swizzle": wanted.swizzle}
    return {"array": wanted.position, **form, "item_size": wanted.item_size, "place": write_place(wanted.span)}


def _read_tensor_map(saved: Data, kernel: ops.Kernel) -> abi.TensorMap:
    position, axes, box = saved["array"], tuple(saved["axes"]), tuple(saved["box"])
    if len(axes) < len(box) or sorted(axes) != list(range(len(kernel.arrays[position].shape))):
        raise ValueError("a tensor map does not have the axes of its array")
    return abi.TensorMap(position, axes, box, saved["swizzle"], saved["item_size"], read_place(saved["place"]))


def architecture_of(saved: Data) -> Architecture:
    """A later release may know more of them."""
    name = saved["arch"]
    return ARCHITECTURES.get(name) or Architecture(name, int(name[3:].rstrip("a")), 0)


def number_names(saved: Data) -> list[str]:
    """Of a launch's numbers."""
    extents = (f"{array['name']}.shape[{axis}]" for array in saved["arrays"] for axis in range(array["rank"]))
    return [*(f"grid.dim.{axis}" for axis in "xyz"), *extents, *(scalar["name"] for scalar in saved["scalars"])]


class Maker:
    """Makes the programs of one saved kernel."""

    def __init__(self, saved: Data, blobs: Blobs) -> None:
        self._blobs, self._architecture = blobs, architecture_of(saved)
        self._faults = [*map(messages.read_fault, saved["faults"])]
        self._prints = [*map(messages.read_print, saved["prints"])]
        self._span, self.number_count = read_place(saved["place"]), len(number_names(saved))
        arrays = [self._array(array["name"], array["rank"]) for array in saved["arrays"]]
        scalars = [Parameter(read_scalar(scalar["type"]), scalar["name"]) for scalar in saved["scalars"]]
        kernel = ops.Kernel(saved["name"], self._span, tuple(saved["block"]), arrays, scalars, ops.Region())
        kernel.cluster = tuple(saved["cluster"])
        written = frozenset(at for at, array in enumerate(saved["arrays"]) if array["written"])
        shared = SharedMemory([read_shared(array, self.number_count) for array in saved["shared"]])
        prints, syncs_grid = (any(variant[key] for variant in saved["variants"]) for key in ("prints", "cooperative"))
        axes, maps = frozenset(saved["grid_axes"]), [_read_tensor_map(each, kernel) for each in saved["tensor_maps"]]
        parts = written, axes, shared, None, prints, syncs_grid, maps
        self.contract = PrebuiltProgram(kernel, kernel, [], [], *parts, takes_contiguous_arrays=saved["contiguous"])

    def _array(self, name: str, rank: int) -> Allocation:
        type = ArrayType(Element.packed(Scalar.U8), rank, "global")  # passing it takes only its rank
        return Allocation(type, name, [Parameter(Scalar.I64, name) for _ in range(rank)], self._span)

    def program(self, variant: Data) -> PrebuiltProgram:
        whole, merged_blocks = self.contract.kernel, variant["merged_blocks"]
        kernel = dataclasses.replace(
            whole,
            block=tuple(variant["block"]),
            arrays=whole.arrays + [self._array("verdict", 1)] * variant["gated"],
            scalars=whole.scalars + [Parameter(Scalar.I64, "grid.dim.x")] * (merged_blocks > 1),
            merged_blocks=merged_blocks,
        )
        code, prints, syncs_grid = self._code(kernel, variant["code"]), variant["prints"], variant["cooperative"]
        maps = [_read_tensor_map(each, whole) for each in variant["code"].get("tensor_maps", ())]
        return dataclasses.replace(
            self.contract, kernel=kernel, code=code, has_prints=prints, syncs_grid=syncs_grid, maps=maps
        )

    def _code(self, kernel: ops.Kernel, code: Data) -> PrebuiltGpuCode | Bitcode:
        blobs = self._blobs
        reports = [self._faults[at] for at in code["faults"]], [self._prints[at] for at in code["prints"]]
        if code["is"] == "cpu":
            return Bitcode(blobs[code["bitcode"]], *reports, code["level"])
        if cubin := code["cubin"]:
            resources = nvidia.Resources(**{name: cubin[name] for name in _RESOURCES})
            cubin = Cubin(blobs[cubin["image"]], resources, cubin["cuda"])
        entry, ptx = cast(Any, Entry(code["symbol"], *reports)), blobs[code["ptx"]].decode()
        return PrebuiltGpuCode(
            kernel, self._architecture, entry, "", ptx, cubin=cubin, placed_bytes=code["placed_bytes"]
        )
