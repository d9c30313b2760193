// Kernels that make the memory system do needless work, and their repairs.
#pragma once

#include "twins.cuh"

inline constexpr unsigned side = 4096;  ///< Of the square matrices.
inline constexpr unsigned tile_side = 32;
inline constexpr unsigned tile_rows_at_once = block_size / tile_side;
inline const dim3 tile_grid(side / tile_side, side / tile_side);
inline const dim3 tile_block(tile_side, tile_rows_at_once);

/// Transposes the block's tile through shared memory, whose rows are `pitch` floats apart.
template <unsigned pitch>
__device__ void transpose_tile(const float* __restrict__ in, float* __restrict__ out) {
  __shared__ float tile[tile_side][pitch];
  const unsigned left = blockIdx.x * tile_side;
  const unsigned top = blockIdx.y * tile_side;
  for (unsigned step = 0; step < tile_side; step += tile_rows_at_once) {
    const unsigned row = threadIdx.y + step;
    tile[row][threadIdx.x] = in[(top + row) * side + left + threadIdx.x];
  }
  __syncthreads();
  for (unsigned step = 0; step < tile_side; step += tile_rows_at_once) {
    const unsigned row = threadIdx.y + step;
    out[(left + row) * side + top + threadIdx.x] = tile[threadIdx.x][row];
  }
}

namespace uncoalesced_access {

/// The flawed version walks a row-major matrix down its columns.
template <class Version>
__global__ void swapped_indices(const float* __restrict__ in, float* __restrict__ out) {
  for (unsigned step = 0; step < tile_side; step += tile_rows_at_once) {
    const unsigned x = blockIdx.x * tile_side + threadIdx.x;
    const unsigned y = blockIdx.y * tile_side + threadIdx.y + step;
    const unsigned i = flawed<Version> ? x * side + y : y * side + x;
    out[i] = 2 * in[i];
  }
}

constexpr unsigned fields = 4;

/// Reads one field of each record: from an array of records, or from that field's own array.
template <class Version>
__global__ void one_field(const float* __restrict__ in, float* __restrict__ out) {
  for (unsigned step = 0; step < 4; ++step) {
    const unsigned i = item_index() + step * grid_threads();
    out[i] = 2 * in[flawed<Version> ? i * fields : i];
  }
}

template <class Version>
__global__ void transpose(const float* __restrict__ in, float* __restrict__ out) {
  if constexpr (flawed<Version>) {
    for (unsigned step = 0; step < tile_side; step += tile_rows_at_once) {
      const unsigned x = blockIdx.x * tile_side + threadIdx.x;
      const unsigned y = blockIdx.y * tile_side + threadIdx.y + step;
      out[x * side + y] = in[y * side + x];
    }
  } else {
    transpose_tile<tile_side + 1>(in, out);
  }
}

inline void run() {
  run_twins("swapped_indices", []<class Version>(Version, const float* in, float* out) {
    swapped_indices<Version><<<tile_grid, tile_block>>>(in, out);
  });
  constexpr unsigned records = item_count / fields;
  const sample::DeviceArray<float> field(records);
  fill_input<<<records / block_size, block_size>>>(field.data(), fields);
  run_twins("one_field", [&]<class Version>(Version, const float* in, float* out) {
    one_field<Version>
        <<<records / block_size / 4, block_size>>>(flawed<Version> ? in : field.data(), out);
  });
  run_twins("transpose", []<class Version>(Version, const float* in, float* out) {
    transpose<Version><<<tile_grid, tile_block>>>(in, out);
  });
}

}  // namespace uncoalesced_access

namespace bank_conflicts {

template <class Version>
__global__ void unpadded_tile(const float* __restrict__ in, float* __restrict__ out) {
  transpose_tile<flawed<Version> ? tile_side : tile_side + 1>(in, out);
}

/// Each thread keeps a history in shared memory: side by side, or interleaved with the others'.
template <class Version>
__global__ void private_rows(const float* in, float* out, int steps) {
  constexpr unsigned length = 8;
  __shared__ volatile float history[block_size * length];
  const auto slot = [](unsigned k) {
    return flawed<Version> ? threadIdx.x * length + k : k * block_size + threadIdx.x;
  };
  float y = in[item_index()];
  for (unsigned k = 0; k < length; ++k) history[slot(k)] = y + k;
  for (int step = 0; step < steps; ++step) {
    for (unsigned k = 0; k < length; ++k) y = fmaf(y, 0.5F, history[slot(k)]);
  }
  out[item_index()] = y;
}

inline void run() {
  run_twins("unpadded_tile", []<class Version>(Version, const float* in, float* out) {
    unpadded_tile<Version><<<tile_grid, tile_block>>>(in, out);
  });
  run_twins("private_rows", []<class Version>(Version, const float* in, float* out) {
    private_rows<Version><<<(1U << 22) / block_size, block_size>>>(in, out, 16);
  });
}

}  // namespace bank_conflicts

namespace register_spills {

/// Keeps `count` values live through a loop. `unroll` decides whether their indices are constant.
template <int count, int unroll>
__device__ float mix(float x, int steps) {
  float state[count];
#pragma unroll
  for (int k = 0; k < count; ++k) state[k] = x * (k + 1);
#pragma unroll 1
  for (int step = 0; step < steps; ++step) {
#pragma unroll unroll
    for (int k = 0; k < count; ++k)
      state[k] = fmaf(fmaf(fmaf(state[k], 0.5F, x), 0.25F, x), 0.75F, x);
  }
  float sum = 0;
#pragma unroll
  for (int k = 0; k < count; ++k) sum += state[k];
  return sum;
}

/// The flawed version's launch bounds leave it 64 registers a thread.
template <class Version>
__global__ void __launch_bounds__(flawed<Version> ? 1024 : block_size)
    tight_bounds(const float* in, float* out, int steps) {
  out[item_index()] = mix<80, 80>(in[item_index()], steps);
}

/// An array that is indexed by a variable cannot live in registers.
template <class Version>
__global__ void indexed_array(const float* in, float* out, int steps) {
  out[item_index()] = mix<64, flawed<Version> ? 8 : 64>(in[item_index()], steps);
}

inline void run() {
  constexpr unsigned blocks = (1U << 20) / block_size;
  run_twins("tight_bounds", []<class Version>(Version, const float* in, float* out) {
    tight_bounds<Version><<<blocks, block_size>>>(in, out, 32);
  });
  run_twins("indexed_array", []<class Version>(Version, const float* in, float* out) {
    indexed_array<Version><<<blocks, block_size>>>(in, out, 32);
  });
}

}  // namespace register_spills

namespace atomic_contention {

template <class T>
__device__ T warp_sum(T value) {
  for (int offset = 16; offset > 0; offset /= 2) value += __shfl_down_sync(~0U, value, offset);
  return value;
}

/// Counts the large items: with one atomic each, or with one for each warp's whole share.
template <class Version>
__global__ void one_counter(const float* __restrict__ in, float* out, unsigned count) {
  float found = 0;
  for (unsigned i = item_index(); i < count; i += grid_threads()) {
    if (in[i] < 0.9F) continue;
    if constexpr (flawed<Version>) atomicAdd(out, 1.0F);
    ++found;
  }
  if constexpr (!flawed<Version>) {
    __shared__ float total;
    if (threadIdx.x == 0) total = 0;
    __syncthreads();
    found = warp_sum(found);
    if (threadIdx.x % 32 == 0) atomicAdd(&total, found);
    __syncthreads();
    if (threadIdx.x == 0) atomicAdd(out, total);
  }
}

/// A histogram of 16 bins: straight into global memory, or through a copy for each block.
template <class Version>
__global__ void histogram(const float* __restrict__ in, float* out, unsigned count) {
  constexpr unsigned bins = 16;
  __shared__ unsigned counts[bins];
  if (threadIdx.x < bins) counts[threadIdx.x] = 0;
  __syncthreads();
  for (unsigned i = item_index(); i < count; i += grid_threads()) {
    const auto bin = static_cast<unsigned>(in[i] * bins);
    if constexpr (flawed<Version>) {
      atomicAdd(&out[bin], 1.0F);
    } else {
      atomicAdd(&counts[bin], 1);
    }
  }
  __syncthreads();
  if (!flawed<Version> && threadIdx.x < bins) atomicAdd(&out[threadIdx.x], counts[threadIdx.x]);
}

/// Each block's sum: every thread adds to one word of shared memory, or only one of each warp.
template <class Version>
__global__ void shared_total(const float4* in, float* out) {
  __shared__ float total;
  if (threadIdx.x == 0) total = 0;
  __syncthreads();
  const float4 items = in[item_index()];
  float sum = items.x + items.y + items.z + items.w;
  if constexpr (!flawed<Version>) sum = warp_sum(sum);
  if (flawed<Version> || threadIdx.x % 32 == 0) atomicAdd(&total, sum);
  __syncthreads();
  if (threadIdx.x == 0) out[blockIdx.x] = total;
}

inline void run() {
  run_twins("one_counter", []<class Version>(Version, const float* in, float* out) {
    one_counter<Version><<<full_wave(one_counter<Version>, 1024), 1024>>>(in, out, item_count / 2);
  });
  run_twins("histogram", []<class Version>(Version, const float* in, float* out) {
    histogram<Version><<<full_wave(histogram<Version>, 1024), 1024>>>(in, out, item_count / 2);
  });
  run_twins("shared_total", []<class Version>(Version, const float* in, float* out) {
    shared_total<Version>
        <<<item_count / 4 / block_size, block_size>>>(reinterpret_cast<const float4*>(in), out);
  });
}

}  // namespace atomic_contention
