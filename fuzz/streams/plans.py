"""A serial list of steps, and the model that they change as they are planned.

A step waits on the host only until the other threads' earlier steps that it conflicts with have *returned*. Their work
is then queued, but seldom done, so nothing but Rutile's ordering makes the device agree with the model.
"""

import random
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fuzz.streams import kernels

SIZES = 64, 256, 1024
_LENGTHS = 2, 16, 16, 64, 64, 256  # few, so that most launches find a shortcut
_STRIDES = 1, 1, 1, 1, -1, 3, -3  # odd, and dense views start evenly, so that few forms are compiled


class Step(NamedTuple):
    number: int  # from 1
    kind: str
    thread: int
    stream: "Held | None"
    after: list[int]
    action: Callable[[], object]


class Held:
    """Something that steps share: an array, a view, a stream or a graph.

    Its state has a column for each element. The first row is the model's values. Each thread then has a row for the
    number of its last step that wrote the element, and then one for that of its last step that used it at all.
    """

    __slots__ = ("parts", "real", "root", "state")

    def __init__(self, state, root=None, parts=()):
        self.state, self.root = state, root  # both are forgotten once no step is left to plan
        self.parts = parts  # of the buffers that it keeps alive
        self.real = None  # while the steps run

    def __len__(self):
        return self.state.shape[1]


class Part(NamedTuple):
    held: Held
    cut: slice | None = None

    @property
    def state(self):
        return self.held.state[:, self.cut] if self.cut else self.held.state

    def detached(self):
        """For the model alone, which can then use it after its array has been dropped."""
        return Part(Held(self.state, self.held.root))

    def __call__(self):
        """The real one."""
        return self.held.real[self.cut] if self.cut else self.held.real


class Plan:
    def __init__(self, seed, threads, streams, *, is_gpu):
        self.random, self.threads, self.most_streams, self.is_gpu = random.Random(seed), threads, streams, is_gpu
        self.steps, self.streams, self.buffers, self.pinned, self.graphs, self.tensors = [], [], [], [], [], []
        self._generator = np.random.default_rng(seed)
        self.forget_shortcuts()
        self._begin_step()

    def forget_shortcuts(self):
        self.stir, self.mix = kernels.stir.options(), kernels.mix.options()

    def _begin_step(self):
        self._thread, self._after = self.random.randrange(self.threads), np.zeros(self.threads, np.uint64)

    def add(self, kind, action, stream=...):
        """Ends the step that the reads and writes since the last one belong to."""
        stream = self.stream() if stream is ... else stream
        if stream is not None:
            self.read(Part(stream))
        self._after[self._thread] = 0
        after = [number for number in self._after.tolist() if number]
        self.steps.append(Step(len(self.steps) + 1, kind, self._thread, stream, after, action))
        self._begin_step()

    def read(self, part):
        """Gives the model's values."""
        state, threads = part.state, self.threads
        np.maximum(self._after, state[1 : 1 + threads].max(axis=1), out=self._after)
        state[1 + threads + self._thread] = len(self.steps) + 1
        return state[0]

    def write(self, part):
        """Gives the model's values, to change."""
        state, threads = part.state, self.threads
        np.maximum(self._after, state[1 + threads :].max(axis=1), out=self._after)
        state[1 + self._thread :: threads] = len(self.steps) + 1
        return state[0]

    def new(self, size=1):
        held = Held(np.zeros((1 + 2 * self.threads, size), np.uint64))
        held.root = held.state
        return held

    def retire(self, held, among):
        """The step that is being planned is the last to use it."""
        self.write(Part(held))
        among.remove(held)
        held.state = held.root = held.parts = None

    def stream(self):
        """None for the default one."""
        return self.random.choice([None, *self.streams])

    def key(self):
        return self.random.getrandbits(64)

    def values(self, length):
        return self._generator.integers(2**64, size=length, dtype=np.uint64)

    def part(self, among=None, length=None):
        """Any array or view, of this length if one is given. None if no array is that long."""
        choose = self.random.choice
        if not (fitting := [held for held in (self.buffers if among is None else among) if len(held) >= (length or 0)]):
            return None
        held = choose(fitting)
        if not length:
            rare = 2 * self.random.randint(1, len(held) // 2)
            length = rare if self.random.random() < 0.03 else min(choose((*_LENGTHS, *SIZES[-1:] * 2)), len(held))
        return self.cut(held, length, choose(_STRIDES))

    def cut(self, held, length, stride):
        stride = stride if abs(stride) * length <= len(held) else 1
        if stride == 1 and length == len(held):
            return Part(held)
        span = (length - 1) * abs(stride) + 1
        low = self.random.randrange(0, len(held) - span + 1, 2 if stride == 1 else 1)
        if stride > 0:
            return Part(held, slice(low, low + span, stride))
        return Part(held, slice(low + span - 1, low - 1 if low else None, stride))

    def pair(self, sources=None, destinations=None, *, may_overlap=False):
        """Of one length. Often both are of one array."""
        while True:
            source = self.part(sources)
            among = [source.held] if sources is destinations and self.random.random() < 0.2 else destinations
            destination = self.part(among, source.state.shape[1])
            if destination and (may_overlap or are_apart(source, destination)):
                return source, destination


def are_apart(one, other):
    return one.held.root is not other.held.root or not np.shares_memory(one.state[0], other.state[0])
