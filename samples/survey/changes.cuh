// What changes.cu and more_changes.cu share: kernels of a known length, and a timer for steps.
#pragma once

#include <array>
#include <chrono>

#include "sample.cuh"

using namespace sample;
using Clock = std::chrono::steady_clock;

bool mended = false;

// A round is four cycles, so this many take about a microsecond.
constexpr int rounds_per_us = 480;

__device__ void compute(float* data, int us) {
  float value = data[thread_index()];
  for (int i = 0; i < us * rounds_per_us; ++i) value = value * 0.999f + 0.5f;
  data[thread_index()] = value;
}

__global__ void changed(float* data, int us) { compute(data, us); }
__global__ void other(float* data, int us) { compute(data, us); }

__global__ void producer(float* data, int us) {
#if __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();
#endif
  compute(data, us);
}

__global__ void consumer(float* data) {
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
#endif
  data[thread_index()] += 1;
}

float* scratch() {
  static const DeviceArray<float> data(16 * mebibyte);
  return data.data();
}

/// These leave most SMs free, so that two can run at once.
void run_other(int us, cudaStream_t stream = nullptr) {
  other<<<16, 128, 0, stream>>>(scratch() + 4096, us);
}
/// The change is that this kernel does half as much.
void run_changed(int us, cudaStream_t stream = nullptr) {
  changed<<<16, 128, 0, stream>>>(scratch(), mended ? us / 2 : us);
}

void host_work(int us) {
  for (const auto end = Clock::now() + std::chrono::microseconds(us); Clock::now() < end;) {
  }
}

void wait() { CHECK(cudaDeviceSynchronize()); }

class Event {
 public:
  Event() { CHECK(cudaEventCreateWithFlags(&event_, cudaEventDisableTiming)); }
  void record(cudaStream_t stream) const { CHECK(cudaEventRecord(event_, stream)); }
  void wait() const { CHECK(cudaEventSynchronize(event_)); }
  void hold(cudaStream_t stream) const { CHECK(cudaStreamWaitEvent(stream, event_)); }

 private:
  cudaEvent_t event_ = nullptr;
};

template <class Work>
void time_steps(int steps, const Work& work) {
  for (int i = 0; i < 3; ++i) work();
  wait();

  const auto start = Clock::now();
  for (int i = 0; i < steps; ++i) work();
  wait();
  const std::chrono::duration<double, std::nano> taken = Clock::now() - start;
  print("step_ns", std::to_string(taken.count() / steps));
}

char* pinned(std::size_t bytes) {
  char* memory = nullptr;
  CHECK(cudaMallocHost(&memory, bytes));
  return memory;
}

int run_version(int argc, char** argv, const std::vector<Scenario>& scenarios) {
  const std::string version = argc > 1 ? argv[1] : "";
  mended = version == "after";
  if (!mended && version != "before") {
    std::fprintf(stderr, "usage: %s before|after SCENARIO...\n", argv[0]);
    return 2;
  }
  return run_scenarios(argc - 1, argv + 1, scenarios);
}
