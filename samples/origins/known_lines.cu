// Launches whose origins are known. Each place has a grid of its own, and prints "line_GRID LINE".
#include <cuda_profiler_api.h>
#include <nvtx3/nvToolsExt.h>

#include <chrono>

#include "sample.cuh"

#define GRID(blocks) (sample::print("line_" #blocks, std::to_string(__LINE__)), blocks)

__global__ void plain() {}

__global__ void spin(long long cycles) {
  for (const long long start = clock64(); clock64() - start < cycles;) {
  }
}

template <class T>
__global__ void templated(T) {}

template <class Body>
__global__ void for_each(Body body) {
  body(threadIdx.x);
}

namespace solver {
__global__ void scoped() {}
}  // namespace solver

namespace {

__global__ void hidden() {}

void kinds() {
  plain<<<GRID(1), 32>>>();
  templated<<<GRID(2), 32>>>(1.5F);
  solver::scoped<<<GRID(3), 32>>>();
  hidden<<<GRID(4), 32>>>();
  CHECK(cudaLaunchKernel(plain, GRID(5), 32, nullptr));
  for_each<<<GRID(6), 32>>>([] __device__(unsigned) {});
  CHECK(cudaDeviceSynchronize());
}

void graph() {
  cudaStream_t stream = nullptr;
  cudaGraph_t captured = nullptr;
  cudaGraphExec_t exec = nullptr;
  CHECK(cudaStreamCreate(&stream));
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  plain<<<GRID(7), 32, 0, stream>>>();
  nvtxRangePushA("attention");
  plain<<<GRID(8), 32, 0, stream>>>();
  nvtxRangePop();
  CHECK(cudaStreamEndCapture(stream, &captured));
  CHECK(cudaGraphInstantiate(&exec, captured));
  CHECK(cudaGraphDestroy(captured));
  nvtxRangePushA("decode");
  for (int token = 0; token < 3; ++token) CHECK(cudaGraphLaunch(exec, stream));
  nvtxRangePop();
  CHECK(cudaStreamSynchronize(stream));
}

/// The host queues all of it at once, and so leaves the region long before the GPU enters it.
void region() {
  constexpr long long cycles = 4'000'000;
  spin<<<9, 32>>>(1);
  for (int step = 0; step < 30; ++step) {
    if (step == 10) CHECK(cudaProfilerStart());
    nvtxRangePushA(("step " + std::to_string(step)).c_str());
    spin<<<9, 32>>>(cycles);
    nvtxRangePop();
    if (step == 19) CHECK(cudaProfilerStop());
  }
  CHECK(cudaDeviceSynchronize());
}

/// Each step has a short and a long launch of one kernel, with different grids.
template <int count>
void steps() {
  for (int step = 0; step < count; ++step) {
    spin<<<1, 32>>>(200'000);
    spin<<<2, 32>>>(8'000'000);
    plain<<<10, 32>>>();
    CHECK(cudaDeviceSynchronize());
  }
  sample::print("steps", std::to_string(count));
}

/// The host's time for a launch, in batches that never fill the GPU's queue.
void launch_loop() {
  constexpr int batches = 401, batch = 100;
  std::vector<double> times_ns;
  for (int i = 0; i < batches; ++i) {
    const auto start = std::chrono::steady_clock::now();
    for (int launch = 0; launch < batch; ++launch) plain<<<1, 32>>>();
    times_ns.push_back(static_cast<double>((std::chrono::steady_clock::now() - start).count()));
    CHECK(cudaDeviceSynchronize());
  }
  std::ranges::sort(times_ns);
  sample::print("launch_us", std::to_string(times_ns[batches / 2] / batch / 1000));
}

}  // namespace

int main(int argc, char** argv) {
  return sample::run_scenarios(argc, argv,
                               {{"kinds", kinds},
                                {"graph", graph},
                                {"region", region},
                                {"steps", steps<100>},
                                {"endless_steps", steps<10'000'000>},
                                {"launch_loop", launch_loop}});
}
