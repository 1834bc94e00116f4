"""Ops for a kernel that arrives as LLVM IR, as a Rust one does.

Its body is one flat list: its own instructions and labels, verbatim, and between them ordinary ops for all that
differs between devices. So it goes straight to code generation: the verifier, the prover and the optimiser never see
it. A `name` is that of an LLVM value, with its `%`.
"""

import re
from dataclasses import dataclass
from typing import Literal

from rutile.ir.ops import AtomicKind, Effect, Kernel, Op, Order, Visibility
from rutile.ir.types import Scalar

HOST_SCRATCH_BYTES = 32 * 1024
HOST_THREAD_ENDED = 8  # as in host_runtime.ll

NESTED_PREFIX = "rutile_nested_"
"""Of the functions whose depth on the stack only a run can tell."""

NESTED_STACK_BYTES = 3072
"""How much of a GPU's stack they may take together, before the next one faults."""

_SAVED_REGISTER_BYTES = 512


class Imported(Op):
    declared_effects = Effect.OUTSIDE


@dataclass(eq=False, repr=False, kw_only=True)
class Verbatim(Imported):
    """An instruction, or a label with its colon."""

    text: str
    unrolls: int | None = None  # for a loop's back edge; 0 for wholly


@dataclass(eq=False, repr=False, kw_only=True)
class Definition(Imported):
    """A constant or a declaration, for the module."""

    text: str


@dataclass(eq=False, repr=False, kw_only=True)
class Subroutine(Imported):
    """A function for the module. Its region neither waits nor faults, and knows nothing of its thread."""

    header: str


@dataclass(eq=False, repr=False, kw_only=True)
class Slot(Imported):
    name: str
    type: str
    alignment: int


@dataclass(eq=False, repr=False, kw_only=True)
class Take(Imported):
    """Gives an LLVM value or constant as the result. An integer is cut or extended to fit, and a float is its bits."""

    type: str
    source: str


@dataclass(eq=False, repr=False, kw_only=True)
class Name(Imported):
    """The inverse. For an array it names the generic address."""

    name: str
    type: str
    writes: bool = False  # through that address


@dataclass(eq=False, repr=False, kw_only=True)
class AtomicAt(Imported):
    """An `Atomic` at a generic address. Its operands and its result, if that is used, are unsigned bits."""

    address: str
    scalar: Scalar
    kind: AtomicKind
    order: Order
    visibility: Visibility


@dataclass(eq=False, repr=False, kw_only=True)
class Pause(Imported):
    """Stands in a loop that may never end once the launch has failed, or until other threads have run."""

    spins: bool  # it may be waiting for another thread
    is_vain: bool = False  # and this turn has found nothing to do


@dataclass(eq=False, repr=False, kw_only=True)
class Locate(Imported):
    """Names an address that depends on the device.

    `offset` is that of the `address` in shared memory, as an i32, and `pointer` the inverse, for the operand. `remote`
    is the `address` in the block whose rank is the operand. On the host, `scratch` is zeroed memory for the block,
    and `states` has a byte for each thread, which is `HOST_THREAD_ENDED` once it has.
    """

    name: str
    what: Literal["offset", "pointer", "remote", "scratch", "states"]
    address: str = ""


def nested_stack_bytes(ptx: str) -> int:
    """What they need in all. A call measures its depth from somewhere in its own frame, which it already has. So the
    outermost frame, the last that is allowed and the one that faults may each lie beyond `NESTED_STACK_BYTES`.
    """
    largest = max(map(int, re.findall(r"\.func[^{;]*\{\s*\.local [^[]*\[(\d+)\]", ptx)), default=0)
    return NESTED_STACK_BYTES + max(NESTED_STACK_BYTES, 3 * (largest + _SAVED_REGISTER_BYTES))


def is_imported(kernel: Kernel) -> bool:
    return any(isinstance(op, Imported) for op in kernel.body.ops)


def uses_scratch(kernel: Kernel) -> bool:
    return any(isinstance(op, Locate) and op.what == "scratch" for op in kernel.body.ops)
