"""A descriptor is made by host code, so these copies are a whole program's."""

import json
from pathlib import Path

import numpy as np

from tests.rust.support import skip_without_rustc
from tests.support import run_python, skip_without_clusters

EXTENTS, BOX, CORNER = (40, 3, 3, 3, 3), (32, 2, 2, 2, 2), (16, 1, 2, 0, 1)


def test_boxes_of_each_rank_are_loaded_swizzled_multicast_and_stored():
    skip_without_rustc()
    skip_without_clusters()
    cases = list(
        map(json.loads, run_python("-m", "rutile", "run", Path(__file__).with_name("tma.rs")).stdout.splitlines())
    )
    assert len(cases) == 7
    for rank, is_swizzled_and_multicast, tiles, target in cases:
        tensor = np.arange(1, len(target) + 1).reshape(EXTENTS[:rank][::-1])
        box = tuple(slice(start, start + size) for start, size in zip(CORNER[:rank], BOX, strict=False))[::-1]
        tile = np.pad(tensor, [(0, size) for size in BOX[:rank][::-1]])[box].ravel()
        if is_swizzled_and_multicast:
            places = np.arange(tile.size)
            tile = tile[places ^ places // 32 % 8 * 4]
        assert np.reshape(tiles, (4, -1)).tolist() == [[*tile, *[0] * (512 - tile.size)]] * 4
        stored = np.zeros_like(tensor)
        stored[box] = tensor[box]
        assert target == stored.ravel().tolist()
