"""Steps with tensors that are made from buffers. PyTorch works on its default stream."""

import importlib

import numpy as np

from fuzz.streams import kernels, lives, steps
from fuzz.streams.plans import SIZES, Held, Part, are_apart

_MOST_TENSORS = 2  # as all work on a buffer that is lent is bridged with the default stream, which hides mistakes


def _torch():
    return importlib.import_module("torch")


def replace_a_tensor(plan):
    if len(plan.tensors) == _MOST_TENSORS:
        lives.drop(plan, plan.random.choice(plan.tensors), plan.tensors)
    parent = plan.random.choice(plan.buffers)
    plan.write(part := plan.cut(parent, min(len(parent), SIZES[0]), plan.random.choice((1, 3))))
    plan.tensors.append(held := Held(part.state, parent.root, [part.detached()]))
    plan.add("new tensor", lambda: setattr(held, "real", _torch().from_dlpack(part())))


def op_of_pytorch(plan):
    if plan.tensors:
        values, key = plan.write(tensor := Part(plan.random.choice(plan.tensors))), plan.key() >> 1
        values[:] = values * np.uint64(3) + np.uint64(key)
        plan.add("op of PyTorch's", lambda: tensor().view(_torch().int64).mul_(3).add_(key))


def _with_a_buffer(plan):
    """A tensor and a part of a buffer that is as long and apart from it, or None."""
    if plan.tensors:
        tensor = Part(plan.random.choice(plan.tensors))
        if (other := plan.part(length=len(tensor.held))) and are_apart(tensor, other):
            return tensor, other
    return None


def launch_with_a_tensor(plan):
    if pair := _with_a_buffer(plan):
        source, out = plan.random.sample(pair, 2)
        launch = steps.mixing(plan, source, out)
        plan.add("launch with a tensor", lambda: launch(source(), out()))


def launch_from_a_temporary_tensor(plan):
    if not (pair := _with_a_buffer(plan)):
        return
    (source, out), delay = pair, steps.delaying(plan)
    kernels.model_of_mix(plan.read(source), values := plan.write(out))
    launch = plan.mix.over(len(values))

    def action():
        torch = _torch()
        delay()
        launch(source().view(torch.int64).clone().view(torch.uint64), out())
        torch.zeros_like(source(), dtype=torch.int64)  # which has its memory, if that is free

    plan.add("temporary tensor", action)
