// The kernels of in_rutile.py as a CUDA programmer writes them: 32-bit indices, __restrict__, no bounds checks.

constexpr int TILE = 16;

extern "C" __global__ void __launch_bounds__(256)
add(const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = a[i] + b[i];
}

extern "C" __global__ void __launch_bounds__(TILE * TILE)
matmul(const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ out, int m, int depth, int n) {
    __shared__ float tile_a[TILE][TILE], tile_b[TILE][TILE];
    int ty = threadIdx.y, tx = threadIdx.x;
    int row = blockIdx.y * TILE + ty, col = blockIdx.x * TILE + tx;
    float total = 0.0f;
    for (int k0 = 0; k0 < depth; k0 += TILE) {
        tile_a[ty][tx] = row < m && k0 + tx < depth ? a[row * depth + k0 + tx] : 0.0f;
        tile_b[ty][tx] = k0 + ty < depth && col < n ? b[(k0 + ty) * n + col] : 0.0f;
        __syncthreads();
        for (int k = 0; k < TILE; ++k) total += tile_a[ty][k] * tile_b[k][tx];
        __syncthreads();
    }
    if (row < m && col < n) out[row * n + col] = total;
}

extern "C" __global__ void __launch_bounds__(256)
tree_sum(const float* __restrict__ x, float* __restrict__ out, int n) {
    __shared__ float partial[256];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    partial[t] = i < n ? x[i] : 0.0f;
    __syncthreads();
    for (int step = 128; step > 0; step /= 2) {
        if (t < step) partial[t] += partial[t + step];
        __syncthreads();
    }
    if (t == 0) out[blockIdx.x] = partial[0];
}

__device__ float warp_sum(float value) {
    for (int offset = 16; offset > 0; offset /= 2) value += __shfl_down_sync(~0u, value, offset);
    return value;
}

extern "C" __global__ void __launch_bounds__(256)
shuffle_sum(const float* __restrict__ x, float* __restrict__ out, int n) {
    __shared__ float partial[8];
    int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    float total = 0.0f;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) total += x[i];
    total = warp_sum(total);
    if (lane == 0) partial[warp] = total;
    __syncthreads();
    if (warp == 0) {
        total = warp_sum(lane < 8 ? partial[lane] : 0.0f);
        if (lane == 0) atomicAdd(out, total);
    }
}
