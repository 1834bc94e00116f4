"""What the passes did to the code that a launch runs. A pass that never applies would also give no findings."""

from rutile.ir import ops
from rutile.ir.types import Scalar


def form_of(launch, arguments):
    """The tailored form that the launch runs, and the numbers that its test is put to."""
    plan = launch._plan(arguments, {})
    return plan.tailored(plan.device), plan.numbers


def _runs_batches(scope):
    """Such a loop carries its own next index beside its counter."""
    loops = (op for op in scope.regions[0].ops if isinstance(op, ops.For) and op.most_unrolled)
    return any(loop.operands[0] in loop.operands[3:4] for loop in loops)


def effects_of(launch, arguments):
    form, _ = form_of(launch, arguments)
    kernel = form.program.kernel
    everything = list(kernel.body.walk())
    arithmetic = [op for op in everything if isinstance(op, ops.Binary) and op.is_plain]
    is_coarse = (kernel.merged_blocks, kernel.block) != (1, launch.block)
    effects = {
        "a check hoisted": form.bounds.hoisted,
        "no bounds check left": not form.bounds.left,
        "a unit stride": kernel.dense,
        "coarsening": is_coarse,
        "batched turns": any(isinstance(op, ops.Scope) and _runs_batches(op) for op in everything),
        "a vector load": any(isinstance(op, ops.VectorLoad) for op in everything),
        "a vector store": any(isinstance(op, ops.VectorStore) for op in everything),
        "32-bit arithmetic": any(op.results[0].type is Scalar.I32 for op in arithmetic),
        "64-bit offsets": len(kernel.compact) < len(kernel.arrays),
        "a plain division, uncoarsened": not is_coarse and any(op.kind in ("floordiv", "mod") for op in arithmetic),
    }
    return [f"with every pass, and {effect}" for effect, happened in effects.items() if happened]
