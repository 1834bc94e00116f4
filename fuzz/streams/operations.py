"""Steps with operations and graphs."""

import asyncio
import functools
import itertools

import rutile as rt
from fuzz.streams import kernels, lives, steps
from fuzz.streams.plans import Part, are_apart

_MOST_GRAPHS = 3


def _composing(plan):
    """Gives some launches' sources and outputs, in an order in which they may run, and what makes their operation."""
    pairs = [plan.pair() for _ in range(plan.random.randint(2, 4))]
    launches = [plan.mix.over(out.state.shape[1]) for _, out in pairs]
    is_joined = all(are_apart(one[1], part) for one, other in itertools.permutations(pairs, 2) for part in other)

    def compose():
        each = [launch.defer(source(), out()) for launch, (source, out) in zip(launches, pairs, strict=True)]
        return rt.join(*each) if is_joined else functools.reduce(rt.Operation.then, each)

    return [part for pair in pairs for part in pair], compose


def _apply(plan, parts):
    for source, out in zip(parts[::2], parts[1::2], strict=True):
        kernels.model_of_mix(plan.read(source), plan.write(out))


def run_an_operation(plan):
    parts, compose = _composing(plan)
    _apply(plan, parts)
    expected, is_awaited = plan.read(last := plan.random.choice(parts)).copy(), plan.random.random() < 0.3

    def action():
        operation = compose().then(last().download())
        steps.compare(asyncio.run(_awaited(operation)) if is_awaited else operation.sync(), expected)

    plan.add("operation", action)


async def _awaited(operation):
    return await operation


def replace_a_graph(plan):
    """The old one's last replay may still be running, on buffers that only it has kept."""
    if len(plan.graphs) == _MOST_GRAPHS:
        lives.drop(plan, plan.random.choice(plan.graphs), plan.graphs)
    parts, compose = _composing(plan)
    for part in parts:
        plan.read(part)
    plan.write(Part(held := plan.new()))
    held.parts = [part.detached() for part in parts]
    plan.graphs.append(held)
    plan.add("new graph", lambda: setattr(held, "real", compose().graph()))


def replay(plan):
    if plan.graphs:
        plan.read(Part(held := plan.random.choice(plan.graphs)))
        _apply(plan, held.parts)
        plan.add("replay", lambda: held.real.replay())
