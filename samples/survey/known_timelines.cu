// Runs whose launches, bytes, overlap and memory are known, for `kanalyze survey`.
#include <cuda.h>
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <fstream>
#include <thread>

#include "sample.cuh"

using namespace sample;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

const Clock::time_point program_start = Clock::now();

__global__ void short_spin() { spin_ns(100'000); }
__global__ void long_spin(long long ns) { spin_ns(ns); }
__global__ void nothing() {}

void* pinned(std::size_t bytes) {
  void* memory = nullptr;
  CHECK(cudaMallocHost(&memory, bytes));
  return memory;
}

void* on_device(std::size_t bytes) {
  void* memory = nullptr;
  CHECK(cudaMalloc(&memory, bytes));
  return memory;
}

/// 100 launches of 100 us and 10 of 5 ms, and copies of each kind, one after another.
void counts() {
  auto* device = static_cast<char*>(on_device(64 * mebibyte));
  void* host = pinned(32 * mebibyte);
  std::vector<char> pageable(8 * mebibyte);
  CHECK(cudaMemset(device, 1, 64 * mebibyte));
  for (int i = 0; i < 4; ++i) CHECK(cudaMemcpy(device, host, 32 * mebibyte, cudaMemcpyDefault));
  for (int i = 0; i < 100; ++i) short_spin<<<1, 1>>>();
  for (int i = 0; i < 10; ++i) long_spin<<<1, 1>>>(5'000'000);
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaMemcpy(device, device + 32 * mebibyte, 16 * mebibyte, cudaMemcpyDefault));
  for (int i = 0; i < 3; ++i) {
    CHECK(cudaMemcpy(pageable.data(), device, pageable.size(), cudaMemcpyDefault));
  }
  expect(pageable.back() == 1, "the last byte copied");
  CHECK(cudaFree(device));
}

/// A kernel of 60 ms, which a copy and a kernel of 20 ms on other streams run entirely within.
void overlap() {
  void* device = on_device(64 * mebibyte);
  void* host = pinned(64 * mebibyte);
  const Stream first, second, third;
  long_spin<<<1, 1, 0, first>>>(60'000'000);
  std::this_thread::sleep_for(10ms);
  long_spin<<<1, 1, 0, second>>>(20'000'000);
  CHECK(cudaMemcpyAsync(device, host, 64 * mebibyte, cudaMemcpyDefault, third));
  CHECK(cudaDeviceSynchronize());
}

#define DRIVER(name, ...)                                                                      \
  expect(reinterpret_cast<decltype(&name)>(dlsym(driver, #name))(__VA_ARGS__) == CUDA_SUCCESS, \
         #name)

/// Holds at most 112 MiB at once: 64 plain, 32 from a pool and 16 mapped. Each kind is also
/// allocated and given back before that, as is 100 MiB by a reset.
void memory() {
  on_device(100 * mebibyte);
  CHECK(cudaDeviceReset());
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  for (int round = 0; round < 2; ++round) {
    void* plain = on_device(64 * mebibyte);
    void* pooled = nullptr;
    CHECK(cudaMallocAsync(&pooled, 32 * mebibyte, nullptr));
    CUmemAllocationProp properties{};
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    CUdeviceptr range = 0;
    CUmemGenericAllocationHandle block = 0;
    DRIVER(cuMemAddressReserve, &range, 16 * mebibyte, 0, 0, 0);
    DRIVER(cuMemCreate, &block, 16 * mebibyte, &properties, 0);
    DRIVER(cuMemMap, range, 16 * mebibyte, 0, block, 0);
    DRIVER(cuMemUnmap, range, 16 * mebibyte);
    DRIVER(cuMemRelease, block);
    CHECK(cudaFreeAsync(pooled, nullptr));
    CHECK(cudaFree(plain));
  }
}

/// 5 launches of a graph of 3 kernels.
void graph() {
  const Stream stream;
  const cudaGraphExec_t runnable = capture_graph(stream, [&] {
    for (int i = 0; i < 3; ++i) short_spin<<<1, 1, 0, stream>>>();
  });
  for (int i = 0; i < 5; ++i) CHECK(cudaGraphLaunch(runnable, stream));
  CHECK(cudaStreamSynchronize(stream));
}

// Ways to end ----------------------------------------------------------------------------------

void fork_and_exit() {
  const pid_t child = fork();
  if (child == 0) std::exit(0);
  int status = -1;
  waitpid(child, &status, 0);
  expect(status == 0, "the forked child's status");
}

void leave_running() { long_spin<<<1, 1>>>(500'000'000); }

void crash() {
  std::this_thread::sleep_for(500ms);
  raise(SIGKILL);
}

// One scenario for each verdict ------------------------------------------------------------------

/// Repeats `step` for long enough to outweigh this machine's start-up and exit.
template <class Step>
void outlast_startup(const Step& step) {
  CHECK(cudaFree(nullptr));
  const Clock::time_point end = Clock::now() + 2 * (Clock::now() - program_start) + 600ms;
  while (Clock::now() < end) step();
  CHECK(cudaDeviceSynchronize());
}

void kernel_bound() {
  outlast_startup([] {
    long_spin<<<1, 1>>>(20'000'000);
    CHECK(cudaDeviceSynchronize());
  });
}

void transfer_bound() {
  const DeviceArray<char> device(32 * mebibyte);
  const std::vector<char> host(device.size());
  outlast_startup(
      [&] { CHECK(cudaMemcpy(device.data(), host.data(), host.size(), cudaMemcpyDefault)); });
}

void launch_bound() {
  outlast_startup([] {
    nothing<<<1, 1>>>();
    CHECK(cudaDeviceSynchronize());
  });
}

void host_bound() {
  outlast_startup([] {
    short_spin<<<1, 1>>>();
    std::this_thread::sleep_for(20ms);
  });
}

// For the benchmark ------------------------------------------------------------------------------

std::string resident_kib() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmRSS:") {
  }
  status >> word;
  return word;
}

void million() {
  for (int launches = 1; launches <= 1'000'000; ++launches) {
    nothing<<<1, 1>>>();
    if (launches % 100'000 == 0) print("resident_kib", resident_kib());
  }
  CHECK(cudaDeviceSynchronize());
}

int main(int argc, char** argv) {
  return run_scenarios(argc, argv,
                       {{"counts", counts},
                        {"overlap", overlap},
                        {"memory", memory},
                        {"graph", graph},
                        {"fork", fork_and_exit},
                        {"leave_running", leave_running},
                        {"_exit", [] { _exit(exit_status); }},
                        {"exec", [] { execlp("true", "true", nullptr); }},
                        {"crash", crash},
                        {"kernel_bound", kernel_bound},
                        {"transfer_bound", transfer_bound},
                        {"launch_bound", launch_bound},
                        {"host_bound", host_bound},
                        {"million", million}});
}
