"""The sets of optimisations that each kernel runs with, and what else a seed changes in the compiler."""

import functools
import math
import operator
import random
from contextlib import ExitStack, contextmanager
from unittest import mock

from fuzz.harness import promises
from rutile.devices.cpu.device import CpuDevice
from rutile.optimize.coarsening import questions
from rutile.optimize.coarsening.choosing import Chooser
from rutile.optimize.coarsening.groups import Grouping
from rutile.optimize.coarsening.loops import pin_windows
from rutile.optimize.switches import ALL_PASSES, NO_PASSES, Pass
from rutile.runtime.shortcuts import table


def pass_sets(seed):
    """None first, so that a difference which needs no optimisation is reported as such."""
    rng = random.Random(f"passes {seed}")
    some = rng.sample(list(Pass), rng.randrange(1, len(Pass)))
    return NO_PASSES, ALL_PASSES, CpuDevice.passes if rng.random() < 0.2 else functools.reduce(operator.or_, some)


def name_of(passes):
    return {NO_PASSES: "no pass", ALL_PASSES: "every pass"}.get(passes) or " and ".join(one.name for one in passes)


@contextmanager
def compiler_for(seed):
    """Coarsening keeps most of its groups for launches too large to interpret, so two seeds in three overrule it.

    Half of the seeds have their promises watched. The others keep the very code that a user would get.
    """
    with ExitStack() as stack:
        if seed % 3 == 1:
            for question in "has_threads", "has_blocks":
                stack.enter_context(mock.patch.object(questions.Questions, question, return_value=True))
            stack.enter_context(mock.patch.object(questions, "_LONG_RUN", 4))
        elif seed % 3 == 2:
            stack.enter_context(mock.patch.object(Chooser, "best", functools.partialmethod(_any_group, seed)))
        if seed % 2:
            stack.enter_context(promises.watched())
        # Each kind of shortcut is otherwise written only after more launches than a kernel gets here.
        stack.enter_context(mock.patch.object(table, "_FLEXIBLE_RELIEF" if seed & 2 else "_FLEXIBLE_PATIENCE", 1))
        yield


def _any_group(chooser, seed):
    """Whether or not it would pay."""
    rng, source, (x, y, _) = random.Random(f"group {seed}"), chooser._source, chooser._block
    if source.windows and rng.random() < 0.5:
        pin_windows(source, chooser._questions)
    columns, rows = math.gcd(x, rng.choice([2, 4, 4, 8])), math.gcd(y, rng.choice([1, 2, 4]))
    if columns * rows == 1 or rng.random() < 0.15:
        grouping = Grouping(rng.choice([2, 4]), is_spaced=True)
    elif source.shared_loop and rng.random() < 0.5:
        grouping = Grouping(columns, shares=columns)
    else:
        grouping = Grouping(columns, rows)
    return chooser.fuse(grouping, threads=rng.choice([32, 128]), width=rng.choice([4, 8, 32]))
