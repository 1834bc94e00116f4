"""An all-reduce around a ring of blocks, each of which writes straight into the shared memory of the next.

It needs an sm_90 GPU or later, or none.
"""

import sys

import numpy as np

import rutile as rt
from rutile import Array, MutArray, block, cluster, f32, thread

BLOCKS, WIDTH = 4, 128


@rt.kernel(block=WIDTH, cluster=BLOCKS)
def all_reduce(x: Array[f32], out: MutArray[f32]) -> None:
    """Gives each row of `out` the sum of its cluster's rows of `x`."""
    t, me = thread.idx.x, cluster.rank()
    inboxes = cluster.shared((2, WIDTH), f32)  # two for each block, so that a step needs only one barrier
    total = passing = x[block.idx.x, t]
    for step in range(BLOCKS - 1):
        inboxes[(me + 1) % BLOCKS, step % 2, t] = passing
        cluster.sync()
        passing = inboxes[me, step % 2, t]
        total += passing
    out[block.idx.x, t] = total


def main() -> None:
    x = np.random.default_rng(0).standard_normal((8 * BLOCKS, WIDTH), f32)
    out = np.empty_like(x)
    all_reduce[len(x)](x, out)
    if not np.allclose(out, x.reshape(-1, BLOCKS, WIDTH).sum(1).repeat(BLOCKS, 0), atol=1e-5):
        sys.exit("FAILED: the sums differ from NumPy's")
    print(f"PASSED: {len(x) // BLOCKS} rings of {BLOCKS} blocks match NumPy's sums, run on {rt.device()}")


if __name__ == "__main__":
    main()
