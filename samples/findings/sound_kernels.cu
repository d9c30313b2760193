// Kernels with none of the flaws: CUB's algorithms, two whose work is known exactly, and two from
// the textbook whose accesses look wasteful but are not.
#include <cuda_fp16.h>

#include <cub/device/device_histogram.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>

#include "twins.cuh"

/// 4 FP16 FLOPs a step: a multiply-add on each of two lanes.
__global__ void half_chain(__half2* totals, __half2 factor) {
  __half2 y = totals[item_index()];
#pragma unroll 128
  for (int step = 0; step < 8192; ++step) y = __hfma2(y, factor, factor);
  totals[item_index()] = y;
}

/// 8 FP32 FLOPs and 32 bytes a thread.
__global__ void scale_and_shift(const float4* in, float4* out, float factor, float term) {
  const float4 x = in[item_index()];
  out[item_index()] = {fmaf(x.x, factor, term), fmaf(x.y, factor, term), fmaf(x.z, factor, term),
                       fmaf(x.w, factor, term)};
}

/// Half of the loads are the same word for many threads.
__global__ void plain_product(const float* a, const float* b, float* c, unsigned side) {
  const unsigned column = blockIdx.x * blockDim.x + threadIdx.x;
  const unsigned row = blockIdx.y * blockDim.y + threadIdx.y;
  float sum = 0;
  for (unsigned k = 0; k < side; ++k) sum += a[row * side + k] * b[k * side + column];
  c[row * side + column] = sum;
}

/// Most of the loads start in the middle of a sector.
__global__ void plain_stencil(const float* in, float* out) {
  float sum = 0;
  for (unsigned offset = 0; offset < 25; ++offset) sum += in[item_index() + offset];
  out[item_index()] = sum;
}

namespace {

constexpr unsigned count = 4 * item_count;

/// Calls `algorithm(scratch, scratch_bytes, input, output)` twice, as CUB requires.
template <class Algorithm>
void run_on_floats(Algorithm algorithm) {
  const sample::DeviceArray<float> input(count), output(count);
  fill_input<<<count / block_size, block_size>>>(input.data(), 1);
  std::size_t bytes = 0;
  CHECK(algorithm(nullptr, bytes, input.data(), output.data()));
  const sample::DeviceArray<char> scratch(bytes);
  CHECK(algorithm(scratch.data(), bytes, input.data(), output.data()));
  CHECK(cudaDeviceSynchronize());
}

void run_cub() {
  run_on_floats([](void* scratch, std::size_t& bytes, const float* in, float* out) {
    return cub::DeviceReduce::Sum(scratch, bytes, in, out, count);
  });
  run_on_floats([](void* scratch, std::size_t& bytes, const float* in, float* out) {
    return cub::DeviceScan::ExclusiveSum(scratch, bytes, in, out, count);
  });
  run_on_floats([](void* scratch, std::size_t& bytes, const float* in, float* out) {
    return cub::DeviceHistogram::HistogramEven(scratch, bytes, in, reinterpret_cast<int*>(out), 17,
                                               0.0F, 1.0F, static_cast<int>(count));
  });
}

void run_known() {
  const sample::DeviceArray<__half2> totals(1U << 21);
  half_chain<<<totals.size() / block_size, block_size>>>(totals.data(), __float2half2_rn(0.5F));
  const sample::DeviceArray<float4> input(item_count), output(item_count);
  scale_and_shift<<<item_count / block_size, block_size>>>(input.data(), output.data(), 2, 1);
  CHECK_LAUNCH();
  CHECK(cudaDeviceSynchronize());
}

void run_plain() {
  constexpr unsigned side = 1024;
  const sample::DeviceArray<float> input(item_count), output(item_count);
  plain_product<<<dim3(side / 16, side / 16), dim3(16, 16)>>>(input.data(), input.data(),
                                                              output.data(), side);
  plain_stencil<<<item_count / block_size / 2, block_size>>>(input.data(), output.data());
  CHECK_LAUNCH();
  CHECK(cudaDeviceSynchronize());
}

}  // namespace

int main(int argc, char** argv) {
  return sample::run_scenarios(argc, argv,
                               {{"cub", run_cub}, {"known", run_known}, {"plain", run_plain}});
}
