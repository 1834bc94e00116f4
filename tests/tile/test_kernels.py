from dataclasses import dataclass

import numpy as np
import pytest

import rutile as rt
from rutile import Array, MutArray, f32, thread, tile
from tests.tile.running import everywhere, whole_numbers


@tile.kernel
def scale(x: Array[f32], out: tile.Out[f32], factor: float = 2) -> None:
    out.store(tile.load(x, out.index, out.tile_shape) * factor)


@dataclass
class Affine:
    slope: float
    offsets: Array[f32]

    def __call__(self, piece, index):
        return piece * self.slope + tile.load(self.offsets, index, piece.shape)


@everywhere
def test_records_closures_and_prints_are_the_languages(device, capsys):
    @tile.kernel
    def twice(first, second, out):
        out.store(second(first(out.load(), out.index)))
        print(out.index, tile.sum(out.load()))

    out, limit = f32([1, 2, 3]), f32(6)
    with device():
        twice(Affine(2, f32([0, 1, 2])), lambda piece: tile.minimum(piece, limit), tile.partition(out, 4))
    assert out.tolist() == [2, 5, 6]
    assert capsys.readouterr().out == "(0,) 13.0\n"


@everywhere
def test_any_size_and_repeated_launches(device):
    with device():
        for size in 0, 1, 257, 257, 257, 64, 65, 300, 7, 129:
            x, out = whole_numbers(size, f32, size), np.zeros(size, f32)
            scale(x, factor=size, out=tile.partition(out, 64))
            np.testing.assert_array_equal(out, x * size)


def test_it_is_ordered_with_thread_kernels_in_operations_and_graphs():
    @rt.kernel
    def increment(x: MutArray[f32]):
        x[thread.index_1d()] += 1

    x, out = rt.zeros(256, f32), rt.zeros(256, f32)
    both = increment[1].defer(x).then(scale.defer(x, tile.partition(out, 64)))
    both.sync()
    assert (out.numpy() == 2).all()
    graph = both.graph()
    graph.replay()
    graph.replay()
    assert (out.numpy() == 6).all()


def test_checks_audits_and_saves(tmp_path):
    x, out = whole_numbers(100, f32), np.zeros(100, f32)
    ledger = scale.check(x, pieces := tile.partition(out, 64))
    assert (ledger["races"].status, out.any()) == ("proved", False)
    assert scale.audit(lambda x, out: np.multiply(x, 2, out=out.array), x, pieces)["algorithm"].status == "passed"
    scale.compile(x, pieces).save(tmp_path / "scale.rtk")
    loaded = rt.load_kernel(tmp_path / "scale.rtk")
    loaded(x[::-1], pieces, 3)
    np.testing.assert_array_equal(out, x[::-1] * 3)
    with pytest.raises(rt.LaunchError, match="tile_shape"):
        loaded(x, tile.partition(out, 32))
    with pytest.raises(rt.LaunchError, match="shares memory"):
        loaded(out, pieces)
    with pytest.raises(rt.LaunchError, match="give its grid"):
        loaded[1]
    assert loaded.check(x, pieces)["races"].status == "proved"


_X, _OUT = np.zeros(8, f32), np.zeros(8, f32)


@everywhere
@pytest.mark.parametrize(
    ("launch", "message"),
    [
        (lambda: scale(_X, _OUT), "needs an output.*`tile.partition"),
        (lambda: scale(_X, tile.Out(_OUT, 4)), "malformed"),
        (lambda: scale(_X, tile.Out(_OUT, (-4,))), "at least one element"),
        (lambda: scale(_OUT, tile.partition(_OUT, 4)), "shares memory with `x`"),
        (lambda: scale(_X, tile.partition(np.zeros(8), 4)), "must be an array of f32"),
        (lambda: scale(_X, tile.partition(np.broadcast_to(_OUT, 8), 4)), "read-only"),
        (lambda: tile.partition(_OUT, (4, 4)), r"shape \(8,\) into pieces of \(4, 4\)"),
        (lambda: tile.partition(_OUT, 0), "at least one element"),
        (lambda: tile.partition(_OUT, 2.0), "must be an integer"),
        (lambda: tile.partition([1, 2], 2), "must be an array"),
        (lambda: tile.kernel(lambda a, b: None)(tile.partition(_X, 4), tile.partition(_OUT, 2)), r"\(2,\) and \(4,\)"),
        (lambda: tile.kernel(lambda a: None)(_X), "needs an output"),
        (lambda: scale[4], "whose outputs give its grid"),
        (lambda: scale.over(4), "whose outputs give its grid"),
        (lambda: scale.options(block=32), "no option `block`"),
    ],
)
def test_the_contract(device, launch, message):
    with device(), pytest.raises(rt.LaunchError, match=message):
        launch()
