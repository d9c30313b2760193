// Kernels with many different limits, for checking `kanalyze project`. Each runs once between
// cudaProfilerStart and cudaProfilerStop. Grids are fixed, so that every GPU gets the same work.
#include <cuda_profiler_api.h>

#include "sample.cuh"

using namespace sample;

constexpr unsigned block = 256;
constexpr std::size_t count = std::size_t{1} << 26;  // 256 MiB of floats.
constexpr int side = 1 << 13;                        // count = side x side.

__device__ unsigned scramble(unsigned x) {
  x = (x ^ (x >> 16)) * 0x7feb352du;
  x = (x ^ (x >> 15)) * 0x846ca68bu;
  return x ^ (x >> 16);
}

__global__ void fill_random(float* out) {
  out[thread_index()] = static_cast<float>(scramble(thread_index())) * 0x1p-32f;
}

// Streams ----------------------------------------------------------------------------------------

template <class Word>
__global__ void copy_words(Word* out, const Word* in) {
  out[thread_index()] = in[thread_index()];
}

__global__ void triad(double2* a, const double2* b, const double2* c) {
  const std::size_t i = thread_index();
  a[i] = {b[i].x + 3 * c[i].x, b[i].y + 3 * c[i].y};
}

__global__ void sum_all(float* total, const float4* in) {
  float sum = 0;
  for (std::size_t i = thread_index(); i < count / 4; i += std::size_t{gridDim.x} * blockDim.x) {
    sum += in[i].x + in[i].y + in[i].z + in[i].w;
  }
  for (int lanes = 16; lanes > 0; lanes /= 2) sum += __shfl_down_sync(~0u, sum, lanes);
  if (threadIdx.x % 32 == 0) atomicAdd(total, sum);
}

/// From memory-bound to compute-bound as `Terms` grows.
template <int Terms>
__global__ void polynomial(double2* out, const double2* in) {
  const double2 x = in[thread_index()];
  double2 y = {1, 1};
#pragma unroll
  for (int i = 0; i < Terms; ++i) y = {fma(y.x, x.x, 0.5), fma(y.y, x.y, 0.5)};
  out[thread_index()] = y;
}

/// Too few warps to hide DRAM's latency.
__global__ void copy_with_few_warps(float4* out, const float4* in) {
  for (std::size_t i = thread_index(); i < count / 16; i += std::size_t{gridDim.x} * blockDim.x) {
    out[i] = in[i];
  }
}

// Patterns of access -----------------------------------------------------------------------------

__global__ void read_strided(float* out, const float* in) {
  out[thread_index()] = in[thread_index() * 8];
}

template <std::size_t Span>
__global__ void gather(float* out, const float* in) {
  out[thread_index()] = in[scramble(thread_index()) % Span];
}

__global__ void transpose_directly(float* out, const float* in) {
  const std::size_t i = thread_index();
  out[i % side * side + i / side] = in[i];
}

__global__ void transpose_in_tiles(float* out, const float* in) {
  __shared__ float tile[32][33];
  const std::size_t x = blockIdx.x * 32, y = blockIdx.y * 32;
  for (int row = threadIdx.y; row < 32; row += 8) {
    tile[row][threadIdx.x] = in[(y + row) * side + x + threadIdx.x];
  }
  __syncthreads();
  for (int row = threadIdx.y; row < 32; row += 8) {
    out[(x + row) * side + y + threadIdx.x] = tile[threadIdx.x][row];
  }
}

__global__ void five_point_stencil(double* out, const double* in) {
  const std::size_t i = thread_index() + side;
  out[i] = in[i - side] + in[i - 1] - 4 * in[i] + in[i + 1] + in[i + side];
}

__global__ void histogram(float* bins, const float* in) {
  atomicAdd(bins + static_cast<int>(in[thread_index()] * 65535), 1.0f);
}

/// Each load's address depends on the one before.
__global__ void chase(float* out, const float* in) {
  unsigned position = threadIdx.x;
  for (int i = 0; i < 500; ++i) position = scramble(__float_as_uint(in[position % count]) + i);
  out[threadIdx.x] = static_cast<float>(position);
}

// Arithmetic -------------------------------------------------------------------------------------

__global__ void multiply_in_tiles(float* c, const float* a, const float* b, int n) {
  __shared__ float left[16][16], top[16][16];
  const int row = blockIdx.y * 16 + threadIdx.y, column = blockIdx.x * 16 + threadIdx.x;
  float sum = 0;
  for (int start = 0; start < n; start += 16) {
    left[threadIdx.y][threadIdx.x] = a[row * n + start + threadIdx.x];
    top[threadIdx.y][threadIdx.x] = b[(start + threadIdx.y) * n + column];
    __syncthreads();
    for (int k = 0; k < 16; ++k) sum += left[threadIdx.y][k] * top[k][threadIdx.x];
    __syncthreads();
  }
  c[row * n + column] = sum;
}

__global__ void transcendentals(float* out, const float* in) {
  float x = in[thread_index()];
  for (int i = 0; i < 16; ++i) x = __sinf(x) + __expf(-x);
  out[thread_index()] = x;
}

__global__ void one_block(float* out) { out[threadIdx.x] += 1; }

template <class Word>
Word* as(const DeviceArray<float>& array) {
  return reinterpret_cast<Word*>(array.data());
}

int main() {
  const DeviceArray<float> x(count), y(count), z(count);
  float *out = z.data(), *in = x.data();
  constexpr unsigned grid = count / block;
  fill_random<<<grid, block>>>(y.data());
  CHECK(cudaProfilerStart());
  fill_random<<<grid, block>>>(in);
  copy_words<<<grid, block>>>(out, in);
  copy_words<<<grid / 4, block>>>(as<float4>(z), as<float4>(x));
  copy_words<<<grid / 64, block>>>(as<double>(z), as<double>(x));
  triad<<<grid / 4, block>>>(as<double2>(z), as<double2>(x), as<double2>(y));
  sum_all<<<2048, block>>>(out, as<float4>(x));
  polynomial<32><<<grid / 4, block>>>(as<double2>(z), as<double2>(x));
  polynomial<72><<<grid / 4, block>>>(as<double2>(z), as<double2>(x));
  polynomial<256><<<grid / 4, block>>>(as<double2>(z), as<double2>(x));
  copy_with_few_warps<<<128, 128>>>(as<float4>(z), as<float4>(x));
  read_strided<<<grid / 8, block>>>(out, in);
  gather<count><<<grid / 4, block>>>(out, in);
  gather<count / 64><<<grid / 4, block>>>(out, in);
  transpose_directly<<<grid, block>>>(out, in);
  transpose_in_tiles<<<dim3(side / 32, side / 32), dim3(32, 8)>>>(out, in);
  five_point_stencil<<<grid / 2 - 2 * side / block, block>>>(as<double>(z), as<double>(x));
  histogram<<<grid / 4, block>>>(out, in);
  chase<<<1, 32>>>(out, in);
  multiply_in_tiles<<<dim3(64, 64), dim3(16, 16)>>>(out, in, y.data(), 1024);
  transcendentals<<<grid / 4, block>>>(out, in);
  one_block<<<1, block>>>(out);
  CHECK_LAUNCH();
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaProfilerStop());
}
