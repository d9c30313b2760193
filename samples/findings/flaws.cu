// For each finding, flawed kernels and their repaired twins. Each argument is a finding's id, or
// `slow_line` for a kernel with one planted slow line, or `spin` for one that only waits.
#include "arithmetic.cuh"
#include "loads.cuh"
#include "memory.cuh"
#include "parallelism.cuh"

/// The marked line follows a chain of scattered loads, and uses each of them itself.
__global__ void slow_line(const float* in, float* out) {
  const float x = in[item_index()];
  float y = iterate(x, 16);
  unsigned i = item_index();
  for (int hop = 0; hop < 32; ++hop) {
    i = (i * 1664525U + __float_as_uint(in[i]) + 1) % item_count;  // The slow line.
  }
  y += sqrtf(x);
  out[item_index()] = y + static_cast<float>(i);
}

static void run_slow_line() {
  const sample::DeviceArray<float> input(item_count), output(item_count);
  fill_input<<<item_count / block_size, block_size>>>(input.data(), 1);
  slow_line<<<(1U << 21) / block_size, block_size>>>(input.data(), output.data());
  CHECK_LAUNCH();
  CHECK(cudaDeviceSynchronize());
}

/// No grid makes this faster.
__global__ void spin(long long cycles) {
  for (const long long start = clock64(); clock64() - start < cycles;) {
  }
}

static void run_spin() {
  spin<<<1, 1>>>(2'000'000);
  CHECK_LAUNCH();
  CHECK(cudaDeviceSynchronize());
}

int main(int argc, char** argv) {
  return sample::run_scenarios(argc, argv,
                               {{"small_grid", small_grid::run},
                                {"tail_effect", tail_effect::run},
                                {"low_occupancy", low_occupancy::run},
                                {"uncoalesced_access", uncoalesced_access::run},
                                {"bank_conflicts", bank_conflicts::run},
                                {"divergence", divergence::run},
                                {"register_spills", register_spills::run},
                                {"accidental_fp64", accidental_fp64::run},
                                {"atomic_contention", atomic_contention::run},
                                {"repeated_loads", repeated_loads::run},
                                {"narrow_accesses", narrow_accesses::run},
                                {"divergent_gather", divergent_gather::run},
                                {"expensive_arithmetic", expensive_arithmetic::run},
                                {"small_blocks", small_blocks::run},
                                {"barrier_waits", barrier_waits::run},
                                {"spin", run_spin},
                                {"slow_line", run_slow_line}});
}
