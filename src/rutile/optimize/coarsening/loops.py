"""Finds what kind each loop is, and puts it in the form that fusing takes: a `For` whose turn is one `Scope`."""

from collections import defaultdict
from collections.abc import Iterator

from rutile.ir import analysis, ops
from rutile.ir.builder import Builder
from rutile.ir.copying import free_values
from rutile.ir.turns import redirect_jumps
from rutile.ir.types import Scalar
from rutile.ir.values import Parameter, Value
from rutile.optimize.coarsening.questions import FAR_FROM_WRAPPING, Questions
from rutile.optimize.coarsening.source import Source

_LONGEST_STEP = 2**48
MOST_UNROLLED_TURNS = 32


def normalise_loops(source: Source, questions: Questions) -> None:
    for region in [region for op in reversed(source.walk()) for region in op.regions]:
        region.ops = [new for op in region.ops for new in _counted(op, source, questions)]
    for loop in source.walk():
        if isinstance(loop, ops.For):
            _enclose_turn(loop)
    source.windows = set(_windows(source))
    _share_turns(source, questions)


def _counted(loop: ops.Op, source: Source, questions: Questions) -> Iterator[ops.Op]:
    """`while i < n: ...; i += step` as a `For`, where the counter cannot wrap. Any other op stays."""
    if isinstance(loop, ops.Loop):
        yield from (invariant := _invariant_arithmetic(loop))
        found = _count(loop, invariant, source, questions)
        loop.regions[0].ops = [op for op in loop.regions[0].ops if op not in invariant]
        loop = _as_for(loop, *found) if found else loop
    yield loop


def _invariant_arithmetic(loop: ops.Op) -> list[ops.Op]:
    body, found = loop.regions[0], list[ops.Op]()
    changing = {*body.parameters}
    for op in body.ops:
        if isinstance(op, ops.Binary | ops.Convert | ops.Coordinate) and changing.isdisjoint(op.operands):
            found.append(op)
        else:
            changing.update(op.results)
    return found


def _count(
    loop: ops.Op, invariant: list[ops.Op], source: Source, questions: Questions
) -> tuple[Value, Value, Value, ops.Op, ops.Op] | None:
    """The counter, its stop and step, the test of it, and the `Leave` with which that ends the loop."""
    body, definitions = loop.regions[0], source.definitions()
    match [op for op in body.ops if op not in invariant]:
        case [ops.Compare(kind="lt" | "gt" | "ge" | "le") as test, ops.If() as branch, *_] if (
            branch.operands == test.results and not branch.results
        ):
            counter, stop = test.operands[:: 1 if test.kind in ("lt", "ge") else -1]
            stays, ends = (region.ops for region in branch.regions[:: 1 if test.kind in ("lt", "gt") else -1])
        case _:
            return None
    if counter not in body.parameters or counter.type is not Scalar.I64 or len(stays) + len(ends) > 2:
        return None
    if not (_jumps_to(stays[0], branch) and isinstance(ends[0], ops.Leave) and ends[0].target is loop):
        return None
    position = body.parameters.index(counter)
    moves = [definitions.get(op.operands[position]) for op in _continues(loop)]
    steps = {_other_addend(move, counter) for move in moves}
    if len(steps) != 1 or (step := steps.pop()) is None or not {counter, *test.results}.isdisjoint(ends[0].operands):
        return None
    inside = _defined_in(loop).difference(*(op.results for op in invariant))
    is_bounded = (
        inside.isdisjoint([stop, step])
        and source.is_between(questions, 1, step, _LONGEST_STEP)
        and source.is_between(questions, -FAR_FROM_WRAPPING, stop, FAR_FROM_WRAPPING)
    )
    return (counter, stop, step, branch, ends[0]) if is_bounded else None


def _jumps_to(op: ops.Op, target: ops.Op) -> bool:
    return isinstance(op, ops.Jump) and op.target is target


def _continues(loop: ops.Op) -> list[ops.Continue]:
    return [op for op in loop.regions[0].walk() if isinstance(op, ops.Continue) and op.target is loop]


def _other_addend(op: ops.Op | None, addend: Value) -> Value | None:
    if not (isinstance(op, ops.Binary) and op.kind == "add" and addend in op.operands):
        return None
    return op.operands[1 - op.operands.index(addend)]


def _as_for(loop: ops.Op, counter: Value, stop: Value, step: Value, branch: ops.Op, end: ops.Op) -> ops.Op:
    body = loop.regions[0]
    position = body.parameters.index(counter)
    scope = ops.Scope(results=loop.results, span=loop.span)
    counted = ops.For(operands=[loop.operands.pop(position), stop, step, *loop.operands], span=loop.span)
    for jump in body.walk():
        if isinstance(jump, ops.Jump) and jump.target is loop:
            jump.target = scope if isinstance(jump, ops.Leave) else counted
            if isinstance(jump, ops.Continue):
                jump.operands.pop(position)
    carried = [value for value in body.parameters if value is not counter]
    counted.regions = [ops.Region([counter, *carried], [op for op in body.ops if op is not branch])]
    counted.results = [Value(value.type) for value in carried]
    finals = dict(zip(carried, counted.results, strict=True))
    end.operands = [finals.get(operand, operand) for operand in end.operands]
    scope.regions = [ops.Region(ops=[counted, end])]
    return scope


def _enclose_turn(loop: ops.For) -> None:
    """Each `Continue` leaves a `Scope`, after which stands the only one."""
    if not _continues(loop):
        return
    body = loop.regions[0]
    turn = ops.Scope(regions=[ops.Region(ops=body.ops)], span=loop.span)
    turn.results = [Value(result.type) for result in loop.results]
    body.ops = [turn, ops.Continue(target=loop, operands=list(turn.results), span=loop.span)]
    redirect_jumps(turn.regions[0], loop, turn)


def _windows(source: Source) -> Iterator[ops.Op]:
    """The loops whose counters are added to a thread's position."""
    origins: dict[Value, set[ops.Op | None]] = defaultdict(set)  # the loops in a sum, and None for a position
    origins.update((value, {None}) for value in source.place)
    for op in source.walk():
        if isinstance(op, ops.For):
            is_strided = None in origins[op.operands[0]] and None not in origins[op.operands[1]]
            origins[op.regions[0].parameters[0]] = {None if is_strided else op, *origins[op.operands[0]]}
        elif isinstance(op, ops.Binary) and op.kind in ("add", "sub"):
            origins[op.results[0]] = origins[op.operands[0]] | origins[op.operands[1]]
    for found in origins.values():
        if None in found:
            yield from (loop for loop in found if loop)


def pin_windows(source: Source, questions: Questions) -> None:
    """Takes the small parameters that size windows as constants, so that those loops can be unrolled."""
    definitions = source.definitions()
    pending = [end for op in source.walk() if op in source.windows for end in op.operands[:2]]
    seen: set[Value] = set()
    while pending:
        seen.add(value := pending.pop())
        if isinstance(op := definitions.get(value), ops.Binary | ops.Convert):
            pending += [operand for operand in op.operands if operand not in seen]
        elif isinstance(value, Parameter) and value.scalar_type.is_integer:
            number = questions.small_value(value, MOST_UNROLLED_TURNS)
            if number is not None and value is not source.blocks:
                source.pinned[value] = number


def _share_turns(source: Source, questions: Questions) -> None:
    """Where a kernel is one grid-stride loop of independent turns, has each real thread take only its share of them.

    A turn that may fault is not independent: a thread reports the first of its faults.
    """
    everything = source.walk()
    loop = next((op for op in everything if isinstance(op, ops.Loop | ops.For)), None)
    if not isinstance(loop, ops.For) or loop.results or loop in source.windows:
        return
    inside, (start, _, step) = set(loop.regions[0].walk()), loop.operands
    written = {op.array for op in everything if isinstance(op, ops.Store)}
    accesses = [op for op in everything if isinstance(op, ops.Access) and op.array in written]
    is_independent = (
        inside.issuperset(accesses)
        and not analysis.has_effect(loop.regions[0], ops.Effect.FAULTS)
        and all(op.target is loop or op.target in inside for op in inside if isinstance(op, ops.Jump))
        and all(_touch_one_element([op for op in accesses if op.array is array], loop, source) for array in written)
    )
    if not (
        is_independent
        and source.place[0] in _inputs(start, source)
        and source.is_between(questions, -FAR_FROM_WRAPPING, start, FAR_FROM_WRAPPING)
        and source.is_between(questions, 1, step, _LONGEST_STEP)
    ):
        return
    builder = Builder(loop.span)
    loop.operands[0] = builder.binary("add", start, builder.binary("mul", source.place[4], step))
    loop.operands[2] = builder.binary("mul", step, source.shares)
    region = next(region for op in everything for region in op.regions if loop in region.ops)
    region.ops[(at := region.ops.index(loop)) : at] = builder.region.ops
    source.shared_loop = loop


def _inputs(value: Value, source: Source) -> set[Value]:
    needed = {value}
    for op in reversed(source.walk()):
        if not needed.isdisjoint(op.results):
            needed.update(free_values(op))
    return needed


def _touch_one_element(accesses: list[ops.Access], loop: ops.For, source: Source) -> bool:
    """Whether they are all at one element, which is another on each turn."""
    counter, indices = loop.regions[0].parameters[0], accesses[0].indices
    if any(op.indices != indices for op in accesses):
        return False
    made = [op for op in map(source.definitions().get, indices) if isinstance(op, ops.Binary)]
    addends = {_other_addend(op, counter) for op in made} - {None}
    quotients, remainders = (
        {op.operands[1] for op in made if op.kind == kind and op.operands[0] is counter} for kind in ("floordiv", "mod")
    )
    return counter in indices or not _defined_in(loop).issuperset(addends | (quotients & remainders))


def _defined_in(loop: ops.Op) -> set[Value]:
    everything = list(loop.regions[0].walk())
    parameters = (value for op in (loop, *everything) for region in op.regions for value in region.parameters)
    return {*parameters, *(result for op in everything for result in op.results)}
