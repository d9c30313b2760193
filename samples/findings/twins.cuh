// Runs a flawed kernel and its repaired twin on the same input, and checks that they agree.
#pragma once

#include <type_traits>

#include "sample.cuh"

/// Each pair is one kernel template, FINDING::NAME<Flawed> and FINDING::NAME<Repaired>.
struct Flawed {};
struct Repaired {};
template <class Version>
inline constexpr bool flawed = std::is_same_v<Version, Flawed>;

/// 128 MiB of floats, well above any L2 but Blackwell's.
inline constexpr unsigned item_count = 1U << 25;
inline constexpr unsigned block_size = 256;

__device__ inline unsigned item_index() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ inline unsigned grid_threads() { return gridDim.x * blockDim.x; }

inline unsigned sm_count() { return sample::device_attribute(cudaDevAttrMultiProcessorCount); }

/// How many blocks of `kernel` the GPU holds at once.
template <class Kernel>
unsigned full_wave(Kernel kernel, unsigned threads) {
  int blocks = 0;
  CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, threads, 0));
  return blocks * sm_count();
}

/// Sixteenths from 0 to 15/16 in no order, so that sums are exact in any order.
__device__ inline float input_value(unsigned i) {
  const unsigned mixed = i * 2654435761U;
  return static_cast<float>((mixed ^ (mixed >> 15)) * 2246822519U >> 28) / 16;
}

static __global__ void fill_input(float* values, unsigned stride) {
  values[item_index()] = input_value(item_index() * stride);
}

static __global__ void count_differences(const float* a, const float* b, unsigned* differences) {
  const unsigned i = item_index();
  if (!(fabsf(a[i] - b[i]) <= 1e-4F * (1 + fabsf(a[i])))) atomicAdd(differences, 1);
}

/// Calls `launch(version, input, output)` for both versions.
template <class Launch>
void run_twins(const std::string& name, Launch launch) {
  const sample::DeviceArray<float> input(item_count), before(item_count), after(item_count);
  const sample::DeviceArray<unsigned> differences(1);
  fill_input<<<item_count / block_size, block_size>>>(input.data(), 1);
  launch(Flawed(), input.data(), before.data());
  launch(Repaired(), input.data(), after.data());
  count_differences<<<item_count / block_size, block_size>>>(before.data(), after.data(),
                                                             differences.data());
  CHECK_LAUNCH();
  sample::expect(differences.to_host()[0] == 0, name + ": the twins' results differ");
}

/// `steps` dependent multiply-adds.
__device__ inline float iterate(float x, int steps, float factor = 0.5F) {
  float y = x;
#pragma unroll 32
  for (int step = 0; step < steps; ++step) y = fmaf(y, factor, x);
  return y;
}
