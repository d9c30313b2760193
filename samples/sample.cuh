// What the samples share: checked calls, device arrays, checksums and scenarios chosen by name.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

/// Ends the program, naming the call, unless a CUDA runtime call succeeds.
#define CHECK(...) ::sample::check((__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)
#define CHECK_LAUNCH() CHECK(cudaGetLastError())

namespace sample {

inline constexpr std::size_t mebibyte = std::size_t{1} << 20;
inline constexpr std::size_t gibibyte = std::size_t{1} << 30;

inline void check(cudaError_t result, const char* call, const char* file, int line) {
  if (result == cudaSuccess) return;
  std::fprintf(stderr, "%s:%d: %s failed: %s\n", file, line, call, cudaGetErrorString(result));
  std::exit(1);
}

inline std::atomic<int> exit_status{0};

/// Notes a wrong result and goes on, so that one run shows all of them.
inline void expect(bool holds, const std::string& what) {
  if (holds) return;
  std::fprintf(stderr, "WRONG: %s\n", what.c_str());
  exit_status = 1;
}

/// Prints one line, "key value". It is flushed at once, since some samples end abruptly.
inline void print(const std::string& key, const std::string& value) {
  std::printf("%s %s\n", key.c_str(), value.c_str());
  std::fflush(stdout);
}

inline long positive_argument(const char* text) {
  char* end = nullptr;
  const long value = std::strtol(text, &end, 10);
  if (*end == '\0' && value > 0 && value < (1L << 30)) return value;
  std::fprintf(stderr, "'%s' is not a whole number from 1 to 2^30\n", text);
  std::exit(2);
}

/// A hash of the bits of 4- or 8-byte values, which depends on their order.
class Checksum {
 public:
  template <class T>
  Checksum& add(const std::vector<T>& values) {
    static_assert(sizeof(T) <= sizeof(state_));
    for (const T& value : values) {
      std::uint64_t bits = 0;
      std::memcpy(&bits, &value, sizeof(T));
      state_ = (state_ ^ bits) * 0x9e3779b97f4a7c15;
      state_ ^= state_ >> 29;
    }
    return *this;
  }

  [[nodiscard]] std::string text() const {
    char digits[17];
    std::snprintf(digits, sizeof digits, "%016llx", static_cast<unsigned long long>(state_));
    return digits;
  }

 private:
  std::uint64_t state_ = 1;
};

template <class T>
std::vector<T> download(const T* source, std::size_t count) {
  std::vector<T> values(count);
  CHECK(cudaMemcpy(values.data(), source, count * sizeof(T), cudaMemcpyDefault));
  return values;
}

/// Device memory that starts as zeros.
template <class T>
class DeviceArray {
 public:
  explicit DeviceArray(std::size_t size) : size_(size) {
    CHECK(cudaMalloc(&data_, bytes()));
    CHECK(cudaMemset(data_, 0, bytes()));
    CHECK(cudaStreamSynchronize(nullptr));
  }
  DeviceArray(const DeviceArray&) = delete;
  DeviceArray& operator=(const DeviceArray&) = delete;
  ~DeviceArray() { cudaFree(data_); }

  [[nodiscard]] T* data() const { return data_; }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::size_t bytes() const { return size_ * sizeof(T); }
  [[nodiscard]] std::vector<T> to_host() const { return download(data_, size_); }

 private:
  T* data_ = nullptr;
  std::size_t size_;
};

/// A stream that does not synchronise with the default stream.
class Stream {
 public:
  Stream() { CHECK(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking)); }
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() { cudaStreamDestroy(stream_); }

  operator cudaStream_t() const { return stream_; }

 private:
  cudaStream_t stream_ = nullptr;
};

/// A graph of what `work` sends to `stream`.
template <class Work>
cudaGraphExec_t capture_graph(cudaStream_t stream, const Work& work) {
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t runnable = nullptr;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  work();
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphInstantiate(&runnable, graph));
  return runnable;
}

inline int device_attribute(cudaDeviceAttr attribute) {
  int device = 0;
  int value = 0;
  CHECK(cudaGetDevice(&device));
  CHECK(cudaDeviceGetAttribute(&value, attribute, device));
  return value;
}

inline std::size_t free_bytes() {
  std::size_t available = 0;
  std::size_t total = 0;
  CHECK(cudaMemGetInfo(&available, &total));
  return available;
}

inline unsigned blocks_for(std::size_t threads, unsigned block_size) {
  return static_cast<unsigned>((threads + block_size - 1) / block_size);
}

__device__ inline std::size_t thread_index() {
  return std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
}

__device__ inline unsigned long long now_ns() {
  unsigned long long time;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}

__device__ inline void spin_ns(unsigned long long ns) {
  for (const auto start = now_ns(); now_ns() - start < ns;) {
  }
}

struct Scenario {
  const char* name;
  void (*run)();
};

/// Runs the scenarios that the arguments name, in their order, and returns the exit status.
inline int run_scenarios(int argc, char** argv, const std::vector<Scenario>& scenarios) {
  std::vector<Scenario> chosen;
  for (int i = 1; i < argc; ++i) {
    for (const Scenario& scenario : scenarios) {
      if (std::strcmp(scenario.name, argv[i]) == 0) chosen.push_back(scenario);
    }
  }
  if (chosen.empty() || static_cast<int>(chosen.size()) != argc - 1) {
    std::fprintf(stderr, "usage: %s SCENARIO...\nscenarios:", argv[0]);
    for (const Scenario& scenario : scenarios) std::fprintf(stderr, " %s", scenario.name);
    std::fprintf(stderr, "\n");
    return 2;
  }
  for (const Scenario& scenario : chosen) scenario.run();
  return exit_status;
}

}  // namespace sample
