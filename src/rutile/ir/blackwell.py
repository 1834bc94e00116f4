"""The ops behind tensor memory and cluster launch control. `ir/hardware.py` says how the library uses such ops."""

from dataclasses import dataclass

from rutile.ir.hardware import Marker, Needs
from rutile.ir.ops import Effect, Kernel, Op

TCGEN05 = Needs("tensor memory", 100, 86, ("sm_100a", "sm_103a", "sm_110a"))

LEAST_COLUMNS, ALL_COLUMNS = 32, 512
"""Of tensor memory, which a block allocates in powers of two."""


@dataclass(eq=False, repr=False, kw_only=True)
class Columns(Op):
    """Gives the address of columns of tensor memory, a u32. Only a GPU meets it, and `optimize` replaces it.

    The operand is a shared array of u64s: an mbarrier for each of `arrivals`, and one more for the allocator to write.
    The columns and the mbarriers are there from the kernel's start to its end.
    """

    count: int
    is_paired: bool
    arrivals: tuple[int, ...]


class PeerBarrier(Op):
    """Waits for the same warpgroup of the *peer*, the block whose rank differs in the last bit. No GPU meets it."""

    declared_effects = Effect.READS | Effect.WRITES | Effect.CONVERGENT


class PeerLoad(Op):
    """Gives what the peer holds at the operand, the `Address` of an element of a tile. No GPU meets it."""

    declared_effects = Effect.READS


class TurnStart(Marker):
    """Starts what a GPU repeats for each cluster that it claims. The prover reads one turn."""


class TurnEnd(Marker):
    """Follows a `TurnStart` in its region. Operands: whether there is another turn, and the block's index in that."""


def allocated_columns(kernel: Kernel) -> int:
    """How many each block holds."""
    total = sum(op.count for op in kernel.body.walk() if isinstance(op, Columns))
    return total and max(1 << (total - 1).bit_length(), LEAST_COLUMNS)
