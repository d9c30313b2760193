#include "inject/probes/counters/calls.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <array>

namespace kanalyze::inject {
namespace {

// Queries, synchronisation, and making or describing objects without running anything.
constexpr auto harmless = std::to_array<const char*>({
    "cuInit",
    "cuGet*",
    "cuDriverGet*",
    "cuDeviceGet*",
    "cuDeviceTotalMem*",
    "cuDeviceCanAccessPeer",
    "cuDeviceComputeCapability",
    "cuDevicePrimaryCtxGetState",
    "cuGreenCtxGet*",
    "cuGreenCtxStreamCreate",
    "cuGreenCtx*Event",
    "cuCtxFromGreenCtx",

    "cuCtxGet*",
    "cuCtxSetCurrent",
    "cuCtxPushCurrent*",
    "cuCtxPopCurrent*",
    "cuCtxSynchronize*",
    "cuCtxRecordEvent",
    "cuCtxWaitEvent",
    "cuStreamCreate",
    "cuStreamCreateWithPriority",
    "cuStreamDestroy*",
    "cuStreamGet*",
    "cuStreamQuery",
    "cuStreamSynchronize",
    "cuStreamWaitEvent",
    "cuStreamIsCapturing",
    "cuStream*Attribute*",
    "cuStreamUpdateCaptureDependencies*",
    "cuThreadExchangeStreamCaptureMode",
    "cuEventQuery",
    "cuEventSynchronize",
    "cuFunc*",
    "cuKernel*",
    "cuOccupancy*",

    "cuModuleGet*",
    "cuModuleEnumerateFunctions",

    "cuLibraryGet*",
    "cuLibraryEnumerateKernels",
    "cuLink*",
    "cuPointerGet*",
    "cuMemGet*",
    "cuMemHostGet*",
    "cuMemRangeGet*",
    "cuMemPoolGet*",
    "cuMemPoolSetAttribute",
    "cuMemAddressReserve",
    "cuMemAddressFree",
    "cuMemRelease",
    "cuMemRetainAllocationHandle",
    "cuTensorMap*",
    "cuTexObjectGet*",
    "cuArray*Get*",
    "cuUserObject*",
    "cuLogs*",
    "cuGraph[A-Z]*",
});

// Frees, writes to memory that a snapshot does not hold, and changes to kernels.
constexpr auto end_window = std::to_array<const char*>({
    "cuMemcpy*",
    "cuMemset*",
    "cuMemPrefetch*",
    "cuMemAdvise*",
    "cuMemSetAccess",
    "cuMemPoolTrimTo",
    "cuFuncSet*",
    "cuKernelSet*",
});

// Families whose newer members behave like the one that is named.
constexpr auto call_families = std::to_array<std::pair<const char*, const char*>>({
    {"cuStreamBegin*[Cc]apture*", "cuStreamBeginCapture"},
    {"cuStreamEnd*[Cc]apture*", "cuStreamEndCapture"},
});

// Calls that hand out memory. Those that the table does not know leave it unaccounted for.
constexpr auto give_memory = std::to_array<const char*>({
    "cuMem*Alloc*",
    "cu*GetMappedPointer*",
    "cu*MapBufferObject*",
});

bool matches(std::span<const char* const> patterns, const std::string& name) {
  return std::ranges::any_of(
      patterns, [&](const char* pattern) { return fnmatch(pattern, name.c_str(), 0) == 0; });
}

}  // namespace

CallType call_type(std::string_view name) {
  static const CallTable& table = *[] {
    auto* built = new CallTable;
    add_work_calls(*built);
    add_state_calls(*built);
    return built;
  }();
  const bool per_thread = name.ends_with("_ptsz") || name.ends_with("_ptds");
  std::string base(name.substr(0, name.size() - (per_thread ? 5 : 0)));
  for (const auto& [pattern, member] : call_families) {
    if (fnmatch(pattern, base.c_str(), 0) == 0) base = member;
  }

  CallType type;
  if (const auto known = table.find(base); known != table.end()) {
    type = known->second;
  } else if (matches(end_window, base)) {
    type.effect = Effect::ends_window;
  } else if (matches(harmless, base) && !base.starts_with("cuGraphLaunch")) {
    type.effect = Effect::none;
  } else if (matches(give_memory, base)) {
    type.after = [](ProgramState& program, const Call& call) {
      program.unknown_memory |= call.succeeded;
    };
  }
  type.per_thread = per_thread;
  return type;
}

}  // namespace kanalyze::inject
