// Kernels that load too often, too little at a time or from too many places, and their repairs.
#pragma once

#include "twins.cuh"

namespace repeated_loads {

constexpr unsigned source_count = 1024;

/// Every item meets every source. The repair uses each loaded source for eight items.
template <class Version>
__global__ void all_pairs(const float* __restrict__ in, float* __restrict__ out) {
  constexpr unsigned items = flawed<Version> ? 1 : 8;
  float x[items], sum[items] = {};
  for (unsigned k = 0; k < items; ++k) x[k] = in[item_index() + k * grid_threads()];
#pragma unroll 8
  for (unsigned j = 0; j < source_count; ++j) {
    const float source = in[j];
    for (unsigned k = 0; k < items; ++k) sum[k] = fmaf(sum[k], 0.5F, x[k] * source);
  }
  for (unsigned k = 0; k < items; ++k) out[item_index() + k * grid_threads()] = sum[k];
}

inline void run() {
  run_twins("all_pairs", []<class Version>(Version, const float* in, float* out) {
    constexpr unsigned threads = flawed<Version> ? 1U << 21 : 1U << 18;
    all_pairs<Version><<<threads / block_size, block_size>>>(in, out);
  });
}

}  // namespace repeated_loads

namespace narrow_accesses {

/// Clears the lowest bit of every byte, one byte or sixteen at a time.
template <class Version>
__global__ void bytes(const float* __restrict__ in, float* __restrict__ out) {
  if constexpr (flawed<Version>) {
    const auto byte = reinterpret_cast<const unsigned char*>(in)[item_index()];
    reinterpret_cast<unsigned char*>(out)[item_index()] = byte & 0xFEU;
  } else {
    constexpr unsigned mask = 0xFEFEFEFEU;
    const uint4 v = reinterpret_cast<const uint4*>(in)[item_index()];
    reinterpret_cast<uint4*>(out)[item_index()] = {v.x & mask, v.y & mask, v.z & mask, v.w & mask};
  }
}

inline void run() {
  run_twins("bytes", []<class Version>(Version, const float* in, float* out) {
    constexpr unsigned threads = flawed<Version> ? 4 * item_count : item_count / 4;
    bytes<Version><<<threads / block_size, block_size>>>(in, out);
  });
}

}  // namespace narrow_accesses

namespace divergent_gather {

/// Each kind of item reads its own table, and two kinds read far more of it than the rest. The
/// repair gives a warp items of one kind, as sorting would.
template <class Version>
__global__ void materials(const float* __restrict__ in, float* __restrict__ out) {
  constexpr unsigned kinds = 8, per_kind = block_size / kinds, table_size = 1U << 16;
  const unsigned sorted = threadIdx.x % per_kind * kinds + threadIdx.x / per_kind;
  const unsigned i = blockIdx.x * block_size + (flawed<Version> ? threadIdx.x : sorted);
  const unsigned kind = i % kinds;
  const unsigned steps = kind < 2 ? 256 : 16;
  float sum = in[i];
#pragma unroll 2
  for (unsigned step = 0; step < steps; ++step) {
    sum = fmaf(sum, 0.5F, in[kind * table_size + (step * 1237 + blockIdx.x * 64) % table_size]);
  }
  out[i] = sum;
}

inline void run() {
  run_twins("materials", []<class Version>(Version, const float* in, float* out) {
    materials<Version><<<(1U << 22) / block_size, block_size>>>(in, out);
  });
}

}  // namespace divergent_gather
