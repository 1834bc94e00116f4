"""Matrix products on tensor cores, and the tiles and fragments that they take. These work only in a kernel."""

from rutile.language.tensor import warpgroup
from rutile.language.tensor.copies import copy
from rutile.language.tensor.fragments import Fragment, zeros
from rutile.language.tensor.moves import load, store
from rutile.language.tensor.products import Pending, mma, start_mma
from rutile.language.tensor.tensor_memory import TensorMemory, tensor_memory
from rutile.language.tensor.tiles import Layout, Tile, shared

__all__ = [
    "Fragment",
    "Layout",
    "Pending",
    "TensorMemory",
    "Tile",
    "copy",
    "load",
    "mma",
    "shared",
    "start_mma",
    "store",
    "tensor_memory",
    "warpgroup",
    "zeros",
]
