// Kernels that leave SMs or warp slots empty, and their repairs.
#pragma once

#include "twins.cuh"

namespace small_grid {

template <class Version>
__global__ void scale(const float* __restrict__ in, float* __restrict__ out) {
  for (unsigned i = item_index(); i < item_count; i += grid_threads()) out[i] = 2 * in[i];
}

template <class Version>
__global__ void relax(const float* in, float* out, unsigned count, int steps) {
  for (unsigned i = item_index(); i < count; i += grid_threads()) out[i] = iterate(in[i], steps);
}

inline void run() {
  run_twins("scale", []<class Version>(Version, const float* in, float* out) {
    const unsigned blocks = flawed<Version> ? 64 : item_count / block_size / 4;
    scale<Version><<<blocks, block_size>>>(in, out);
  });
  run_twins("relax", []<class Version>(Version, const float* in, float* out) {
    constexpr unsigned count = 1U << 21;
    relax<Version><<<flawed<Version> ? sm_count() / 4 : count / 1024, 1024>>>(in, out, count, 1024);
  });
}

}  // namespace small_grid

namespace tail_effect {

/// Each block takes an equal share of the items.
template <class Version>
__global__ void spill_over(const float* in, float* out, unsigned count, int steps) {
  for (unsigned i = item_index(); i < count; i += grid_threads()) out[i] = iterate(in[i], steps);
}

/// The last few tiles take far longer than the rest. The repair starts them first.
template <class Version>
__global__ void stragglers(const float* in, float* out, int steps) {
  const unsigned tile = flawed<Version> ? blockIdx.x : gridDim.x - 1 - blockIdx.x;
  const unsigned i = tile * blockDim.x + threadIdx.x;
  out[i] = iterate(in[i], tile + 8 >= gridDim.x ? 16 * steps : steps);
}

inline void run() {
  run_twins("spill_over", []<class Version>(Version, const float* in, float* out) {
    const unsigned wave = full_wave(spill_over<Version>, 1024);
    spill_over<Version><<<flawed<Version> ? wave + 4 : wave, 1024>>>(in, out, item_count / 4, 1024);
  });
  run_twins("stragglers", []<class Version>(Version, const float* in, float* out) {
    stragglers<Version><<<24 * sm_count(), 1024>>>(in, out, 2048);
  });
}

}  // namespace tail_effect

namespace low_occupancy {

/// The most that a block may ask for without opting in.
constexpr unsigned oversized_shared_bytes = 48 * 1024;

/// Reverses each block's items through shared memory, of which the flawed launch takes too much.
template <class Version>
__global__ void reverse(const float4* in, float4* out) {
  extern __shared__ float4 vectors[];
  vectors[threadIdx.x] = in[item_index()];
  __syncthreads();
  out[item_index()] = vectors[blockDim.x - 1 - threadIdx.x];
}

/// Every block has its own copy of a large table, so small blocks leave room for few warps.
template <class Version>
__global__ void lookup(const float* in, float* out, int steps) {
  extern __shared__ float table[];
  if (threadIdx.x < 32) table[threadIdx.x] = in[threadIdx.x];
  __syncthreads();
  out[item_index()] = iterate(in[item_index()], steps, table[threadIdx.x % 32]);
}

inline void run() {
  run_twins("reverse", []<class Version>(Version, const float* in, float* out) {
    constexpr unsigned threads = 64;
    const unsigned shared = flawed<Version> ? oversized_shared_bytes : threads * sizeof(float4);
    reverse<Version><<<item_count / 4 / threads, threads, shared>>>(
        reinterpret_cast<const float4*>(in), reinterpret_cast<float4*>(out));
  });
  run_twins("lookup", []<class Version>(Version, const float* in, float* out) {
    const unsigned threads = flawed<Version> ? 32 : 512;
    lookup<Version><<<(1U << 21) / threads, threads, oversized_shared_bytes>>>(in, out, 2048);
  });
}

}  // namespace low_occupancy

namespace small_blocks {

template <class Version>
__global__ void copy(const float4* __restrict__ in, float4* __restrict__ out) {
  out[item_index()] = in[item_index()];
}

inline void run() {
  run_twins("copy", []<class Version>(Version, const float* in, float* out) {
    const unsigned threads = flawed<Version> ? 32 : block_size;
    copy<Version><<<item_count / 4 / threads, threads>>>(reinterpret_cast<const float4*>(in),
                                                         reinterpret_cast<float4*>(out));
  });
}

}  // namespace small_blocks

namespace barrier_waits {

/// Subtracts each block's total from its items. In the flawed version, one thread adds them up.
template <class Version>
__global__ void lone_sum(const float4* __restrict__ in, float4* __restrict__ out) {
  constexpr unsigned parts = flawed<Version> ? block_size : block_size / 32;
  __shared__ float part[parts], total;
  const float4 v = in[item_index()];
  float sum = v.x + v.y + v.z + v.w;
  if constexpr (!flawed<Version>) {
    for (int lanes = 16; lanes > 0; lanes /= 2) sum += __shfl_xor_sync(~0U, sum, lanes);
  }
  part[threadIdx.x * parts / block_size] = sum;
  __syncthreads();
  if (threadIdx.x == 0) {
    float all = 0;
#pragma unroll 1
    for (unsigned k = 0; k < parts; ++k) all += part[k];
    total = all;
  }
  __syncthreads();
  out[item_index()] = {v.x - total, v.y - total, v.z - total, v.w - total};
}

inline void run() {
  run_twins("lone_sum", []<class Version>(Version, const float* in, float* out) {
    lone_sum<Version><<<item_count / 4 / block_size, block_size>>>(
        reinterpret_cast<const float4*>(in), reinterpret_cast<float4*>(out));
  });
}

}  // namespace barrier_waits
