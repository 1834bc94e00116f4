import pytest

import rutile as rt
from rutile import atomic, block, f32, thread, tile
from tests.tile.running import assert_refused


def _element(x, out):
    x[0, 0] = 1  # here


def _atomic(x, out):
    atomic.add(x, (0, 0), 1)  # here


def _neighbour(x, out):
    out.store(tile.load(out.array, (0, 0), (4, 8)))  # here


def _neighbours_element(x, out):
    out.store(out.array[0, 0])  # here


def _forged(x, out):
    tile.Out(x, (4, 8)).store(1)  # here


def _recut(x, out):
    tile.Out(out.array.T, (4, 8)).store(1)  # here


@pytest.mark.parametrize("function", [_element, _atomic, _neighbour, _neighbours_element, _forged, _recut])
def test_a_program_reaches_only_its_own_piece(function):
    with rt.device("cpu"):
        assert_refused(function, "own piece|has partitioned", rt.OwnershipError)


def _thread(x, out):
    out.store(thread.idx.x)  # here


def _barrier(x, out):
    block.sync()  # here


def _shared(x, out):
    out.store(block.shared(4, f32)[0])  # here


def _tiles_for_each(x, out):
    piece = out.load()
    out.store(tile.each(lambda element: element + tile.sum(piece), piece))  # here


def _counting_elements(x, out):
    count = 0

    def counted(element):
        nonlocal count
        count += 1
        return element

    out.store(tile.each(counted, out.load()))  # here


@pytest.mark.parametrize(
    ("function", "message"),
    [
        *((function, "no threads of its own") for function in (_thread, _barrier, _shared)),
        (_tiles_for_each, "cannot use tiles"),
        (_counting_elements, "cannot assign to `count`"),
    ],
)
def test_nothing_tells_threads_apart(function, message):
    with rt.device("cpu"):
        assert_refused(function, message)
