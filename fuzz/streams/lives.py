"""Steps that make and drop what the others share."""

import numpy as np

import rutile as rt
from fuzz.streams.plans import SIZES, Held, Part
from fuzz.streams.steps import Mismatch

FEWEST_BUFFERS, _MOST_BUFFERS = 12, 24


def make_buffer(plan):
    source = plan.part() if len(plan.buffers) >= FEWEST_BUFFERS and plan.random.random() < 0.5 else None
    values = plan.read(source) if source else plan.key()
    size = len(values) if source else plan.random.choice(SIZES)
    plan.write(Part(held := plan.new(size)))[:] = values
    plan.buffers.append(held)

    def action():
        held.real = rt.to_device(source()) if source else rt.full(size, values, np.uint64)

    plan.add("new buffer", action)


def make_view(plan):
    """One that steps share, and that may outlive its buffer."""
    parent = plan.random.choice(plan.buffers)
    part = plan.cut(parent, min(len(parent), plan.random.choice(SIZES[:2])), plan.random.choice((1, 3)))
    plan.write(part)
    plan.buffers.append(held := Held(part.state, parent.root))
    plan.add("new view", lambda: setattr(held, "real", part()), None)


def drop(plan, held, among, kind="drop"):
    plan.retire(held, among)
    plan.add(kind, lambda: setattr(held, "real", None), None)


def free(plan, held):
    for among in (plan.graphs, plan.tensors):
        for user in [each for each in among if any(part.held.root is held.root for part in each.parts)]:
            drop(plan, user, among)
    views = [each for each in plan.buffers if each.root is held.root]
    for view in views:
        plan.retire(view, plan.buffers)

    def action():
        held.real.free()
        for view in views:
            try:
                view.real.numpy()
            except rt.BorrowError:
                view.real = None
            else:
                raise Mismatch("a freed buffer can still be read")

    plan.add("free", action, None)


def replace_a_buffer(plan):
    """The new one may well have the old one's memory."""
    if len(plan.buffers) >= plan.random.randint(FEWEST_BUFFERS, _MOST_BUFFERS):
        held = plan.random.choice(plan.buffers)
        if plan.random.random() < 0.3:
            free(plan, held)
        else:
            drop(plan, held, plan.buffers)
    plan.random.choice((make_buffer, make_buffer, make_view))(plan)
    while len(plan.buffers) < FEWEST_BUFFERS:
        make_buffer(plan)


def make_pinned(plan):
    plan.write(Part(held := plan.new(SIZES[-1])))[:] = values = plan.values(SIZES[-1])
    plan.pinned.append(held)

    def action():
        held.real = rt.pinned(len(values), np.uint64)
        held.real[:] = values

    plan.add("new pinned array", action, None)


def replace_a_pinned_array(plan):
    drop(plan, plan.random.choice(plan.pinned), plan.pinned)
    make_pinned(plan)


def make_stream(plan):
    plan.write(Part(held := plan.new()))
    plan.streams.append(held)
    plan.add("new stream", lambda: setattr(held, "real", rt.Stream()), None)


def replace_a_stream(plan):
    if plan.streams:
        drop(plan, plan.random.choice(plan.streams), plan.streams, "dropped stream")
        make_stream(plan)
