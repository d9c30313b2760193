#include "inject/probes/counters/program/kernels.hpp"

#include <algorithm>
#include <cctype>
#include <utility>

#include "device/current_context.hpp"
#include "device/operations.hpp"
#include "inject/probes/counters/program/residency.hpp"
#include "model/block_limits.hpp"

namespace kanalyze::inject {
namespace {

std::optional<std::int64_t> attribute(CUfunction function, CUfunction_attribute which) {
  int value = 0;
  if (CU_TRY(cuFuncGetAttribute, &value, which, function) != CUDA_SUCCESS) return std::nullopt;
  return value;
}

std::int64_t attribute(CUdevice device, CUdevice_attribute which) {
  int value = 0;
  CU_TRY(cuDeviceGetAttribute, &value, which, device);
  return value;
}

std::size_t resident_threads(CUdevice device) {
  return attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) *
         attribute(device, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
}

/// By the driver's occupancy calculator; 0 when that fails.
int calculated_blocks(const replay::KernelLaunch& launch) {
  const auto threads = static_cast<int>(launch.block[0] * launch.block[1] * launch.block[2]);
  int blocks = 0;
  CU_TRY(cuOccupancyMaxActiveBlocksPerMultiprocessor, &blocks,
         static_cast<CUfunction>(launch.kernel->function), threads, launch.dynamic_shared_bytes);
  return blocks;
}

/// The driver's calculator would need the carve-out set, which overrides the program's for good.
std::int64_t blocks_with_largest_carve_out(CUdevice ordinal, const journal::Selected& launch) {
  const Device device{
      .max_threads_per_sm = attribute(ordinal, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR),
      .max_blocks_per_sm = attribute(ordinal, CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR),
      .registers_per_sm = attribute(ordinal, CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR),
      .shared_bytes_per_sm =
          attribute(ordinal, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR)};
  const auto limits = block_limits(device, launch.block[0] * launch.block[1] * launch.block[2],
                                   launch.registers_per_thread.value_or(0), *launch.shared_bytes);
  return static_cast<std::int64_t>(std::ranges::min(limits, {}, &BlockLimit::blocks).blocks);
}

/// Whether a word in `text` starts so. Mangling puts "cl" after a name such as "Func".
bool has_word_starting(std::string_view text, std::string_view start) {
  for (auto at = text.find(start); at != std::string_view::npos; at = text.find(start, at + 1)) {
    if (at == 0 || std::isalpha(static_cast<unsigned char>(text[at - 1])) == 0) return true;
  }
  return false;
}

/// Users' own kernels that call NVSHMEM have any name, but their module holds its state.
bool uses_nvshmem(const device::Modules::Traits& traits) {
  return std::ranges::any_of(traits.variables, [](const auto& variable) {
    return has_word_starting(variable, "nvshmemi_device_state");
  });
}

}  // namespace

bool is_named_as_collective(std::string_view name) {
  return has_word_starting(name, "nccl") || has_word_starting(name, "nvshmem");
}

bool Kernels::changes_attribute(const void* handle, CUfunction_attribute attribute, int value) {
  // These only allow a launch, and a replay raises the first for itself.
  return attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES &&
         attribute != CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED &&
         changes(handle, attribute, value);
}

bool Kernels::changes(const void* handle, int setting, int value) {
  const auto [entry, is_new] = settings_.try_emplace({handle, setting}, value);
  return is_new || std::exchange(entry->second, value) != value;
}

const std::shared_ptr<const KernelInfo>& Kernels::find(CUcontext context, CUfunction handle) {
  auto& info = known_[{context, handle}];
  if (!info) info = describe(context, handle);
  return info;
}

std::shared_ptr<const KernelInfo> Kernels::describe(CUcontext context, CUfunction handle) {
  CUfunction function = handle;
  CUmodule module = nullptr;
  if (handle == nullptr) return nullptr;
  const device::CurrentContext current(context);
  if (CU_TRY(cuFuncGetModule, &module, function) != CUDA_SUCCESS &&
      (CU_TRY(cuKernelGetFunction, &function, reinterpret_cast<CUkernel>(handle)) != CUDA_SUCCESS ||
       CU_TRY(cuFuncGetModule, &module, function) != CUDA_SUCCESS)) {
    return nullptr;
  }
  const char* name = nullptr;
  if (CU_TRY(cuFuncGetName, &name, function) != CUDA_SUCCESS || name == nullptr) return nullptr;

  auto info = std::make_shared<KernelInfo>();
  info->tally = &selector_.tally(name);
  info->key = info->tally->key;
  info->function = function;
  info->handle = handle;
  CU_CALL(cuCtxGetDevice, &info->device);
  info->registers_per_thread = attribute(function, CU_FUNC_ATTRIBUTE_NUM_REGS);
  info->static_shared_bytes = attribute(function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
  info->local_bytes_per_thread = attribute(function, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES);
  // A context starts with a stack of 1 KiB a thread.
  if (info->local_bytes_per_thread > 1024) {
    info->scratch_bytes =
        static_cast<std::size_t>(*info->local_bytes_per_thread) * resident_threads(info->device);
  }
  for (replay::Kernel::Parameter parameter;; info->parameters.push_back(parameter)) {
    const CUresult result = CU_TRY(cuFuncGetParamInfo, function, info->parameters.size(),
                                   &parameter.offset, &parameter.bytes);
    if (result == CUDA_ERROR_INVALID_VALUE) break;  // That was the last.
    if (result != CUDA_SUCCESS) return nullptr;
  }

  const device::Modules::Traits traits = modules_.traits(name);
  info->collective = is_named_as_collective(name) || uses_nvshmem(traits);
  info->prints = traits.services.prints;
  info->allocates = traits.services.allocates;
  info->launches = traits.services.launches;
  info->by_triton = traits.by_triton;
  info->cubin = modules_.cubin_of(name, module);
  for (const std::string& variable : traits.variables) {
    CUdeviceptr address = 0;
    std::size_t bytes = 0;
    if (CU_TRY(cuModuleGetGlobal, &address, &bytes, module, variable.c_str()) != CUDA_SUCCESS) {
      continue;
    }
    allocations_.add_variable({address, bytes}, context);
    info->variables.push_back(address);
  }
  return info;
}

std::optional<std::int64_t> Kernels::preferred_carve_out(const replay::KernelLaunch& launch) const {
  const KernelInfo& kernel = info_of(launch);
  auto percent = attribute(static_cast<CUfunction>(kernel.function),
                           CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT);
  for (const CUlaunchAttribute& given : device::launch_attributes(launch)) {
    if (given.id == device::launch_carve_out && given.value.cooperative >= 0)
      percent = given.value.cooperative;
  }
  if (percent >= 0) {
    return *percent *
           attribute(kernel.device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR) / 100;
  }
  CUfunc_cache cache = CU_FUNC_CACHE_PREFER_NONE;
  CU_TRY(cuCtxGetCacheConfig, &cache);
  for (const void* handle : {kernel.handle, kernel.function}) {
    const auto own = settings_.find({handle, cache_setting});
    if (own != settings_.end() && own->second != CU_FUNC_CACHE_PREFER_NONE)
      cache = static_cast<CUfunc_cache>(own->second);
  }
  return cache == CU_FUNC_CACHE_PREFER_L1 ? std::optional(8 * 1024) : std::nullopt;
}

void Kernels::describe_launch(const replay::KernelLaunch& launch, CUcontext context,
                              journal::Selected& record) const {
  const device::CurrentContext current(context);
  const KernelInfo& kernel = info_of(launch);
  auto* const function = static_cast<CUfunction>(kernel.function);
  record.grid = launch.grid;
  record.block = launch.block;
  record.cluster = launch.cluster;
  if (const auto width = attribute(function, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH); width > 0) {
    record.cluster = {*width,
                      attribute(function, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT).value_or(1),
                      attribute(function, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH).value_or(1)};
  }
  record.by_triton = kernel.by_triton;
  record.registers_per_thread = kernel.registers_per_thread;
  record.local_bytes_per_thread = kernel.local_bytes_per_thread;
  if (kernel.static_shared_bytes) {
    record.shared_bytes =
        *kernel.static_shared_bytes + static_cast<std::int64_t>(launch.dynamic_shared_bytes);
  }
  std::int64_t blocks = calculated_blocks(launch);
  const auto preferred = preferred_carve_out(launch);
  const auto reserved =
      attribute(kernel.device, CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK);
  if (preferred && reserved > 0 && record.shared_bytes) {
    const auto largest =
        attribute(kernel.device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR);
    blocks = resident_blocks({*record.shared_bytes, reserved, *preferred, largest},
                             blocks_with_largest_carve_out(kernel.device, record));
  }
  if (blocks > 0) record.blocks_per_sm = blocks;
}

}  // namespace kanalyze::inject
