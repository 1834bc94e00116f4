import numpy as np
import pytest

import rutile as rt
from rutile import MutArray, block, i32, thread
from rutile.devices import selection
from tests.support import marked_line


@rt.kernel(block=128)
def reverse(n: int, out: MutArray[i32]):
    first = block.shared(4, i32, fill=1)
    tile = block.shared(n, i32)  # here
    for i in range(thread.idx.x, n, 128):
        tile[i] = i
    block.sync()
    for i in range(thread.idx.x, n, 128):
        out[i] = tile[n - 1 - i] + first[i % 4]


def test_every_byte_up_to_the_limit():
    most = (selection.current_device().shared_bytes - 16) // 4
    out = np.zeros(most + 1, i32)
    for launch in (reverse[1], reverse[1].check):
        with pytest.raises(rt.LaunchError, match=rf"`tile` has the shape \({most + 1},\).* limit is {4 * most + 16:,}"):
            launch(most + 1, out)
    assert not out.any()
    reverse[1](most, out)
    assert out.tolist() == list(range(most, -1, -1))


@pytest.mark.parametrize(("n", "words"), [(-1, "cannot be negative"), (2**62, "below the limit")])
def test_an_extent_that_cannot_be(n, words):
    with pytest.raises(rt.LaunchError, match=f"`tile` .*{words}") as caught:
        reverse[1](n, np.zeros(1, i32))
    assert f".py:{marked_line(reverse)}:" in str(caught.value)


@pytest.mark.usefixtures("assembler")
def test_resources_and_the_limit_of_an_architecture():
    out = np.zeros(1, i32)
    assert [reverse[1].compile(n, out).resources.shared_bytes for n in (0, 20_000)] == [16, 80_016]
    assert reverse.options(arch="sm_80")[1].compile(40_000, out).resources.shared_bytes == 160_016
    with pytest.raises(rt.LaunchError, match="101,376 on sm_86"):
        reverse.options(arch="sm_86")[1].compile(40_000, out)


@pytest.mark.usefixtures("assembler")
def test_constant_arrays_above_48_kib():
    @rt.kernel(block=64)
    def large(out):
        a, b = block.shared((100, 100), i32, fill=3), block.shared(40_001, rt.u8, fill=4)
        out[thread.idx.x] = a[99, thread.idx.x + 36] + b[thread.idx.x] + b[-1]

    out = np.zeros(64, i32)
    large[1](out)
    assert (out == 11).all()
    assert large[1].compile(out).resources.shared_bytes == 80_016
