"""The way for a group that cannot stay together: a rolled loop over its lanes, around the code as it was written."""

from collections.abc import Callable, Sequence

from rutile.ir import ops
from rutile.ir.copying import free_values, fresh_copy
from rutile.ir.values import Value
from rutile.optimize.coarsening.emitter import Emitter
from rutile.optimize.coarsening.groups import Grouping
from rutile.optimize.coarsening.terms import Lanes, Term, Terms


def one_by_one(
    terms: Terms,
    emitter: Emitter,
    grouping: Grouping,
    scope: ops.Op,
    lanes_of: Callable[[Value], Lanes],
    takes_part: tuple[Lanes, Term],
    defaults: Sequence[Lanes],
) -> list[Value]:
    """Runs the scope in each lane whose number in `takes_part` is below the limit there.

    Gives each of its results in each lane, or the default where it did not run.
    """
    loop = emitter.loop([*map(terms.constant, (0, grouping.size, 1))], [term for lanes in defaults for term in lanes])
    loop.most_unrolled = 1
    counter, *carried = loop.regions[0].parameters
    lane, olds = terms.leaf(counter, (0, grouping.size - 1)), [*map(terms.leaf, carried)]
    turns = [terms.compare("eq", lane, terms.constant(at)) for at in range(grouping.size)]

    def pick(lanes: Lanes) -> Term:
        chosen = _by_steps(terms, grouping, lanes, lane)
        if chosen is None:
            chosen = lanes[0]
            for is_turn, term in zip(turns[1:], lanes[1:], strict=True):
                chosen = terms.select(is_turn, term, chosen)
        return chosen

    def run() -> list[Value]:
        renamed = {value: emitter.value(pick(lanes_of(value))) for value in free_values(scope)}
        return emitter.append(fresh_copy(scope, renamed)).results

    with emitter.inside(loop.regions[0]):
        runs = terms.compare("lt", pick(takes_part[0]), takes_part[1])
        results = emitter.when(runs, [result.scalar_type for result in scope.results], run)
        news = [(terms.all([runs, is_turn]), result) for result in results for is_turn in turns]
        emitter.go_on(loop, [terms.select(*new, old) for new, old in zip(news, olds, strict=True)])
    return loop.results


def _by_steps(terms: Terms, grouping: Grouping, lanes: Lanes, lane: Term) -> Term | None:
    """The lane's value by arithmetic, if it goes up evenly along the columns and the rows."""
    first, columns = lanes[0], grouping.columns
    across, down = (lanes[at % len(lanes)].offset - first.offset for at in (1, columns))
    for at, term in enumerate(lanes):
        if term.base is not first.base or term.offset != first.offset + at % columns * across + at // columns * down:
            return None
    if not (across or down):
        return first
    column, row = (terms.binary(kind, lane, terms.constant(columns)) for kind in ("mod", "floordiv"))
    return terms.sum(first.type, [(first, 1), (column, across), (row, down)]) if first.type is lane.type else None
