"""Bugs to plant in the prover, to show that the fuzzer would catch their like. Each takes a `setattr`."""

import functools

from rutile.prove import races
from rutile.prove.algebra import integers, logic
from rutile.prove.algebra.terms import Unknown
from rutile.prove.decide.axioms import Axioms
from rutile.prove.premises import Premises
from rutile.prove.proof import Coverage, Proof
from rutile.prove.trace import history, loops, memory, records
from rutile.prove.trace.arithmetic import range_of
from rutile.prove.trace.memory import Memory
from rutile.prove.trace.records import BLOCK, OUTER, WARP
from rutile.prove.trace.relevance import is_atomic_within
from rutile.prove.trace.threads import Threads
from rutile.prove.trace.walk import Walk


def nothing_wraps(patch):
    patch(Premises, "fit", lambda self, term, *_: term)


def division_truncates(patch):
    floor = integers.floordiv
    patch(integers, "floordiv", lambda a, b: logic.choice(logic.less(a, 0), floor(a, b) + 1, floor(a, b)))


def back_edges_are_barriers(patch):
    patch(history.History, "_phase_at", lambda self, level, turn: self._before.phases[level])


def continue_is_ignored(patch):
    patch(loops, "merged", lambda before, edges: records.merged(before, edges[-1:]))


def leaving_early_is_ignored(patch):
    join = Walk.join

    def forgetful(self, op, kind, before, edges):
        after, values, escapes = join(self, op, kind, before, edges)
        return after and after._replace(path=before.path), values, escapes

    patch(Walk, "join", forgetful)


def warp_barriers_order_blocks(patch):
    barrier = Walk._barrier

    def wide(self, op, state):
        after = barrier(self, op, state)
        return after._replace(phases=(after.phases[OUTER], after.phases[WARP], *after.phases[BLOCK + 1 :]))

    patch(Walk, "_barrier", wide)


def block_barriers_order_grids(patch):
    barrier = Walk._barrier

    def wide(self, op, state):
        after = barrier(self, op, state)
        return after._replace(phases=(after.phases[BLOCK], *after.phases[BLOCK:]))

    patch(Walk, "_barrier", wide)


def cluster_barriers_order_clusters(patch):
    patch(races, "_between_blocks", lambda walk: ["blocks", "neighbours"])


def clusters_share_one_array(patch):
    owner = Threads.owner
    patch(Threads, "owner", lambda self, array, block: owner(self, array, block) * (array.own_shape == array.shape))


def atomics_are_loads(patch):
    functions = functools.cache(lambda memory, type: Unknown("a value", "input", *range_of(type)))
    patch(Memory, "private", lambda self, type, turns: functions(self, type)())


def carried_values_are_uniform(patch):
    patch(memory, "PROVISIONAL", 0)


def every_scope_is_enough(patch):
    patch(races, "is_atomic_within", lambda op, scope: is_atomic_within(op, "block"))


def every_counter_rises(patch):
    patch(Axioms, "_protocol", lambda self, cell: "rising")


def proofs_cover_every_launch(patch):
    patch(Proof, "cover", lambda self, numbers: Coverage(None))


PLANTS = {
    plant.__name__: plant
    for plant in (
        nothing_wraps,
        division_truncates,
        back_edges_are_barriers,
        continue_is_ignored,
        leaving_early_is_ignored,
        warp_barriers_order_blocks,
        block_barriers_order_grids,
        cluster_barriers_order_clusters,
        clusters_share_one_array,
        atomics_are_loads,
        carried_values_are_uniform,
        every_scope_is_enough,
        every_counter_rises,
        proofs_cover_every_launch,
    )
}
