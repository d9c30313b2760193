// marked_program SCENARIO: a driver-API program that prints "GRID LINE" for each place that
// launches. Every place has a grid of its own.
#include <alloca.h>
#include <cuda.h>
#include <cudaProfiler.h>
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>
#include <string>
#include <thread>

#include "stand_in/kernels.hpp"

namespace {

CUcontext context = nullptr;
CUmodule module = nullptr;
CUfunction kernel = nullptr;
CUstream stream = nullptr;
stand_in::Arguments arguments{};
std::array<void*, 1> parameters{&arguments};

void announce(CUresult result, unsigned grid, int line) {
  static std::set<unsigned> announced;
  if (result != CUDA_SUCCESS) std::exit(1);
  if (announced.insert(grid).second) std::printf("%u %d\n", grid, line);
}

// It takes a microsecond and `ns` more.
#define LAUNCH(grid, ns)                                                                          \
  announce((arguments.recipe.words = (ns),                                                        \
            cuLaunchKernel(kernel, grid, 1, 1, 32, 1, 1, 0, stream, parameters.data(), nullptr)), \
           grid, __LINE__)

struct Range {
  explicit Range(const std::string& name) { nvtxRangePushA(name.c_str()); }
  Range(const Range&) = delete;
  Range& operator=(const Range&) = delete;
  ~Range() { nvtxRangePop(); }
};

[[gnu::always_inline]] inline void inlined() { LAUNCH(2, 0); }

[[gnu::noinline]] void with_varying_frame(int round) {
  static_cast<volatile char*>(alloca(16 + (round % 5 * 48)))[0] = 0;
  if (round % 2 == 0) {
    LAUNCH(3, 0);
  } else {
    LAUNCH(4, 0);
  }
}

void lines() {
  for (int round = 0; round < 20; ++round) {
    LAUNCH(1, 0);
    inlined();
    with_varying_frame(round);
  }
  std::thread([] {
    cuCtxSetCurrent(context);
    LAUNCH(5, 0);
  }).join();
}

void ranges() {
  {
    const Range range("setup");
    LAUNCH(1, 0);
    cuStreamSynchronize(stream);
    usleep(300'000);
  }
  for (int step = 0; step < 200; ++step) {
    if (step == 150) cuProfilerStart();
    const Range range("step " + std::to_string(step));
    for (const char* name : {"layer 0", "layer 1", "layer 2"}) {
      const Range layer(name);
      LAUNCH(2, 0);
    }
    LAUNCH(3, 0);
    cuStreamSynchronize(stream);
    if (step == 159) cuProfilerStop();
  }
}

void graph() {
  CUgraph captured = nullptr;
  CUgraphExec exec = nullptr;
  {
    const Range range("warm-up");
    cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    LAUNCH(1, 0);
    {
      const Range inner("attention");
      LAUNCH(2, 0);
    }
    cuStreamEndCapture(stream, &captured);
    cuGraphInstantiate(&exec, captured, 0);
  }
  const Range range("decode");
  for (int token = 0; token < 3; ++token) cuGraphLaunch(exec, stream);
}

/// Each step has a short and a long launch from the same place. Another loop may follow.
void steps(int count, int launches_after) {
  LAUNCH(1, 0);
  for (int step = 0; step < count; ++step) {
    for (const unsigned ns : {100'000U, 900'000U}) LAUNCH(2, ns);
    LAUNCH(3, 0);
    cuStreamSynchronize(stream);
    usleep(4000);
  }
  cuModuleGetFunction(&kernel, module, "plain");
  std::array<void*, 3> separate{&arguments.from, &arguments.to, &arguments.recipe};
  arguments.recipe.words = 9'000'000;
  for (int i = 0; i < launches_after; ++i) {
    cuLaunchKernel(kernel, 4, 1, 1, 32, 1, 1, 0, stream, separate.data(), nullptr);
  }
}

}  // namespace

int main(int argc, char** argv) {
  const std::string scenario = argc > 1 ? argv[1] : "";
  std::ostringstream file;
  file << std::ifstream(std::filesystem::path(argv[0]).replace_filename("kernels.cubin")).rdbuf();
  cuInit(0);
  cuDevicePrimaryCtxRetain(&context, 0);
  cuCtxSetCurrent(context);
  cuModuleLoadData(&module, file.str().c_str());
  cuModuleGetFunction(&kernel, module, "in_struct");
  cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
  if (scenario == "lines") lines();
  if (scenario == "ranges") ranges();
  if (scenario == "graph") graph();
  if (scenario == "steps" && argc > 2) steps(std::stoi(argv[2]), argc > 3 ? std::stoi(argv[3]) : 0);
  cuStreamSynchronize(stream);
  std::puts("0 0");
}
