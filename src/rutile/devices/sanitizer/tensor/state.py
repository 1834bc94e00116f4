"""What a block keeps once it uses tensor cores, bulk copies or mbarriers."""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING, Any

from rutile.devices.sanitizer.threads import Block

if TYPE_CHECKING:
    from rutile.devices.sanitizer.tensor.mbarriers import Mbarrier
    from rutile.devices.sanitizer.tensor.slots import Pipeline
    from rutile.devices.sanitizer.tensor.teams import Itinerary


class TensorState:
    def __init__(self, block: Block) -> None:
        self.threads = list(block.threads)  # which a finished block drops, while a team of its cluster may go on
        self.mbarriers: dict[tuple[object, int], Mbarrier] = {}
        self.pipelines: dict[object, Pipeline] = {}  # by the array of their mbarriers
        self.itineraries: dict[object, Itinerary] = {}  # of the teams that it has threads in
        self.offers: dict[int, list[Any]] = defaultdict(list)  # the tiles that each thread has yet to pass to its peer

    def check_none_left_its_team(self) -> None:
        """For when none of the block's threads can run."""
        for itinerary in self.itineraries.values():
            itinerary.check_none_left()

    def check_finished(self) -> None:
        self.check_none_left_its_team()
        for pipeline in self.pipelines.values():
            pipeline.check_drained()


def state_of(block: Block) -> TensorState:
    block.tensors = block.tensors or TensorState(block)
    return block.tensors
