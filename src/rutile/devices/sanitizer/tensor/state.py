"""What a block keeps once it uses tensor cores, bulk copies or mbarriers."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rutile.devices.sanitizer.threads import Block

if TYPE_CHECKING:
    from rutile.devices.sanitizer.tensor.mbarriers import Mbarrier


class TensorState:
    def __init__(self, block: Block) -> None:
        self.mbarriers: dict[tuple[object, int], Mbarrier] = {}


def state_of(block: Block) -> TensorState:
    block.tensors = block.tensors or TensorState(block)
    return block.tensors
