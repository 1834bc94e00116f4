"""The compiled forms of a tile kernel, each mapped for an architecture and for the forms of its arrays."""

import functools
from types import FunctionType

from rutile.codegen.architectures import OLDEST, Architecture
from rutile.compiler import pipeline
from rutile.compiler.program import Program
from rutile.devices import selection
from rutile.frontend.signature import Signature
from rutile.ir.ops import Dim3
from rutile.runtime import contract, tensor_maps
from rutile.runtime.arguments import Arguments, ArrayArgument, probe
from rutile.runtime.variants import Variants
from rutile.tile.mapping.target import Form, Target

_MAPPED_RANKS = range(2, 6)


class TileVariants(Variants):
    def __init__(self, function: FunctionType, architecture: Architecture | None) -> None:
        super().__init__(function)
        self._architecture = architecture

    def _setting(self, arguments: Arguments) -> Target:
        device = None if self._architecture else contract.owning_device(arguments.arrays) or selection.likely_device()
        architecture = self._architecture or (device and device.architecture) or OLDEST
        return Target(architecture, tuple([_form(array, architecture) for array in arguments.arrays]))

    def _build(self, signature: Signature, block: Dim3, cluster: Dim3, setting: Target) -> Program:
        from rutile.tile.mapping.blocks import map_tiles

        mapper = functools.partial(map_tiles, setting)
        return pipeline.build_program(self._function, signature, block, cluster, probe, mapper)


def _form(array: ArrayArgument, architecture: Architecture) -> Form:
    info, axes = array.info, range(len(array.info.shape))[::-1]
    contiguous = (axis for axis in axes if info.shape[axis] > 1 and info.strides[axis] == info.dtype.itemsize)
    inner = next(contiguous, len(axes) - 1)
    may_map = architecture.capability >= 90 and len(axes) in _MAPPED_RANKS
    return Form(inner, may_map and tensor_maps.can_reach(info, inner))
