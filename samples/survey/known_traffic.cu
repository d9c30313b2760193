// Kernels whose DRAM traffic is known.
//
//   known_traffic [SECONDS]
//
// It reads for the first half of the time and writes for the second. Writes that a kernel leaves in
// L2 reach DRAM during the next, so writers follow writers. Each line gives a kernel's name, the
// bytes that a launch reads and the bytes that it writes.
#include <chrono>

#include "sample.cuh"

using namespace sample;

constexpr unsigned block_size = 256, blocks_per_sm = 8;

__device__ unsigned sum_of(const uint4* data, std::size_t count) {
  unsigned sum = 0;
  for (std::size_t i = thread_index(); i < count; i += gridDim.x * block_size) {
    const uint4 words = data[i];
    sum += words.x + words.y + words.z + words.w;
  }
  return sum;
}

__device__ double chain(int length) {
  double a = threadIdx.x, b = a + 1;
  for (int i = 0; i < length; ++i) {
    a = fma(a, 0.5, 1.0);
    b = fma(b, 0.5, 1.0);
  }
  return a + b;
}

// The data is zeros, so no result is ever stored. The compiler cannot know that.

extern "C" __global__ void read_words(const uint4* data, std::size_t count, int* result) {
  if (sum_of(data, count) != 0) *result = 1;
}

extern "C" __global__ void fp64_chain(int length, int* result) {
  if (chain(length) < 0) *result = 1;
}

/// It reads, then computes, and then one block goes on alone.
extern "C" __global__ void three_phases(const uint4* data, std::size_t count, int* result) {
  if (sum_of(data, count) != 0 || chain(6000) < 0) *result = 1;
  if (blockIdx.x == 0) spin_ns(600'000);
}

extern "C" __global__ void copy_words(const uint4* from, uint4* to, std::size_t count) {
  for (std::size_t i = thread_index(); i < count; i += gridDim.x * block_size) to[i] = from[i];
}

extern "C" __global__ void clear_words(uint4* to, std::size_t count) {
  for (std::size_t i = thread_index(); i < count; i += gridDim.x * block_size) to[i] = {};
}

template <class Step>
void repeat_for(double seconds, const Step& step) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  while (std::chrono::steady_clock::now() < end) {
    for (int i = 0; i < 20; ++i) step();
    CHECK(cudaDeviceSynchronize());
  }
}

int main(int argc, char** argv) {
  const double seconds = argc > 1 ? positive_argument(argv[1]) : 2;
  constexpr std::size_t words = mebibyte / sizeof(uint4);
  const DeviceArray<uint4> small(192 * words), large(768 * words), largest(1536 * words);
  const DeviceArray<int> result(1);
  const unsigned grid = blocks_per_sm * device_attribute(cudaDevAttrMultiProcessorCount);
  repeat_for(seconds / 2, [&] {
    read_words<<<grid, block_size>>>(small.data(), small.size(), result.data());
    fp64_chain<<<grid, block_size>>>(1500, result.data());
    read_words<<<grid, block_size>>>(large.data(), large.size(), result.data());
    three_phases<<<grid, block_size>>>(largest.data(), largest.size(), result.data());
  });
  repeat_for(seconds / 2, [&] {
    copy_words<<<grid, block_size>>>(small.data(), largest.data(), small.size());
    clear_words<<<grid, block_size>>>(large.data(), large.size());
  });
  std::printf("read_words %zu 0\nread_words %zu 0\nthree_phases %zu 0\n", small.bytes(),
              large.bytes(), largest.bytes());
  std::printf("copy_words %zu %zu\nclear_words 0 %zu\n", small.bytes(), small.bytes(),
              large.bytes());
  expect(result.to_host().front() == 0, "the data to be zeros");
  return exit_status;
}
