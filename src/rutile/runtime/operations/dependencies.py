"""Which recorded steps each must wait for: those before it in a sequence, and those that it conflicts with."""

from collections.abc import Iterable

import numpy as np

from rutile.runtime.work import Work

_LOW, _HIGH, _WRITES, _STEP = range(4)


class Dependencies:
    """A set of steps is an integer, with a bit for each. Conflicts go by address, whoever owns the memory."""

    def __init__(self) -> None:
        self._ancestors: list[int] = []
        self._uses = np.empty((4, 64), np.int64)
        self._use_count = 0

    def add(self, work: Work | None, after: Iterable[int]) -> list[int]:
        """Gives the fewest earlier steps that imply the rest. With any more, CUDA would not see a chain as one."""
        needed = self._conflicts(work) if work else 0
        for step in after:
            needed |= 1 << step
        direct, ancestors = [], 0
        while needed := needed & ~ancestors:
            direct.append(step := needed.bit_length() - 1)
            ancestors |= self._ancestors[step] | 1 << step
        self._ancestors.append(ancestors)
        return direct

    def _conflicts(self, work: Work) -> int:
        step, earlier = len(self._ancestors), self._uses[:, : self._use_count]
        meets = np.zeros(self._use_count, bool)
        for at, array in enumerate(work.arrays):
            if not array.is_empty:
                (low, high), writes = array.byte_range(), at in work.mutable
                meets |= (earlier[_LOW] < high) & (low < earlier[_HIGH]) & (earlier[_WRITES] + writes > 0)
                self._note(low, high, writes, step)
        steps = np.zeros(step, bool)
        steps[earlier[_STEP][meets]] = True
        return int.from_bytes(np.packbits(steps, bitorder="little").tobytes(), "little")

    def _note(self, *use: int) -> None:
        if self._use_count == self._uses.shape[1]:
            self._uses = np.concatenate([self._uses, self._uses], axis=1)
        self._uses[:, self._use_count] = use
        self._use_count += 1
