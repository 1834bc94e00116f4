"""The sets of optimisations that each kernel runs with."""

import functools
import operator
import random
from contextlib import contextmanager
from unittest import mock

from rutile.devices.cpu import CpuDevice
from rutile.optimize.coarsening import questions
from rutile.optimize.switches import ALL_PASSES, NO_PASSES, Pass


def pass_sets(seed):
    """None first, so that a difference which needs no optimisation is reported as such."""
    rng = random.Random(f"passes {seed}")
    some = rng.sample(list(Pass), rng.randrange(1, len(Pass)))
    return NO_PASSES, ALL_PASSES, CpuDevice.passes if rng.random() < 0.2 else functools.reduce(operator.or_, some)


@contextmanager
def scale_of(seed):
    """For an odd seed, coarsening chooses as it would for millions of threads, which the sanitizer could not run."""
    if seed % 2 == 0:
        yield
        return
    has_threads = mock.patch.object(questions.Questions, "has_threads", return_value=True)
    with has_threads, mock.patch.object(questions, "_LONG_RUN", 4):
        yield


def name_of(passes):
    return {NO_PASSES: "no pass", ALL_PASSES: "every pass"}.get(passes) or " and ".join(one.name for one in passes)
