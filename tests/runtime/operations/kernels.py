"""What the tests of operations share."""

import asyncio
import functools
import time
from contextlib import contextmanager

import numpy as np

import rutile as rt
from rutile import Array, MutArray, i64, thread
from rutile.runtime.operations import pool
from tests.holding import PATIENCE, held

N = 32


@rt.kernel(block=N)
def affine(x: MutArray[i64], factor: i64, term: i64):
    x[thread.idx.x] = factor * x[thread.idx.x] + term


@rt.kernel(block=N)
def mix(x: Array[i64], out: MutArray[i64]):
    out[thread.idx.x] = 3 * out[thread.idx.x] + x[thread.idx.x]


@rt.kernel(block=N)
def pick(x: Array[i64], at: int, out: MutArray[i64]):
    out[thread.idx.x] = x[at]


def zeros():
    return rt.zeros(N, i64)


def add(x, term=1):
    return affine[1].defer(x, 1, term)


def chain(operations):
    return functools.reduce(rt.Operation.then, operations)


def value(array):
    (only,) = set(np.asarray(array.numpy() if isinstance(array, rt.Buffer) else array).tolist())
    return only


def load_kernels():
    """Loading one on a GPU may wait for a stream that is held."""
    x = zeros()
    chain([add(x), mix[1].defer(zeros(), x), pick[1].defer(zeros(), 0, x), x.download()]).sync()


@contextmanager
def busy(*buffers):
    """Whatever uses them waits for the end of the `with`."""
    with held(stream := rt.Stream()):
        with stream:
            for buffer in buffers:
                affine[1](buffer, 1, 0)
        yield


async def until(condition):
    deadline = time.monotonic() + PATIENCE / 2
    while not condition():
        assert time.monotonic() < deadline
        await asyncio.sleep(0.001)


async def until_streams_are_back():
    await until(lambda: not any(pool._users.values()))


def random_operation(random, buffers, model, depth):
    """One, with its serial effect on the model and the result that it should give."""
    if depth and (kind := random.integers(3)):
        parts, results = zip(*[random_operation(random, buffers, model, depth - 1) for _ in range(3)], strict=True)
        return (chain(parts), results[-1]) if kind == 1 else (rt.join(*parts), results)
    one, other = random.choice(len(model), 2, replace=False)
    match random.integers(4):
        case 0:
            return buffers[one].download(), int(model[one])
        case 1:
            model[one] = 5 * model[one] + other
            return affine[1].defer(buffers[one], 5, other), None
    model[one] = 3 * model[one] + model[other]
    return mix[1].defer(buffers[other], buffers[one]), None


def values(result):
    return tuple(map(values, result)) if isinstance(result, tuple) else result if result is None else value(result)
