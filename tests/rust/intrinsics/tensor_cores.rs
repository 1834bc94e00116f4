//! Products of a 64 by 16 matrix with the transpose of another, in `f16`.

use cuda_device::barrier::fence_proxy_async_shared_cta;
use cuda_device::wgmma::*;
use cuda_device::wmma::*;
use cuda_device::{DisjointSlice, SharedArray, kernel, thread, warp};

/// Where a row's 16 bytes for half of the inner axis lie, in words: each 8 rows of them are together.
fn chunk(row: u32, half: u32) -> usize {
    (row / 8 * 64 + half * 32 + row % 8 * 4) as usize
}

/// Each thread gives its 32 totals from `wgmma`, its first 4 from `mma`, and whether its transposes agree.
#[kernel]
pub fn products(both: &[u32], mut out: DisjointSlice<f32>) {
    static mut TILES: SharedArray<u32, 1024, 128> = SharedArray::UNINIT;
    static mut TURNED: SharedArray<u32, 512, 16> = SharedArray::UNINIT;
    let (rank, lane, top) = (thread::threadIdx_x(), warp::lane_id(), 16 * warp::warp_id());
    assert!(out.len() == 128 * 37);
    unsafe {
        let tiles = (&raw mut TILES).cast::<u32>();
        for word in 0..8 {
            *tiles.add(chunk(rank, word / 4) + word as usize % 4) = both[(8 * rank + word) as usize];
        }
        fence_proxy_async_shared_cta();
        thread::sync_threads();
        let describe = |row| make_smem_desc(tiles.add(chunk(row, 0)).cast()) & 0x3fff_3fff | 16 << 32;
        let (mut total, left, right) = (zero_accumulator(), describe(0), describe(64));
        wgmma_fence();
        wgmma_mma_m64n64k16_f32_f16(&mut total, left, right);
        wgmma_commit_group();
        wgmma_wait_group::<0>();

        let a = ldmatrix_x4(tiles.add(chunk(top + lane % 16, lane / 16)));
        let row_of_b = tiles.add(chunk(64 + lane % 8, lane / 8 % 2));
        let corner = mma_m16n8k16_f32_f16([0.0; 4], a, ldmatrix_x2(row_of_b));

        let turned = (&raw mut TURNED).cast::<u32>().add(4 * rank as usize);
        stmatrix_m8n8_x4_trans(turned.cast(), a[0], a[1], a[2], a[3]);
        warp::sync_mask(u32::MAX);
        let agree = (ldmatrix_x4_trans(turned) == a) & (ldmatrix_x1(turned) == movmatrix_trans_b16(a[0]));

        let row = out.as_mut_ptr().add(37 * rank as usize);
        row.cast::<Acc64x64>().write(total);
        row.add(32).cast::<[f32; 4]>().write(corner);
        *row.add(36) = agree as u32 as f32;
    }
}

/// Never run: it holds the instructions that no other kernel of these tests does.
#[kernel]
pub unsafe fn the_rest(word: u32, mut out: DisjointSlice<f32>) {
    use cuda_device::async_copy::*;
    use cuda_device::barrier::*;
    use cuda_device::cluster::*;
    use cuda_device::tma::*;
    static mut TILE: SharedArray<u32, 64, 128> = SharedArray::UNINIT;
    let (tile, far, all, p) = ((&raw mut TILE).cast::<u32>(), out.as_mut_ptr(), u32::MAX, word == 0);
    unsafe {
        let ([a, b], c) = (ldmatrix_x2_trans(tile), ldmatrix_x1_trans(tile));
        stmatrix_m8n8_x2(tile.cast(), a, b);
        stmatrix_m8n8_x2_trans(tile.cast(), a, b);
        stmatrix_m8n8_x4(tile.cast(), a, b, c, c);
        let sums = mma_m16n8k8_f32_tf32(mma_m16n8k16_f32_bf16([0.0; 4], [a; 4], [b; 2]), [a; 4], [b; 2]);
        let mut total = [[sums[0] + mma_m8n8k4_f64([0.0; 2], 1.0, a as f64)[0] as f32; 8]; 4];
        let described = make_smem_desc(tile.cast()); // a literal 0 in its place crashes nvJitLink 13.0
        wgmma_fence();
        wgmma_mma_m64n64k16_f32_bf16(&mut total, described, described);
        wgmma_mma_m64n64k8_f32_tf32(&mut total, described, described);
        wgmma_commit_group();
        wgmma_wait_group::<0>();
        cp_async_ca_16(tile, far.cast());
        cp_async_ca_zfill_8(tile, far.cast(), word);
        cp_async_ca_zfill_16(tile, far.cast(), word);
        cp_async_cg_zfill_16(tile, far.cast(), word);
        cp_async_mbarrier_arrive(tile.cast());
        cp_async_wait_all();
        cp_async_bulk_tensor_1d_g2s_multicast(tile.cast(), far.cast(), 0, tile.cast(), 1);
        cp_async_bulk_tensor_3d_g2s_multicast(tile.cast(), far.cast(), 0, 0, 0, tile.cast(), 1);
        cp_async_bulk_tensor_4d_g2s_multicast(tile.cast(), far.cast(), 0, 0, 0, 0, tile.cast(), 1);
        barrier_cluster_arrive();
        barrier_cluster_arrive_aligned();
        barrier_cluster_arrive_relaxed_aligned();
        barrier_cluster_wait_aligned();
        let words = [
            mma_m16n8k32_s32_s8([0; 4], [a; 4], [b; 2])[0] as u32,
            warp::match_all_i64_sync(all, thread::gridid()),
            warp::redux_sync_and(all, warp::redux_sync_or(all, warp::redux_sync_min_u32(all, word))),
            warp::redux_sync_add_i32(all, warp::redux_sync_max_i32(all, word as i32)) as u32,
            barrier_cta_red_popc_all(1, barrier_cta_red_and_all(1, barrier_cta_red_and_count(1, 32, p))),
            barrier_cta_red_popc_aligned_count(1, 32, barrier_cta_red_and_aligned_all(1, p)),
            barrier_cta_red_or_count(1, 32, barrier_cta_red_or_aligned_all(1, p)) as u32,
            barrier_cta_red_or_aligned_count(1, 32, p) as u32,
        ];
        *far = total[0][0] + words.iter().sum::<u32>() as f32;
    }
}
