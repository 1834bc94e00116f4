// The kernels of in_rutile.py as a CUDA programmer writes them: 32-bit indices, __restrict__, no bounds checks.

#include <cuda_fp16.h>

constexpr int TILE = 16;
constexpr int RADIUS = 2;
constexpr int BINS = 256;
constexpr float SOFTENING = 0.01f;

extern "C" __global__ void __launch_bounds__(256)
add(const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = a[i] + b[i];
}

extern "C" __global__ void __launch_bounds__(256)
add_f16(const half* __restrict__ a, const half* __restrict__ b, half* __restrict__ out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = a[i] + b[i];
}

extern "C" __global__ void __launch_bounds__(256)
saxpy(float a, const float* __restrict__ x, float* __restrict__ y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i] + y[i];
}

extern "C" __global__ void __launch_bounds__(256)
gelu(const float* __restrict__ x, float* __restrict__ out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) {
        float v = x[i];
        out[i] = 0.5f * v * (1.0f + tanhf(0.7978845608f * (v + 0.044715f * v * v * v)));
    }
}

extern "C" __global__ void __launch_bounds__(256)
adamw(float* __restrict__ p, const float* __restrict__ g, float* __restrict__ m, float* __restrict__ v,
      float rate, float beta1, float beta2, float bias1, float bias2, float eps, float decay, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) {
        m[i] = beta1 * m[i] + (1.0f - beta1) * g[i];
        v[i] = beta2 * v[i] + (1.0f - beta2) * g[i] * g[i];
        p[i] -= rate * (m[i] / bias1 / (sqrtf(v[i] / bias2) + eps) + decay * p[i]);
    }
}

extern "C" __global__ void __launch_bounds__(256)
stencil(const float* __restrict__ x, float* __restrict__ out, int height, int width) {
    int row = blockIdx.y * blockDim.y + threadIdx.y, col = blockIdx.x * blockDim.x + threadIdx.x;
    if (0 < row && row < height - 1 && 0 < col && col < width - 1) {
        int i = row * width + col;
        out[i] = 0.2f * (x[i] + x[i - width] + x[i + width] + x[i - 1] + x[i + 1]);
    }
}

extern "C" __global__ void __launch_bounds__(256)
convolve(const float* __restrict__ image, const float* __restrict__ weights, float* __restrict__ out,
         int height, int width) {
    int row = blockIdx.y * blockDim.y + threadIdx.y, col = blockIdx.x * blockDim.x + threadIdx.x;
    if (row < height && col < width) {
        float total = 0.0f;
        for (int i = 0; i < 2 * RADIUS + 1; ++i) {
            for (int j = 0; j < 2 * RADIUS + 1; ++j) {
                int y = row + i - RADIUS, x = col + j - RADIUS;
                if (0 <= y && y < height && 0 <= x && x < width)
                    total += image[y * width + x] * weights[i * (2 * RADIUS + 1) + j];
            }
        }
        out[row * width + col] = total;
    }
}

extern "C" __global__ void __launch_bounds__(256)
naive_transpose(const float* __restrict__ x, float* __restrict__ out, int height, int width) {
    int row = blockIdx.y * blockDim.y + threadIdx.y, col = blockIdx.x * blockDim.x + threadIdx.x;
    if (row < height && col < width) out[col * height + row] = x[row * width + col];
}

extern "C" __global__ void __launch_bounds__(256)
transpose(const float* __restrict__ x, float* __restrict__ out, int height, int width) {
    __shared__ float tile[32][33];
    int ty = threadIdx.y, tx = threadIdx.x;
    int top = blockIdx.y * 32, left = blockIdx.x * 32;
    for (int j = 0; j < 32; j += 8)
        if (top + ty + j < height && left + tx < width) tile[ty + j][tx] = x[(top + ty + j) * width + left + tx];
    __syncthreads();
    for (int j = 0; j < 32; j += 8)
        if (left + ty + j < width && top + tx < height) out[(left + ty + j) * height + top + tx] = tile[tx][ty + j];
}

extern "C" __global__ void __launch_bounds__(BINS)
histogram(const int* __restrict__ x, int* __restrict__ out, int n) {
    __shared__ int counts[BINS];
    int t = threadIdx.x;
    counts[t] = 0;
    __syncthreads();
    for (int i = blockIdx.x * blockDim.x + t; i < n; i += gridDim.x * blockDim.x) atomicAdd(&counts[x[i]], 1);
    __syncthreads();
    atomicAdd(&out[t], counts[t]);
}

extern "C" __global__ void __launch_bounds__(256)
spmv(const int* __restrict__ starts, const int* __restrict__ columns, const float* __restrict__ values,
     const float* __restrict__ x, float* __restrict__ out, int rows) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row < rows) {
        float total = 0.0f;
        for (int k = starts[row]; k < starts[row + 1]; ++k) total += values[k] * x[columns[k]];
        out[row] = total;
    }
}

extern "C" __global__ void __launch_bounds__(256)
nbody(const float4* __restrict__ bodies, float3* __restrict__ out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) {
        float4 own = bodies[i];
        float ax = 0.0f, ay = 0.0f, az = 0.0f;
        for (int j = 0; j < n; ++j) {
            float4 other = bodies[j];
            float dx = other.x - own.x, dy = other.y - own.y, dz = other.z - own.z;
            float inverse = 1.0f / sqrtf(dx * dx + dy * dy + dz * dz + SOFTENING);
            float pull = other.w * inverse * inverse * inverse;
            ax += dx * pull, ay += dy * pull, az += dz * pull;
        }
        out[i] = make_float3(ax, ay, az);
    }
}

extern "C" __global__ void __launch_bounds__(TILE * TILE)
naive_matmul(const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ out,
             int m, int depth, int n) {
    int row = blockIdx.y * blockDim.y + threadIdx.y, col = blockIdx.x * blockDim.x + threadIdx.x;
    if (row < m && col < n) {
        float total = 0.0f;
        for (int k = 0; k < depth; ++k) total += a[row * depth + k] * b[k * n + col];
        out[row * n + col] = total;
    }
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
