import shutil
import subprocess
from typing import NamedTuple

import numpy as np
import pytest

import rutile as rt
from rutile import Array, MutArray, block, f16, f32, grid, i64, thread, tma
from rutile import tensor_core as tc
from rutile.devices import selection


class Scaling(NamedTuple):
    flip: bool
    default: f16
    factor: f32


@rt.kernel
def scale(x: Array[f32], by: Scaling, out: MutArray[f32]):
    i = thread.index_1d()
    if i < len(out):
        out[i] = (-x[i] if by.flip else x[i]) * by.factor + by.default


@rt.kernel(block=32)
def größe(länge: int, sums: MutArray[i64], total: MutArray[rt.i32]):
    tile = block.shared(länge, i64, fill=block.idx.x)
    block.sync()
    if thread.idx.x == 0:
        sums[block.idx.x] = tile[länge - 1]
    grid.sync()
    if thread.index_1d() == 0:
        assert sums[1] == 1, 'a "quote" */ ??/ \\'
        total[()] = sums[grid.dim.x - 1]
        print(sums[2])


@rt.kernel(block=32, arch="sm_90")
def corner(x: Array[f32], out: MutArray[f32]):
    pipe = tma.pipeline(1, tc.Layout((8, 8), f32, "F"))
    with pipe.produce() as (tile,):
        tma.load(tile, x, (0, 0))
    with pipe.consume() as (tile,):
        tma.store(out, tile.T, (0, 0))


PRELUDE = r"""
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#define OK(call) do { CUresult status = call; if (status) { printf("%s: %d\n", #call, status); exit(1); } } while (0)

static void *zeros(size_t size) {
    CUdeviceptr address;
    OK(cuMemAllocManaged(&address, size, CU_MEM_ATTACH_GLOBAL));
    OK(cuMemsetD8(address, 0, size));
    OK(cuCtxSynchronize());
    return (void *)address;
}

static CUfunction load(const char *path, const char *symbol) {
    CUmodule module;
    CUfunction function;
    OK(cuModuleLoad(&module, path));
    OK(cuModuleGetFunction(&function, module, symbol));
    return function;
}

static void start(void) {
    CUcontext context;
    OK(cuInit(0));
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    OK(cuCtxSetCurrent(context));
}
"""

WITH_MAPS = r"""
#include "corner.h"

int main(void) {
    start();
    float *x = (float *)zeros(256), *out = (float *)zeros(256);
    for (int i = 0; i < 64; i++) x[i] = i;
    struct corner_arguments arguments = {
        {(uint64_t)zeros(8), (uint64_t)zeros(sizeof(struct rutile_fault)), (uint64_t)zeros(8), 7},
        {(uint64_t)x, {3, 5}, {4, 48}}, {(uint64_t)out, {8, 8}, {32, 4}}};
    OK(corner_launch(load("corner.cubin", corner_SYMBOL), 1, 1, 1, 0, arguments));
    OK(cuCtxSynchronize());
    printf("%g %g %g %g\n", out[2], out[3], out[4 * 8 + 1], out[5 * 8]);
    return 0;
}
"""

PROGRAM = r"""
#include "scale.h"
#include "size.h"
#define SIZE(name) gr_u00f6_u00dfe_##name

int main(int count, char **words) {
    start();
    struct rutile_fault *fault = (struct rutile_fault *)zeros(sizeof *fault);
    struct rutile_fault_channel faults = {(uint64_t)zeros(8), (uint64_t)fault, (uint64_t)zeros(8), 7};
    float *x = (float *)zeros(4096), *out = (float *)zeros(4096);
    int64_t *sums = (int64_t *)zeros(64), *printed = (int64_t *)zeros(8 << 21);
    int32_t *total = (int32_t *)zeros(4);
    for (int i = 0; i < 1024; i++) x[i] = i;

    struct SIZE(arguments) size = {
        faults, {(uint64_t)sums, {8}, {8}}, {(uint64_t)total}, 7000, 0,
        {(uint64_t)zeros(16), (uint64_t)printed, 0}, (uint64_t)zeros(4)};
    OK(SIZE(launch)(load("size.ptx", SIZE(SYMBOL)), 5, 1, 1, 0, size));
    OK(cuCtxSynchronize());
    printf("%d %d\n", *total, (int)printed[1]);

    static struct scale_arguments arguments;
    arguments.faults = faults;
    arguments.arg_x.address = (uint64_t)x, arguments.arg_out.address = (uint64_t)out;
    arguments.arg_x.shape[0] = count > 1 ? atoi(words[1]) : 0, arguments.arg_out.shape[0] = 700;
    arguments.arg_x.strides[0] = arguments.arg_out.strides[0] = 4;
    arguments.arg_by_flip = 1, arguments.arg_by_default = 0x3C00, arguments.arg_by_factor = 2;
    OK(scale_launch(load("scale.cubin", scale_SYMBOL), 3, 1, 1, 0, arguments));
    OK(cuCtxSynchronize());
    printf("%g %g %g\n", out[0], out[698], out[700]);
    if (fault->ticket) printf("%d %d %s\n", fault->thread[0], (int)fault->values[0], scale_fault_text(fault->site));
    return 0;
}
"""


@pytest.fixture
def gcc(assembler):
    """The start of a command."""
    from cuda.pathfinder import find_nvidia_header_directory

    if not (shutil.which("gcc") and (headers := find_nvidia_header_directory("cudart"))):
        pytest.skip("needs gcc and cuda.h")
    return ["gcc", "-Wall", "-Wextra", "-Werror", "-isystem", headers]


@pytest.fixture
def export(tmp_path, gcc):
    """Writes the files, and gives the start of a command that compiles the program with them."""

    def write(general):
        x = np.zeros(1024, f32)
        compiled = scale.over(1024).compile(x, Scaling(False, 1, 1), x.copy())
        for suffix in "h", "cubin", "ptx":
            compiled.export(tmp_path / f"scale.{suffix}", general=general)
        for suffix in "h", "ptx":
            größe[4].compile(7000, np.zeros(8, i64), np.zeros((), rt.i32)).export(tmp_path / f"size.{suffix}")
        (tmp_path / "main.c").write_text(PRELUDE + PROGRAM)
        return compiled, gcc

    return write


def test_the_files_and_a_program_that_uses_them(export, tmp_path):
    compiled, gcc = export(general=False)
    assert (tmp_path / "scale.ptx").read_text() == compiled.ptx
    assert (tmp_path / "scale.cubin").read_bytes() == compiled.cubin
    for arguments in ["-std=c11", "-pedantic", "main.c"], ["-std=c11", "-x", "c", "size.h"]:
        subprocess.run([*gcc, "-fsyntax-only", *arguments], cwd=tmp_path, check=True)
    header = (tmp_path / "scale.h").read_text()
    for condition in "16 divides x.address", "out.strides[0] == 4", "out.shape[0] <= x.shape[0]", "grid.dim.y == 1":
        assert f" *   {condition}\n" in header
    for text in "l_u00e4nge == 7000, which sizes shared memory", "int64_t arg_l_u00e4nge;":
        assert text in (tmp_path / "size.h").read_text()
    compiled.export(tmp_path / "scale.h", general=True)
    assert "divides" not in (header := (tmp_path / "scale.h").read_text())
    assert "IndexError: index {} is out of bounds" in header
    with pytest.raises(rt.LaunchError, match=r"writes a `\.ptx`, `\.cubin` or `\.h` file"):
        compiled.export(tmp_path / "scale.txt")
    with pytest.raises(rt.LaunchError, match="use `export`"):
        compiled.save(tmp_path / "scale.ptx")


@pytest.mark.gpu
@pytest.mark.parametrize(("general", "length"), [(False, 700), (True, 699)])
def test_launching_from_c(export, tmp_path, general, length):
    _, gcc = export(general)
    subprocess.run([*gcc, "main.c", "-l:libcuda.so.1", "-o", "main"], cwd=tmp_path, check=True)
    lines = subprocess.run(["./main", str(length)], cwd=tmp_path, capture_output=True, text=True).stdout.splitlines()
    assert lines[:2] == ["4 2", "1 -1395 0"]
    assert [(line[:8], "IndexError" in line) for line in lines[2:]] == [("187 699 ", True)] * general


@pytest.fixture
def with_maps(tmp_path):
    compiled = corner[1].compile(np.zeros((8, 8), f32).T, np.zeros((8, 8), f32))
    for suffix in "h", "cubin":
        compiled.export(tmp_path / f"corner.{suffix}", general=True)
    (tmp_path / "main.c").write_text(PRELUDE + WITH_MAPS)


def test_a_header_encodes_tensor_maps(gcc, with_maps, tmp_path):
    subprocess.run([*gcc, "-fsyntax-only", "-std=c11", "-pedantic", "main.c"], cwd=tmp_path, check=True)
    header = (tmp_path / "corner.h").read_text()
    for condition in "x.strides[0] == 4", "out.strides[0] is a positive multiple of 16 below 2^40":
        assert f" *   for TMA: {condition}\n" in header


@pytest.mark.gpu
def test_launching_with_tensor_maps_from_c(gcc, with_maps, tmp_path):
    if selection.current_device().architecture.capability != 90:
        pytest.skip("the cubin is for sm_90")
    subprocess.run([*gcc, "main.c", "-l:libcuda.so.1", "-o", "main"], cwd=tmp_path, check=True)
    assert subprocess.run(["./main"], cwd=tmp_path, capture_output=True, text=True).stdout == "2 0 49 0\n"
