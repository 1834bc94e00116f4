//! Kernels that add to what they own, so that an element with two owners, or none, shows.

use cuda_device::*;

#[kernel]
fn add(a: &[f32], b: &[f32], mut c: DisjointSlice<f32>) {
    if let Some((sum, index)) = c.get_mut_indexed() {
        *sum = a[index.get()] + b[index.get()];
    }
}

#[kernel]
fn fill(value: f32, mut out: DisjointSlice<f32>) {
    if let Some(slot) = out.get_mut(thread::index_1d()) {
        *slot = value;
    }
}

#[kernel]
fn rows_of_one_element(mut out: DisjointSlice<usize>) {
    *out.get_mut(thread::index_1d()).unwrap() = index_2d_row() + 1;
}

#[kernel]
unsafe fn coordinates(out: &mut [u32]) {
    let thread = (threadIdx_z() * blockDim_y() + threadIdx_y()) * blockDim_x() + threadIdx_x();
    let block = (blockIdx_z() * gridDim_y() + blockIdx_y()) * gridDim_x() + blockIdx_x();
    let place = block * blockDim_x() * blockDim_y() * blockDim_z() + thread;
    out[place as usize] += place + 1000 * uniform::grid_dim_z().wrapping_add_const::<1>().get();
}

#[kernel]
fn matrices(
    width: Uniform<u32>,
    mut fixed: DisjointSlice<u32, Index2D<5>>,
    mut given: DisjointSlice<u32, Runtime2DIndex>,
    mut narrower: DisjointSlice<u32, Runtime2DIndex>,
    mut stated: DisjointSlice<u32, Runtime2DIndex>,
) {
    let mark = (10 * index_2d_row() + index_2d_col()) as u32;
    let add = |slot: Option<&mut u32>| slot.map(|slot| *slot += mark);
    add(index_2d::<5>().and_then(|index| fixed.get_mut(index)));
    add(index_2d_runtime(&given).and_then(|index| given.get_mut(index)));
    // An index that was made for a wider slice.
    add(index_2d_runtime(&given).and_then(|index| narrower.get_mut(index)));
    add(unsafe { index_2d_runtime(width.get() as usize) }.and_then(|index| stated.get_mut(index)));
}

#[kernel]
fn warps(mut out: DisjointSlice<u32, WarpIndex>) {
    if let Some(slot) = warp_index().and_then(|warp| out.get_mut(warp)) {
        *slot += index_1d().get() as u32;
    }
}

#[kernel(launch_context = context)]
#[launch_contract(domain = 1, coordinates = u32)]
fn runs(
    mut single: DisjointSlice<u32>,
    mut whole: DisjointSlice<u32, LinearTiles<3>>,
    mut clipped: DisjointSlice<u32, LinearTiles<3>>,
    mut all: DisjointSlice<u32, LinearTiles<3>>,
) {
    let mark = index_1d_u32(context).get() + 1;
    let add = |mut slot: InBoundsMut32<u32>| slot.write(slot.read() + mark);
    single.element_thread32(index_1d_u32(context)).map(add);
    if let Some(mut run) = whole.tile_thread32(index_1d_u32(context)) {
        add(run.at_const::<0>());
        for position in (1..9).filter_map(LocalIndex32::new) {
            add(run.at(position));
        }
    }
    let add_to_run = |mut run: ThreadRunMut32<u32, 3>| (0..9).for_each(|position| _ = run.at(position).map(add));
    clipped.thread_run32(index_1d_u32(context)).map(add_to_run);
    let mut runs = all.grid_stride_runs32(index_1d_u32(context));
    while let Some(run) = runs.next_run() {
        add_to_run(run);
    }
}

#[kernel(launch_context = context)]
#[launch_contract(domain = 2, coordinates = u32)]
fn tiles(
    mut fixed: DisjointSlice<u32, RowMajorTiles<2, 3, 7>>,
    mut given: DisjointSlice<u32, RuntimeRowMajorTiles<2, 3>>,
) {
    let place = coord_2d_u32(context);
    let mark = 10 * place.row() + place.col() + 1;
    for cell in 0..6 {
        let (row, col) = (LocalIndex32::new(cell / 3).unwrap(), LocalIndex32::new(cell % 3).unwrap());
        fixed.tile_2d32(coord_2d_u32(context)).map(|mut tile| *tile.at(row, col).get_mut() += mark);
        DisjointSlice::tile_2d32_rt(&mut given, coord_2d_u32(context))
            .map(|mut tile| *tile.at(row, col).get_mut() += mark);
    }
}

/// Gives -1 where a row or a column is missing.
#[kernel]
fn product(a: &[f32], b: &[f32], k: u32, n: u32, mut c: DisjointSlice<f32, Runtime2DIndex>) {
    let row = MatrixView32::new(a, k).row(index_2d_row() as u32, k);
    let col = MatrixView32::new(b, n).col(index_2d_col() as u32, k);
    let pairs = row.zip(col).and_then(|(row, col)| row.zip_exact(col));
    if let Some((out, _)) = c.get_mut_indexed() {
        *out = pairs.map_or(-1.0, |pairs| pairs.map(|(x, y)| x * y).sum());
    }
}

#[kernel]
fn lines(a: &[u32], mut out: DisjointSlice<[u32; 4]>) {
    let (matrix, at) = (MatrixView32::new(a, 4), threadIdx_x());
    let row = matrix.row(at, 3).unwrap_or(RowView32::empty());
    let col = matrix.col(at, 3).unwrap_or(ColView32::empty());
    let found = [row.iter().sum(), col.iter().sum(), row.get(at + 1).unwrap_or(99), col.get(at).unwrap_or(99)];
    *out.get_mut(index_1d()).unwrap() = found;
}

/// The optimiser could merge the two arms, and with them their limits on the launch.
#[kernel]
fn either(is_flat: bool, mut flat: DisjointSlice<u32>, mut square: DisjointSlice<u32, Index2D<4>>) {
    let slot = if is_flat {
        flat.get_mut_indexed().map(|found| found.0)
    } else {
        square.get_mut_indexed().map(|found| found.0)
    };
    *slot.unwrap() = 1;
}

#[kernel]
fn given_index(index: ThreadIndex, mut out: DisjointSlice<u32>) {
    *out.get_mut(index).unwrap() += 1;
}

#[kernel]
fn given_tile(_tile: cuda_device::RuntimeTileMut32<u32, 1, 2>) {}

#[kernel(launch_context = context)]
#[launch_contract(domain = 2, coordinates = u32)]
fn given_column(col: LocalIndex32<2>, mut out: DisjointSlice<u32, RuntimeRowMajorTiles<1, 2>>) {
    out.tile_2d32_rt(coord_2d_u32(context)).unwrap().at(LocalIndex32::constant::<0>(), col).write(1);
}

const _: () = {
    let plan = access::widest::<u16>(384, 96).unwrap();
    assert!(plan.txn_bytes == 8 && plan.elems_per_thread == 4 && plan.passes_for_tile(768).unwrap() == 2);
    assert!(plan.min_extent(48).unwrap() == 8 && plan.min_extent(0).is_none() && !plan.fits_tile(0));
    assert!(access::plan::<f64>(4, 1).is_none() && access::plan::<f32>(12, 1).is_none());
    assert!(access::plan::<f32>(16, 0).is_none() && access::widest::<f32>(97, 96).is_none());
};
