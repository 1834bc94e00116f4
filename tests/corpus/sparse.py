"""Sparse matrices, and scatters through index arrays."""

import numpy as np

import rutile as rt
from rutile import Array, Ascending, Distinct, MutArray, atomic, block, f32, grid, i32, i64, thread, warp
from tests.corpus.cases import Case, example, expect, floats, integers


def sparse_matrix(rng, rows, cols, density):
    return floats(rng, rows, cols) * (rng.random((rows, cols)) < density)


def to_csr(dense, dtype=i32):
    rows, cols = dense.nonzero()
    return np.searchsorted(rows, range(len(dense) + 1)).astype(dtype), cols.astype(dtype), dense[rows, cols]


@rt.kernel(block=128)
def csr_spmv(indptr: Array[i32], indices: Array[i32], data: Array[f32], x: Array[f32], y: MutArray[f32]):
    """y += A x, with a thread for each row."""
    row = thread.index_1d()
    if row < len(y):
        for k in range(indptr[row], indptr[row + 1]):
            y[row] += data[k] * x[indices[k]]


@example(csr_spmv)
def csr_spmv_case(rng):
    a, x, y = sparse_matrix(rng, 200, 50, 0.1), floats(rng, 50), floats(rng, 200)
    return Case(csr_spmv.over(200), (*to_csr(a), x, y), expect(y, y + a @ x))


@rt.kernel(block=128)
def csr_normalise_rows(indptr: Ascending[i32], data: MutArray[f32], rows: int):
    """Scales each row's entries so that their magnitudes add up to 1, with a warp for each row."""
    lane = thread.idx.x & 31
    for row in range(thread.index_1d() >> 5, rows, grid.dim.x * block.dim.x >> 5):
        start, end = indptr[row], indptr[row + 1]
        total = f32(0)
        for k in range(start + lane, end, 32):
            total += abs(data[k])
        total = warp.sum(total)
        for k in range(start + lane, end, 32):
            data[k] /= total


@example(csr_normalise_rows)
def csr_normalise_rows_case(rng):
    a = sparse_matrix(rng, 19, 100, 0.4)
    indptr, _, data = to_csr(a)
    wanted = (a / abs(a).sum(1, keepdims=True))[a != 0]
    return Case(csr_normalise_rows[2], (indptr, data, 19), expect(data, wanted))


@rt.kernel(block=128)
def csr_expand_rows(offsets: Ascending[i64], row_of: MutArray[i64]):
    """Turns CSR offsets into COO rows."""
    row = thread.index_1d()
    if row + 1 >= len(offsets):
        return
    k = offsets[row]
    while k < offsets[row + 1]:
        row_of[k] = row
        k += 1


@example(csr_expand_rows)
def csr_expand_rows_case(rng):
    a = sparse_matrix(rng, 200, 30, 0.1)
    offsets, row_of, _ = to_csr(a, i64)
    return Case(csr_expand_rows.over(200), (offsets, row_of), expect(row_of, a.nonzero()[0]))


@rt.kernel(block=256)
def coo_spmv(rows: Array[i64], cols: Array[i64], data: Array[f32], x: Array[f32], y: MutArray[f32]):
    """y += A x, with an atomic for each entry."""
    for k in grid.stride(len(data)):
        atomic.add(y, rows[k], data[k] * x[cols[k]])


@example(coo_spmv)
def coo_spmv_case(rng):
    a, x, y = sparse_matrix(rng, 60, 50, 0.3), floats(rng, 50), floats(rng, 60)
    return Case(coo_spmv[2], (*a.nonzero(), a[a != 0], x, y), expect(y, y + a @ x))


@rt.kernel(block=128)
def csr_to_ell(
    indptr: Array[i32], indices: Array[i32], data: Array[f32], cols: MutArray[i32], values: MutArray[f32], width: int
):
    """Pads each row to one width, and stores the result column by column."""
    row, rows = thread.index_1d(), len(indptr) - 1
    if row < rows:
        slot = 0
        for k in range(indptr[row], indptr[row + 1]):
            cols[slot * rows + row] = indices[k]
            values[slot * rows + row] = data[k]
            slot += 1
        while slot < width:
            cols[slot * rows + row] = -1
            values[slot * rows + row] = 0.0
            slot += 1


@example(csr_to_ell)
def csr_to_ell_case(rng):
    a = sparse_matrix(rng, 150, 20, 0.2)
    width = int((a != 0).sum(1).max())
    order = np.argsort(a == 0, 1, stable=True)[:, :width]
    packed, cols, values = np.take_along_axis(a, order, 1), np.zeros((width, 150), i32), floats(rng, width, 150)
    check = expect((cols.T, values.T), (np.where(packed, order, -1), packed))
    return Case(csr_to_ell.over(150), (*to_csr(a), cols.ravel(), values.ravel(), width), check)


@rt.kernel(block=128)
def sorted_ell_spmv(cols: Array[i32], values: Array[f32], perm: Distinct[i32], x: Array[f32], y: MutArray[f32]):
    """y += A x for an ELL matrix whose rows were reordered."""
    i = thread.index_1d()
    if i < len(perm):
        acc = 0.0
        for slot in range(len(cols)):
            col = cols[slot, i]
            if col < 0:
                break
            acc += values[slot, i] * x[col]
        y[perm[i]] += acc


@example(sorted_ell_spmv)
def sorted_ell_spmv_case(rng):
    present = np.arange(5)[:, None] < integers(rng, 6, 200)
    cols, values = np.where(present, integers(rng, 50, 5, 200), -1), floats(rng, 5, 200)
    perm, x, y = rng.permutation(200).astype(i32), floats(rng, 50), floats(rng, 200)
    wanted = y.copy()
    wanted[perm] += (values * x[cols] * present).sum(0)
    return Case(sorted_ell_spmv.over(200), (cols, values, perm, x, y), expect(y, wanted))


@rt.kernel(block=256)
def scatter_rows(src: Array[f32], slots: Distinct[i64], cache: MutArray[f32], capacity: int, width: int):
    """Copies each row of a flat matrix to its slot in a larger one, if it has a slot."""
    for i in grid.stride(len(slots) * width):
        row, col = divmod(i, width)
        slot = slots[row]
        if 0 <= slot < capacity:
            cache[slot * width + col] = src[i]


@example(scatter_rows)
def scatter_rows_case(rng):
    src, slots, cache = floats(rng, 30, 37), rng.permutation(50)[:30], floats(rng, 50, 37)
    wanted = cache.copy()
    wanted[slots] = src
    return Case(scatter_rows[2], (src.ravel(), slots, cache.ravel(), 50, 37), expect(cache, wanted))


@rt.kernel(block=128)
def sum_by_sorted_key(keys: Ascending[i32], values: Array[f32], sums: MutArray[f32]):
    """The thread at the head of each run of equal keys adds up the run."""
    i = thread.index_1d()
    if i < len(keys) and (i == 0 or keys[i] != keys[i - 1]):
        total, j = 0.0, i
        while j < len(keys) and keys[j] == keys[i]:
            total += values[j]
            j += 1
        sums[keys[i]] = total


@example(sum_by_sorted_key)
def sum_by_sorted_key_case(rng):
    keys, values, sums = np.sort(integers(rng, 80, 300)), floats(rng, 300), np.zeros(80, f32)
    return Case(sum_by_sorted_key.over(300), (keys, values, sums), expect(sums, np.bincount(keys, values, 80)))
