"""Writes down what a proof has assumed, as data."""

from collections.abc import Iterable, Sequence

from rutile.prove.algebra.rewriting import show
from rutile.prove.algebra.terms import Term, node
from rutile.prove.premises import Entry, Given, Premises, operands_first
from rutile.prove.proof import Proof, Step
from rutile.prove.tickets import TicketCheck


def record(premises: Premises, tickets: Sequence[TicketCheck]) -> Proof:
    slack_steps, slack_places = _steps(premises.slacks)
    fit_steps, fit_places = _steps(term for term, _ in premises.exact)
    return Proof(
        positions=list(premises.names),
        ranges=[(position, *limits) for position, limits in premises.ranges.items()],
        slack_steps=slack_steps,
        slacks=[slack_places[slack] for slack in premises.slacks],
        fit_steps=fit_steps,
        fits=[(fit_places[term], type.limits[0], type.limits[-1]) for term, type in premises.exact],
        limits_entries=premises.limits_entries,
        tickets=tuple(tickets),
        preconditions=_in_words(premises),
    )


def _steps(roots: Iterable[Term]) -> tuple[list[Step], dict[Term, int]]:
    steps: list[Step] = []
    places: dict[Term, int] = {}
    for root in roots:
        for term, operands in operands_first(root, places):
            places[term] = len(steps)
            steps.append(Step(*_operation(term), [places[operand] for operand in operands], term.low, term.high))
    return steps, places


def _operation(term: Term) -> tuple[str, object]:
    if term.op == "wrap":
        return term.op, term.data.name
    if term.op == "lookup":
        return term.op, term.data.entries
    if term.op != "apply":
        return term.op, term.data
    if isinstance(meaning := term.data.meaning, Given):
        return "given", meaning.position
    return "entry" if isinstance(meaning, Entry) else "unknown", None


def _in_words(premises: Premises) -> list[str]:
    flat_axes = [premises.names[axis] for axis in range(3) if premises.ranges.get(axis) == (1, 1)]
    words = [" == ".join([*flat_axes, "1"])] * bool(flat_axes)
    for position, (low, high) in sorted(premises.ranges.items()):
        name = premises.names[position]
        if position >= 3 or high > 1:
            words.append(f"{name} == {low}" if low == high else f"{name} >= {low}" if low >= 0 else f"{name} < 0")
    words += [show(node("nonnegative", (slack,))) for slack in premises.slacks]
    words += ["index arithmetic does not overflow"] * bool(premises.exact)
    return list(dict.fromkeys(words))
