"""Proves a kernel ahead of time for as many launches as it can, starting from one example.

A proof leans on its launch: on the signs of scalars, on axes of one block, and on whatever happens to hold of the
sizes. So this makes up launches that are less special, and keeps each proof that it finds. A poor guess costs only
time, as every proof carries its own conditions.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from rutile.compiler import pipeline
from rutile.compiler.program import Merged, Program
from rutile.diagnostics.errors import LaunchError, SafetyError
from rutile.ir.types import LARGEST_EXTENT, LARGEST_GRID, Scalar
from rutile.optimize.aliases import merge_arrays
from rutile.prove import prover
from rutile.prove.proof import Numbers, Proof

_MOST_MERGINGS = 12
_MOST_ATTEMPTS = 32  # for one merging
_MOST_FAILURES = 16
_FILLING_BITS = 24  # so many threads are more than any GPU holds, and than the optimiser tells apart

_Grid = list[int]


def mergings(kinds: Sequence[object], mutable: Sequence[int]) -> list[Merged]:
    """Ways to pass one array for two parameters, and then for three. Those of one kind can, unless it is None."""
    groups = (
        (first, *rest)
        for size in (2, 3)
        for first, *rest in itertools.combinations(range(len(kinds)), size)
        if kinds[first] and all(kinds[at] == kinds[first] for at in rest) and {first, *rest}.intersection(mutable)
    )
    return [tuple((at, first) for at in rest) for first, *rest in itertools.islice(groups, _MOST_MERGINGS)]


def widened(
    program: Program, example: Numbers, own: Merged, others: Sequence[Merged], known: Mapping[Merged, Sequence[Proof]]
) -> list[tuple[Merged, Proof]]:
    """For the example's `own` merging, and for none, it tries every shape of grid. For others, only the widest."""
    found, grids = list[tuple[Merged, Proof]](), list(_grids(program, example))
    with pipeline.compiling():
        for merged in dict.fromkeys([own, (), *others]):
            search = _Search(program, example, merged, known.get(merged, ()))
            served = [grid for grid in grids if search.around([*grid, *example[3:]])]
            grids = grids if merged else served[:1] or [list(example[:3])]
            found += [(merged, proof) for proof in search.proofs]
    return found


def _grids(program: Program, example: Numbers) -> Iterator[_Grid]:
    """With more than one block along every axis that may have more, and then along fewer."""
    axes = sorted({0} | program.grid_axes)
    for size in reversed(range(len(axes) + 1)):
        for wide in itertools.combinations(axes, size):
            yield [max(example[axis], 2) if axis in wide else 1 for axis in range(3)]


def _enlarged(program: Program, numbers: Numbers) -> list[Any]:
    """Sizes keep their order and their equalities, but none is 1 or round, and the grid still covers them."""
    scalars = program.kernel.scalars
    blocks, extents = zip(numbers[:3], LARGEST_GRID, strict=True), numbers[3 : len(numbers) - len(scalars)]
    larger = [min(4 * count + 1, most) if count > 1 else 1 for count, most in blocks]
    larger += [min(4 * extent + 3, LARGEST_EXTENT) for extent in extents]
    for scalar, number in zip(scalars, numbers[len(larger) :], strict=True):
        type = scalar.scalar_type
        grows = type.is_integer and number > 0 and 4 * int(number) + 3 in type.limits
        larger.append(4 * int(number) + 3 if grows else number)
    return larger


def at_scale(program: Program, numbers: Numbers) -> Iterator[Numbers]:
    """Launches like the example that fill a GPU: one with round sizes and, if the grid is 1-D, one with odd ones.

    What grows is the grid, the extents that it just covers, and the integers near those, such as a length plus 1.
    """
    block, count = program.kernel.block, 3 + sum(len(array.shape) for array in program.kernel.arrays)
    covered = {
        axis: extent
        for axis in program.grid_axes
        for extent in reversed(numbers[3:count])
        if extent and -(-extent // block[axis]) == numbers[axis]
    }
    if not covered:
        return
    side = 1 << _FILLING_BITS // len(covered)
    for size in [side, side + 1][: 1 + (len(covered) == 1)]:
        larger = [*numbers]
        for axis, extent in covered.items():
            larger[axis] = -(-size // block[axis])
            for at, number in enumerate(numbers[3:], 3):
                if isinstance(number, int | np.int32 | np.int64) and abs(int(number) - extent) <= min(extent // 8, 8):
                    larger[at] = size + int(number) - extent
        with suppress(LaunchError):
            yield _with_shared_extents(program, larger)


def _with_shared_extents(program: Program, numbers: Numbers) -> Numbers:
    extents = program.shared.use(numbers).extents
    return [*numbers[: len(numbers) - len(extents)], *extents]


class _Search:
    """Gathers proofs for one merging of a program's arrays."""

    def __init__(self, program: Program, example: Numbers, merged: Merged, known: Sequence[Proof]) -> None:
        self._program, self._example, self.proofs = program, example, list(known)
        kernel = self._kernel = merge_arrays(program.as_written, merged) if merged else program.as_written
        first = 3 + sum(len(array.shape) for array in kernel.arrays)
        self._types = {at: scalar.scalar_type for at, scalar in enumerate(kernel.scalars, first)}
        self._attempts = self._failures = 0
        self._has_tried_signs = False

    def around(self, numbers: Numbers) -> bool:
        """Whether the launch is proved, or a larger one is."""
        count = len(self.proofs)
        larger = _enlarged(self._program, numbers)
        proved = [each for each in (larger, numbers) if self._covering(each) or self._prove(each, frozenset())]
        if proved and (len(self.proofs) > count or not self._has_tried_signs):
            self._has_tried_signs = True
            self._with_other_signs(proved[0], free := self._free_of_signs(proved[0]))
            self._with_empty_axes(proved[0], free)
        return bool(proved)

    def _signed(self, numbers: Numbers) -> list[int]:
        """The scalars whose signs the proof of a launch rests on, flags first."""
        proof = self._covering(numbers)
        held = (at for at, _, _ in proof.ranges if at in self._types) if proof else ()
        return sorted(held, key=lambda at: self._types[at] is not Scalar.BOOL)

    def _free_of_signs(self, numbers: Numbers) -> frozenset[int]:
        """Finds the scalars whose signs are not needed: all at once if it can, and else one by one."""
        signed, free = self._signed(numbers), frozenset[int]()
        for group in [signed] * (len(signed) > 1) + [[at] for at in signed]:
            proof = None if free.issuperset(group) else self._prove(numbers, free.union(group))
            if proof and free.union(group).isdisjoint(at for at, _, _ in proof.ranges):
                free = free.union(group)
        return free

    def _with_other_signs(self, numbers: Numbers, free: frozenset[int]) -> None:
        """A proof for each combination of the signs that are needed, nearest first."""
        launches, hopeless = [numbers], set()
        for launch in launches:
            for at in self._signed(launch):
                for other in self._others(at, numbers[at]):
                    changed = [*launch[:at], other, *launch[at + 1 :]]
                    if (at, other) in hopeless or self._covering(changed):
                        continue
                    if self._prove(changed, free):
                        launches.append(changed)
                    else:
                        hopeless.add((at, other))

    def _with_empty_axes(self, numbers: Numbers, free: frozenset[int]) -> None:
        """A proof takes an extent that divides to be positive. Numbers that are equal become 0 together."""
        extents = range(3, len(numbers) - len(self._types))
        for size in dict.fromkeys(numbers[at] for at in extents):
            emptied = [0 if at >= 3 and isinstance(n, int) and n == size else n for at, n in enumerate(numbers)]
            if not self._covering(emptied):
                self._prove(emptied, free)

    def _others(self, at: int, number: Any) -> list[int]:
        if self._types[at] is Scalar.BOOL:
            return [not number]
        size = abs(int(number)) or 1
        return [other for other in (size, 0, -size) if other != number and other in self._types[at].limits]

    def _covering(self, numbers: Numbers) -> Proof | None:
        """The latest, which is likely the widest."""
        with suppress(LaunchError):
            whole = _with_shared_extents(self._program, numbers)
            return next((proof for proof in reversed(self.proofs) if proof.cover(whole)), None)
        return None

    def _prove(self, numbers: Numbers, free: frozenset[int]) -> Proof | None:
        if self._attempts >= _MOST_ATTEMPTS or self._failures >= _MOST_FAILURES:
            return None
        try:
            whole = _with_shared_extents(self._program, numbers)
            self._attempts += 1
            proof = prover.prove(self._kernel, whole, any_sign=free)
        except (SafetyError, LaunchError) as error:
            self._failures += isinstance(error, SafetyError)
            return None
        if any(low == high and low not in (0, 1, self._example[at]) for at, low, high in proof.ranges):
            self._failures += 1  # it holds only for a number that was made up
            return None
        self.proofs.append(proof)
        return proof
