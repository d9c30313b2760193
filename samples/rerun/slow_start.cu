// Stands for a solver that starts slowly, and then runs a kernel over gigabytes of random floats.
//
//   slow_start GIGABYTES [START_SECONDS]
#include <unistd.h>

#include "sample.cuh"

/// Every bit of the mantissa is random, so that the data do not compress.
__global__ void randomise(float* values, std::size_t seed) {
  std::uint64_t bits = sample::thread_index() + seed;
  bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9ULL;
  bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EBULL;
  values[sample::thread_index()] = static_cast<float>(static_cast<std::int64_t>(bits)) * 1e-19F;
}

__global__ void relax(const float* source, float* state) {
  const std::size_t i = sample::thread_index();
  state[i] = 0.75F * state[i] + 0.25F * source[i];
}

int main(int argc, char** argv) {
  if (argc < 2 || argc > 3) {
    std::fprintf(stderr, "usage: %s GIGABYTES [START_SECONDS]\n", argv[0]);
    return 2;
  }
  const auto blocks = static_cast<unsigned>(sample::positive_argument(argv[1]) * 488'282);
  if (argc > 2) sleep(sample::positive_argument(argv[2]));
  const sample::DeviceArray<float> source(std::size_t{blocks} * 256), state(source.size());
  randomise<<<blocks, 256>>>(source.data(), 1);
  randomise<<<blocks, 256>>>(state.data(), source.size() + 1);
  for (int step = 0; step < 5; ++step) relax<<<blocks, 256>>>(source.data(), state.data());
  CHECK(cudaDeviceSynchronize());
  return sample::exit_status;
}
