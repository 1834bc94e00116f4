"""Cluster launch control: a running cluster cancels one that has not started, and does its work.

Other devices take one turn, and that is what the prover reads. `optimize/claims.py` makes the loop for a GPU, and
refuses whatever could tell a later turn from the first turn of another cluster.
"""

from collections.abc import Iterator
from typing import Any

from rutile.ir.hardware import Needs
from rutile.language import block, cluster, lanes
from rutile.language.numbers import u32, u64
from rutile.language.primitives import allocate
from rutile.language.tensor.instructions import MEMORY
from rutile.language.tensor.primitives import end_turn, fork, native, shared_address, start_turn

# These give 1 and the index of a cancelled cluster's first block, or else zeros. The operand is the address of the
# hardware's answer, which is 16 bytes long and has an mbarrier after it.
_NOTHING = "mov.u32 $0, 0; mov.u32 $1, 0; mov.u32 $2, 0; mov.u32 $3, 0;"
_CANCEL = f"""{{
.reg .pred done; .reg .b32 arrived; .reg .b64 phase; .reg .b128 answer;
{_NOTHING}
add.u32 arrived, $4, 16;
mbarrier.init.shared::cta.b64 [arrived], 1;
fence.proxy.async;
mbarrier.arrive.expect_tx.shared::cta.b64 phase, [arrived], 16;
clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes.b128 [$4], [arrived];
WAIT:
mbarrier.try_wait.acquire.cluster.shared::cta.b64 done, [arrived], phase;
@!done bra WAIT;
mbarrier.inval.shared::cta.b64 [arrived];
ld.shared.b128 answer, [$4];
clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 done, answer;
@done mov.u32 $0, 1;
@done clusterlaunchcontrol.query_cancel.get_first_ctaid.v4.b32.b128 {{$1, $2, $3, _}}, answer;
}}""".replace("\n", " ")
_WITH_LAUNCH_CONTROL = Needs("this", 100, 86), _CANCEL
_ANYWHERE = Needs("this")


def claimed() -> Iterator[tuple[int, int, int]]:
    """Gives the block's index as `(x, y, z)`. From sm_100 on, it goes on with those of clusters that it cancels.

    The whole cluster runs the loop, each of whose turns ends in a `cluster.sync()`. Each turn starts from the variables
    as they were before the loop, and has its index as `block.idx`. What is outside the loop can only set things up.
    """
    start_turn()
    yield block.idx.x, block.idx.y, block.idx.z
    cluster.sync()
    end_turn(*fork(_next_turn, lambda: (False, 0, 0, 0), True))


def _next_turn() -> tuple[Any, ...]:
    """One thread asks, and only between turns: so no request follows one that failed, and a `break` loses no work."""
    answer, told = allocate("shared", 3, u64), cluster.shared(4, u32)
    if cluster.rank() == 0 and lanes.thread_rank() == 0:
        words = native(_NOTHING, _ANYWHERE, MEMORY, (shared_address(answer),), words=4, later=_WITH_LAUNCH_CONTROL)
        for rank in range(cluster.size()):
            told[rank, :] = words
    cluster.sync()
    own, extents = told[cluster.rank()], (cluster.dim.x, cluster.dim.y, cluster.dim.z)
    x = int(own[1]) + (block.idx.x % extents[0] if extents[0] > 1 else 0)
    y = int(own[2]) + (block.idx.y % extents[1] if extents[1] > 1 else 0)
    z = int(own[3]) + (block.idx.z % extents[2] if extents[2] > 1 else 0)
    return own[0] != 0, x, y, z
