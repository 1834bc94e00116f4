//! Matrices as tensor cores read them from shared memory: in 8 by 8 tiles, which go down each column of tiles in turn.

pub const TILE_SIZE: usize = 8;

fn tile_start(row: usize, column: usize, rows: usize) -> usize {
    (column / TILE_SIZE * rows + row / TILE_SIZE * TILE_SIZE) * TILE_SIZE
}

/// Where an element goes if each tile is stored by rows.
pub fn k_major_index(row: usize, column: usize, rows: usize, _columns: usize) -> usize {
    tile_start(row, column, rows) + row % TILE_SIZE * TILE_SIZE + column % TILE_SIZE
}

/// Where an element goes if each tile is stored by columns.
pub fn mn_major_index(row: usize, column: usize, rows: usize, _columns: usize) -> usize {
    tile_start(row, column, rows) + column % TILE_SIZE * TILE_SIZE + row % TILE_SIZE
}

/// Copies a matrix of any 16-bit type, stored by rows, to the places that [`k_major_index`] gives.
#[track_caller]
pub fn to_k_major_f16<T: Copy>(from: &[T], to: &mut [T], rows: usize, columns: usize) {
    rearrange(from, to, rows, columns, k_major_index);
}

/// Copies a matrix of any 16-bit type, stored by rows, to the places that [`mn_major_index`] gives.
#[track_caller]
pub fn to_mn_major_f16<T: Copy>(from: &[T], to: &mut [T], rows: usize, columns: usize) {
    rearrange(from, to, rows, columns, mn_major_index);
}

type Layout = fn(usize, usize, usize, usize) -> usize;

#[track_caller]
fn rearrange<T: Copy>(from: &[T], to: &mut [T], rows: usize, columns: usize, place: Layout) {
    const { assert!(size_of::<T>() == 2, "the layout is for 16-bit elements") };
    assert!(rows % TILE_SIZE == 0 && columns % TILE_SIZE == 0, "{rows} by {columns} is not a whole number of tiles");
    let has_shape = rows.checked_mul(columns) == Some(from.len()) && to.len() == from.len();
    assert!(has_shape, "slices of {} and {} elements are not both {rows} by {columns}", from.len(), to.len());
    for (at, &element) in from.iter().enumerate() {
        to[place(at / columns, at % columns, rows, columns)] = element;
    }
}
