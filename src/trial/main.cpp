// Launches one kernel on the GPU named by the first argument, and checks its result.
#include <algorithm>
#include <array>
#include <cstdint>
#include <iostream>
#include <string>
#include <vector>

#include "cupti/api.hpp"

namespace {

// Adds one to each word, in place, so that a replay that fails to restore memory shows.
constexpr const char* kernel_ptx = R"(
.version 6.3
.target sm_75
.address_size 64
.visible .entry kanalyze_trial(.param .u64 words) {
  .reg .u32 block, width, thread, index, value;
  .reg .u64 address;
  mov.u32 block, %ctaid.x;
  mov.u32 width, %ntid.x;
  mov.u32 thread, %tid.x;
  mad.lo.u32 index, block, width, thread;
  ld.param.u64 address, [words];
  cvta.to.global.u64 address, address;
  mad.wide.u32 address, index, 4, address;
  ld.global.u32 value, [address];
  add.u32 value, value, 1;
  st.global.u32 [address], value;
  ret;
}
)";

constexpr unsigned blocks = 1024, threads = 256;

bool kernel_is_correct(int ordinal) {
  CU_CALL(cuInit, 0);
  CUdevice device = 0;
  CU_CALL(cuDeviceGet, &device, ordinal);
  CUcontext context = nullptr;
  CU_CALL(cuDevicePrimaryCtxRetain, &context, device);
  CU_CALL(cuCtxSetCurrent, context);
  CUmodule module = nullptr;
  CU_CALL(cuModuleLoadData, &module, kernel_ptx);
  CUfunction kernel = nullptr;
  CU_CALL(cuModuleGetFunction, &kernel, module, "kanalyze_trial");

  std::vector<std::uint32_t> words(std::size_t{blocks} * threads, 41);
  const std::size_t bytes = words.size() * sizeof words[0];
  CUdeviceptr buffer = 0;
  CU_CALL(cuMemAlloc, &buffer, bytes);
  CU_CALL(cuMemcpyHtoD, buffer, words.data(), bytes);
  std::array<void*, 1> arguments = {&buffer};
  CU_CALL(cuLaunchKernel, kernel, blocks, 1, 1, threads, 1, 1, 0, nullptr, arguments.data(),
          nullptr);
  CU_CALL(cuMemcpyDtoH, words.data(), buffer, bytes);
  return std::ranges::all_of(words, [](std::uint32_t word) { return word == 42; });
}

}  // namespace

int main(int argc, char** argv) try {
  if (kernel_is_correct(argc > 1 ? std::stoi(argv[1]) : 0)) return 0;
  std::cerr << "The trial kernel computed a wrong result.\n";
  return 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
