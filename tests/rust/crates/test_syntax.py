import numpy as np
import pytest

import rutile as rt


def result(kernel, *args, dtype=np.uint32):
    out = np.zeros(4, dtype)
    kernel.options(block=4)[1](*args, out)
    return out.tolist()


def test_names_docs_and_attributes_survive_however_they_are_written(kernels):
    values = np.arange(16, dtype=np.uint32) * 3
    assert kernels.match.__doc__ == 'Says "héllo" \\ twice.\nA tab\tand \N{CRAB}.'
    assert result(kernels.match, values, 5) == [15] * 4
    assert "absent" not in kernels

    with pytest.raises(rt.LaunchError, match=r"requires `in.len\(\) >= \(größe \+ 1\) \* 2`"):
        result(kernels.match, values, 8)
    with pytest.raises(rt.LaunchError, match="requires `größe != 7`"):
        result(kernels.match, values, 7)
    with pytest.raises(rt.LaunchError, match="64 threads"):
        kernels.match.options(block=128)[1](values, 5, values.copy())


def test_patterns_are_parameters(kernels):
    assert result(kernels.倍, 0, (3, 10)) == [14] * 4


def test_generics_of_every_kind(kernels):
    assert result(kernels["repeated<f32, 3>"], np.float32([1, 2, 4]), dtype=np.float32) == [7] * 4
    assert result(kernels.widened, np.int16([-1, 2, -3, 4]), dtype=np.float64) == [-1, 2, -3, 4]
    assert result(kernels["listed<i32>"], -7, dtype=np.int32) == [-7] * 4
    with pytest.raises(rt.LaunchError, match="32 threads"):
        kernels["listed<i32>"].options(block=64)[1](1, np.zeros(4, np.int32))


def test_macros_make_kernels(kernels):
    assert kernels.squares.__doc__ == "Made by a macro."
    assert result(kernels.squares, dtype=np.uint64) == [0, 1, 4, 9]
    assert result(kernels.scoped) == [0, 3, 6, 9]


def test_only_the_index_functions_are_rewritten(kernels):
    out = np.zeros((1, 4), np.uint32)
    kernels.namesakes.options(block=4)[1](out)
    assert out.tolist() == [[102, 102, 104, 104]]


def test_unrolling_keeps_a_loops_meaning(kernels):
    assert result(kernels.loops, 5) == [(5 + 2 + 15) + 500 + 3000] * 4
    assert result(kernels.labelled) == [1 + 2 + 4 + 5] * 4


def test_unrolling_copies_the_body(kernels, assembler):
    values = np.ones(8, np.float32)
    copies = kernels.unrolled[1].compile(values, values.copy()).ptx.count("sqrt.")
    assert 3 < copies <= 5  # with those for the last one or two turns
