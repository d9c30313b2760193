// A program with three kernels, and regressions to plant in it.
//
//   regression [slower | doubled]
//
// `slower` gives the memory-bound and the compute-bound kernel 10 % more work. `doubled` gives the
// memory-bound one twice the data. Names and launch shapes stay the same.
#include "sample.cuh"

namespace {

constexpr unsigned blocks = 4096;
constexpr unsigned block_size = 256;
constexpr std::size_t threads = std::size_t{blocks} * block_size;
constexpr int launches = 5;

}  // namespace

__global__ void stream_add(float* data, std::size_t size) {
  for (std::size_t i = sample::thread_index(); i < size; i += threads) data[i] += 1;
}

__global__ void fma_chain(double* sums, int steps, double one) {
  double sum = sums[sample::thread_index()];
  for (int i = 0; i < steps; ++i) sum = fma(sum, one, one);
  sums[sample::thread_index()] = sum;
}

/// Never changes. It is also short, which is where a gate most easily raises a false alarm.
__global__ void bystander(float* data) { data[sample::thread_index()] += 1; }

namespace {

template <class T>
void expect_ends(const sample::DeviceArray<T>& array, std::size_t size, T expected,
                 const char* what) {
  const T first = sample::download(array.data(), 1).front();
  const T last = sample::download(array.data() + size - 1, 1).front();
  sample::expect(first == expected && last == expected, what);
}

void run(std::size_t items_per_thread, int steps) {
  const std::size_t size = threads * items_per_thread;
  const sample::DeviceArray<float> data(size);
  const sample::DeviceArray<double> sums(threads);
  const sample::DeviceArray<float> counts(threads);
  for (int i = 0; i < launches; ++i) {
    stream_add<<<blocks, block_size>>>(data.data(), size);
    fma_chain<<<blocks, block_size>>>(sums.data(), steps, 1);
    bystander<<<blocks, block_size>>>(counts.data());
    CHECK_LAUNCH();
  }
  expect_ends<float>(data, size, launches, "stream_add");
  expect_ends<double>(sums, threads, launches * steps, "fma_chain");
  expect_ends<float>(counts, threads, launches, "bystander");
}

}  // namespace

int main(int argc, char** argv) {
  if (argc == 1) {
    run(100, 4000);
    return sample::exit_status;
  }
  return sample::run_scenarios(
      argc, argv, {{"slower", [] { run(110, 4400); }}, {"doubled", [] { run(200, 4000); }}});
}
