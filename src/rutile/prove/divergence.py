"""Finds barriers and collectives that some threads of a group may reach and others miss.

Two threads that start a turn together and agree on every condition in it stay together. So it is enough to compare
them within one symbolic turn of each loop, on the way to each wait and on the way to the next turn.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple

from rutile.ir.hardware import Team
from rutile.prove.algebra import logic
from rutile.prove.algebra.terms import Term, polynomial, subterms
from rutile.prove.decide.decider import Decider
from rutile.prove.decide.query import Equation, Query, Side, always_different
from rutile.prove.trace.records import LEVEL_OF, Group, Wait
from rutile.prove.trace.threads import Threads
from rutile.prove.trace.walk import Walk


class Split(NamedTuple):
    wait: Wait
    condition: Term  # on which the group may not agree
    query: Query
    kind: Literal["path", "operand", "outsider"] = "path"


def find_splits(walk: Walk, decider: Decider) -> Iterator[Split]:
    threads = walk.threads
    splits: dict[tuple[Group, tuple[Term, ...]], tuple[Term, Query] | None] = {}
    # A block's collective has two kinds, and a team's says more about what is wrong than its barrier does.
    for wait in sorted(walk.waits, key=lambda wait: LEVEL_OF.get(wait.group, -1)):
        if wait.op in walk.assumed:
            continue
        if not wait.loop and (outsider := _outsider(wait, threads, decider)):
            yield outsider
        if (key := (wait.group, wait.path)) not in splits:
            doubtful = (at for at, test in enumerate(wait.path) if not is_plainly_uniform(test, wait.group, threads))
            queries = ((wait.path[at], _query(wait, at, threads)) for at in doubtful)
            splits[key] = next((pair for pair in queries if not decider.refutes(pair[1])), None)
        if found := splits[key]:
            yield Split(wait, *found)
        for operand in wait.operands:
            if not is_plainly_uniform(operand, wait.group, threads):
                query = Query(Side(wait.path), Side(wait.path), _in_common(wait, threads), (operand,))
                if not decider.refutes(query):
                    yield Split(wait, operand, query, "operand")


def _outsider(wait: Wait, threads: Threads, decider: Decider) -> Split | None:
    if not isinstance(wait.group, Team) or (is_member := threads.is_in(wait.group)) is logic.TRUE:
        return None
    side = Side((*wait.path, logic.negate(is_member)))
    query = Query(side, side, (), (always_different(), *threads.thread))
    return None if decider.refutes(query) else Split(wait, is_member, query, "outsider")


def is_plainly_uniform(condition: Term, group: Group, threads: Threads) -> bool:
    """Whether each part that depends on the thread alone is the same throughout a group."""

    def mixes(term: Term) -> bool:
        return bool(term.varies & threads.thread_bits and term.mentions & ~threads.thread_bits)

    if condition.varies & threads.bits_across(group):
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
    is_member = logic.conjuncts(threads.is_in(wait.group))
    identity = (*threads.thread, *threads.block) if threads.bits_across(wait.group) else threads.thread
    return Query(Side(wait.path + is_member), Side(missed + is_member), _in_common(wait, threads), identity)


def _in_common(wait: Wait, threads: Threads) -> tuple[Equation, ...]:
    """Two threads are of one group, and in the same turns."""
    varying = subterms(
        wait.path + wait.operands, lambda term: term.varies & ~(threads.thread_bits | threads.block_bits)
    )
    turns = [term for term in varying if term.op == "apply" and not term.args]
    return tuple((term, term) for term in dict.fromkeys([*threads.group(wait.group), *turns]))
