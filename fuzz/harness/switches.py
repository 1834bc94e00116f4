"""The sets of optimisations that each kernel runs with."""

import functools
import operator
import random

from rutile.optimize.switches import ALL_PASSES, NO_PASSES, Pass


def pass_sets(seed):
    """None first, so that a difference which needs no optimisation is reported as such."""
    rng = random.Random(f"passes {seed}")
    some = rng.sample(list(Pass), rng.randrange(1, len(Pass)))
    return NO_PASSES, ALL_PASSES, functools.reduce(operator.or_, some)


def name_of(passes):
    return {NO_PASSES: "no pass", ALL_PASSES: "every pass"}.get(passes) or " and ".join(one.name for one in passes)
