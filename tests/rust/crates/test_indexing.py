import re

import numpy as np
import pytest

import rutile as rt
from tests.rust.crates.launching import finish


def zeros(*shape):
    return np.zeros(shape, np.uint32)


def test_threads_past_the_end_own_nothing(kernels):
    a, b = np.random.default_rng(0).random((2, 1000), np.float32)
    padded = np.zeros(1024, np.float32)
    kernels.add.over(1024)(a, b, padded[:1000])
    np.testing.assert_array_equal(padded, [*(a + b), *[0] * 24])


def test_get_mut_is_one_comparison(kernels, assembler):
    ptx = kernels.fill[1].compile(1.0, np.zeros(4, np.float32)).ptx
    assert len(re.findall(r"\bsetp\.", ptx)) == 1, ptx


@pytest.mark.parametrize(("grid", "block"), [((1, 2), 4), (1, (4, 1, 2))])
def test_a_launch_whose_indices_would_collide_is_refused(kernels, grid, block):
    out = np.zeros(8, np.uint64)
    with pytest.raises(rt.LaunchError, match="unique only in a 1-D launch"):
        kernels.rows_of_one_element.options(block=block)[grid](out)
    assert not out.any()


def test_the_stricter_of_two_spaces_limits_the_launch(kernels):
    with pytest.raises(rt.LaunchError, match="unique only in a 1-D launch"):
        kernels.either.options(block=(4, 2))[1](True, zeros(8), zeros(8))


def test_all_twelve_coordinates(kernels):
    out = zeros(2 * 3 * 4 * 4 * 2 * 3)
    kernels.coordinates.options(block=(2, 3, 4))[4, 2, 3](out)
    np.testing.assert_array_equal(out, np.arange(out.size) + 4000)


def test_each_matrix_is_cut_by_its_own_row_width(kernels):
    launch = kernels.matrices.options(block=(4, 2))
    outs = zeros(3, 5), zeros(4, 7), zeros(4, 2), zeros(3, 6)
    launch[2, 2](6, *outs[:3], outs[3].ravel())
    for out in outs:
        rows, columns = np.indices(out.shape)
        np.testing.assert_array_equal(out, 10 * rows + columns)

    with pytest.raises(rt.LaunchError, match="unique only in a 2-D launch"):
        launch.options(block=(4, 2, 2))[2, 2](6, *outs)
    with pytest.raises(rt.KernelFault, match="has no row width"):
        finish(launch[2, 2], 6, outs[0], zeros(28), *outs[2:])


def test_a_warp_that_is_not_full_has_an_index_of_its_own(kernels):
    out = zeros(6)
    kernels.warps.options(block=40)[4](out)
    assert out.tolist() == [0, 32, 40, 72, 80, 112]


def test_runs_cover_a_slice_once(kernels):
    single, whole, clipped, every = outs = zeros(4, 32)
    kernels.runs.options(block=2)[2](single[:3], whole[:11], clipped[:11], every[:29])
    owners = np.arange(32) // 3 % 4 + 1
    expected = [[1, 2, 3], owners[:9], owners[:11], owners[:29]]
    np.testing.assert_array_equal(outs, [np.pad(each, (0, 32 - len(each))) for each in expected])


def test_a_tile_that_overhangs_a_row_or_the_slice_has_no_owner(kernels):
    fixed, given = zeros(5, 7), zeros(5, 10)
    kernels.tiles.options(block=(2, 2))[2, 2](fixed, given)
    for out in (fixed, given):
        rows, columns = np.indices(out.shape)
        is_owned = (rows < 4) & (columns < out.shape[1] // 3 * 3)
        np.testing.assert_array_equal(out, is_owned * (10 * (rows // 2) + columns // 3 + 1))


def test_rows_and_columns_exist_only_if_they_are_whole(kernels):
    a, b = np.arange(15, dtype=np.float32).reshape(3, 5), np.arange(20, dtype=np.float32).reshape(5, 4)
    c = np.zeros((4, 5), np.float32)
    kernels.product.options(block=(8, 8))[1](a, b.ravel()[:-1], 5, 4, c)
    np.testing.assert_array_equal(c, np.pad((a @ b)[:, :3], [(0, 1), (0, 2)], constant_values=-1))

    out = zeros(5, 4)
    kernels.lines.options(block=5)[1](np.arange(11, dtype=np.uint32), out)
    assert out.tolist() == [[3, 12, 1, 0], [15, 15, 6, 5], [27, 18, 99, 10], [0, 0, 99, 99], [0, 0, 99, 99]]


def test_a_launch_cannot_forge_an_index(kernels):
    out = zeros(1, 4)
    with pytest.raises(rt.LaunchError, match="Python cannot pass"):
        kernels.given_index[1]((0, True), out)
    with pytest.raises(rt.LaunchError, match="Python cannot pass"):
        kernels.given_tile[1](((out, 2),))
    with pytest.raises(rt.KernelFault, match="outside the view"):
        finish(kernels.given_column.options(block=1)[1], 2, out)
    assert not out.any()
