// The kernels of examples/rust, with the same algorithms, 64-bit lengths and bounds checks.

#define CHECK(condition) if (!(condition)) __trap()

using size = unsigned long long;

__device__ size index_1d() { return size(blockIdx.x) * blockDim.x + threadIdx.x; }

extern "C" __global__ void vecadd(const float* __restrict__ a, size a_length, const float* __restrict__ b,
                                  size b_length, float* __restrict__ sum, size length) {
    size i = index_1d();
    if (i < length) {
        CHECK(i < a_length);
        CHECK(i < b_length);
        sum[i] = a[i] + b[i];
    }
}

constexpr int TILE = 16;

extern "C" __global__ void matmul(size m, size n, size k, const float* __restrict__ a, size a_length,
                                  const float* __restrict__ b, size b_length, float* __restrict__ c, size length) {
    __shared__ float a_tile[TILE * TILE], b_tile[TILE * TILE];
    unsigned x = threadIdx.x, y = threadIdx.y;
    size row = size(blockIdx.y) * TILE + y, column = size(blockIdx.x) * TILE + x;
    float sum = 0;
    for (size start = 0; start < k; start += TILE) {
        float left = 0, right = 0;
        if (row < m && start + x < k) {
            CHECK(row * k + start + x < a_length);
            left = a[row * k + start + x];
        }
        a_tile[y * TILE + x] = left;
        if (start + y < k && column < n) {
            CHECK((start + y) * n + column < b_length);
            right = b[(start + y) * n + column];
        }
        b_tile[y * TILE + x] = right;
        __syncthreads();
        for (int i = 0; i < TILE; i++) sum += a_tile[y * TILE + i] * b_tile[i * TILE + x];
        __syncthreads();
    }
    if (column < n && row * n + column < length) c[row * n + column] = sum;
}

extern "C" __global__ void row_sums(const float* __restrict__ matrix, size length, size width,
                                    float* __restrict__ sums, size rows) {
    size row = index_1d() / 32, lane = threadIdx.x % 32;
    if (row >= rows) return;
    CHECK(row * width <= length);
    CHECK(width <= length - row * width);
    float sum = 0;
    for (size i = lane; i < width; i += 32) sum += matrix[row * width + i];
    for (int distance = 16; distance; distance /= 2) sum += __shfl_down_sync(~0u, sum, distance);
    if (lane == 0) sums[row] = sum;
}

extern "C" __global__ void histogram(const unsigned char* __restrict__ bytes, size length, unsigned* counts, size bins) {
    size i = index_1d();
    if (i < length) {
        CHECK(bytes[i] < bins);
        atomicAdd(&counts[bytes[i]], 1);
    }
}
