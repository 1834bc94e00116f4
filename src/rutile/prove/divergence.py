"""Finds barriers and collectives that some threads of a group may reach and others miss.

Two threads that start a turn together and agree on every condition in it stay together. So it is enough to compare
them within one symbolic turn of each loop, on the way to each wait and on the way to the next turn.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from rutile.prove.algebra import logic
from rutile.prove.algebra.terms import Term, polynomial, subterms
from rutile.prove.decide.decider import Decider
from rutile.prove.decide.query import Query, Side
from rutile.prove.trace.records import LEVEL_OF, OUTER, Group, Wait
from rutile.prove.trace.threads import Threads
from rutile.prove.trace.walk import Walk


class Split(NamedTuple):
    wait: Wait
    condition: Term  # on which the group may not agree
    query: Query


def find_splits(walk: Walk, decider: Decider) -> Iterator[Split]:
    threads = walk.threads
    splits: dict[tuple[Group, tuple[Term, ...]], tuple[Term, Query] | None] = {}
    for wait in sorted(walk.waits, key=lambda wait: LEVEL_OF[wait.group]):  # a block's collective has two kinds
        if wait.op in walk.assumed:
            continue
        if (key := (wait.group, wait.path)) not in splits:
            doubtful = (at for at, test in enumerate(wait.path) if not _is_plainly_uniform(test, wait.group, threads))
            queries = ((wait.path[at], _query(wait, at, threads)) for at in doubtful)
            splits[key] = next((pair for pair in queries if not decider.refutes(pair[1])), None)
        if found := splits[key]:
            yield Split(wait, *found)


def _is_plainly_uniform(condition: Term, group: Group, threads: Threads) -> bool:
    """Whether each part that depends on the thread alone is the same throughout a group."""

    def mixes(term: Term) -> bool:
        return bool(term.varies & threads.thread_bits and term.mentions & ~threads.thread_bits)

    if LEVEL_OF[group] == OUTER and condition.varies & threads.block_bits:
        return False
    parts = [condition]
    for term in subterms([condition], mixes):
        if term.op == "sum":
            parts.append(
                polynomial(
                    0,
                    {
                        part: n
                        for part, n in term.linear()[1].items()
                        if not mixes(part) and part.varies & threads.thread_bits
                    },
                )
            )
        else:
            parts += term.args
    own = (part for part in parts if part.varies & threads.thread_bits and not mixes(part))
    return all(threads.is_uniform(part, group) for part in own)


def _query(wait: Wait, position: int, threads: Threads) -> Query:
    """One thread gets there. Another of its group, in the same turns, parts from it at this condition."""
    missed = *wait.path[:position], logic.negate(wait.path[position])
    varying = subterms(wait.path, lambda term: term.varies & ~(threads.thread_bits | threads.block_bits))
    turns = [term for term in varying if term.op == "apply" and not term.args]
    same = tuple((term, term) for term in dict.fromkeys([*threads.group(wait.group), *turns]))
    identity = (*threads.thread, *threads.block) if LEVEL_OF[wait.group] == OUTER else threads.thread
    return Query(Side(wait.path), Side(missed), same, identity)
