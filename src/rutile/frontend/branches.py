"""Builds structured control flow, and merges variables where its paths meet."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, NoReturn

from rutile.diagnostics.errors import CompileError
from rutile.diagnostics.span import Label, Span
from rutile.frontend import merge
from rutile.frontend.casts import machine
from rutile.frontend.context import Context, Diverged, Variable, Variables
from rutile.frontend.values import NONE, Constant, Unusable, Value
from rutile.ir import ops
from rutile.ir.values import next_serial
from rutile.language.numbers import PY_BOOL


class Edge(NamedTuple):
    """A path that reaches a junction. Its region stays open until the junction knows what to pass."""

    region: ops.Region
    variables: Variables
    value: Value
    span: Span


class Junction:
    """A place where paths meet: the end of `target`, or the start of its next turn."""

    def __init__(self, cx: Context, target: ops.Op) -> None:
        self.target = target
        self.edges: list[Edge] = []
        self.floor = next_serial()
        self._cx = cx
        self._before = cx.variables

    def arrive(self, value: Value = NONE) -> NoReturn:
        self.edges.append(Edge(self._cx.builder.region, self._cx.variables, value, self._cx.builder.span))
        self._cx.arrivals.append(self.edges)
        raise Diverged

    def run(self, region: ops.Region, body: Callable[[], Value | None], variables: Variables | None = None) -> None:
        """Fills a region, from the variables as they were before the target, and arrives if the body falls through."""
        cx = self._cx
        place = cx.node, cx.builder.span
        cx.variables = dict(self._before if variables is None else variables)
        with cx.builder.inside(region):
            try:
                self.arrive(body() or NONE)
            except Diverged:
                cx.restore(place)

    def changed(self) -> Iterator[tuple[Variable, list[Value]]]:
        """Each variable that is set on every edge and was assigned on some, with its values."""
        before, first, others = self._before, self.edges[0].variables, [edge.variables for edge in self.edges[1:]]
        touched = {variable: None for edge in self.edges for variable in _assigned(before, edge.variables)}
        for variable in touched:
            if variable in first and all(variable in variables for variables in others):
                yield variable, [edge.variables[variable] for edge in self.edges]

    def close(self, subject: str = "this expression") -> Value:
        """Ends every edge with a `Leave`, and goes on after the target with the merged variables and value."""
        if not self.edges:
            raise Diverged
        templates = {variable: unify_variable(values, self.floor, self.target) for variable, values in self.changed()}
        try:
            result = merge.unify([edge.value for edge in self.edges], self.floor)
        except merge.Mismatch as mismatch:
            places = {edge.span: edge.value for edge in self.edges if edge.span != self.target.span}
            labels = [Label(span, f"this gives {value}") for span, value in places.items()]
            raise CompileError(f"{subject} {mismatch.reason}", help=mismatch.help, labels=labels[:4]) from None
        self.jump(ops.Leave, templates, result)
        supply = merge.defining(self.target.results)
        variables = self.edges[0].variables
        for edge in self.edges[1:]:
            for variable in variables.keys() - edge.variables.keys():
                del variables[variable]
        variables.update({variable: merge.fill(template, supply) for variable, template in templates.items()})
        self._cx.variables = variables
        return merge.fill(result, supply)

    def jump(self, kind: type[ops.Jump], templates: Variables, result: Value = NONE) -> None:
        """Ends every edge with a jump that passes the templates' blanks."""
        builder = self._cx.builder
        for edge in self.edges:
            pairs = [(template, edge.variables.get(variable, NONE)) for variable, template in templates.items()]
            with builder.inside(edge.region):
                passed = [part for pair in [*pairs, (result, edge.value)] for part in merge.operands(builder, *pair)]
                builder.append(kind(target=self.target, operands=passed, span=edge.span))


def _assigned(before: Variables, after: Variables) -> list[Variable]:
    old = before.get
    return [variable for variable, value in after.items() if old(variable) is not value]


def unify_variable(values: Sequence[Value], floor: int, where: ops.Op) -> Value:
    try:
        return merge.unify(values, floor)
    except merge.Mismatch as mismatch:
        return Unusable(mismatch.reason, mismatch.help, (Label(where.span, "the paths part here"),))


def branch(
    cx: Context, condition: Value, if_true: Callable[[], Value | None], if_false: Callable[[], Value | None]
) -> Value:
    """Runs one of two bodies. With a constant condition, the other is not even compiled."""
    if isinstance(condition, Constant):
        return (if_true() if condition.object else if_false()) or NONE
    test = machine(cx.builder, condition, PY_BOOL)
    op = cx.builder.append(ops.If(operands=[test], regions=[ops.Region(), ops.Region()], span=cx.builder.span))
    end = Junction(cx, op)
    end.run(op.regions[0], if_true)
    end.run(op.regions[1], if_false)
    return end.close()


def scope(cx: Context, body: Callable[[Junction], Value | None], subject: str = "this expression") -> Value:
    """Runs a body that may leave early, by arriving at the junction that it is given."""
    region = ops.Region()
    end = Junction(cx, ops.Scope(regions=[region], span=cx.builder.span))
    end.run(region, lambda: body(end))
    if len(end.edges) == 1 and end.edges[0].region is region:  # straight-line code needs no scope
        cx.builder.region.ops += region.ops
        cx.variables = end.edges[0].variables
        return end.edges[0].value
    cx.builder.append(end.target)
    return end.close(subject)
