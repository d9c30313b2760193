#pragma once

#include <cuda.h>

#include <map>
#include <memory>

#include "device/modules.hpp"
#include "inject/probes/counters/program/allocations.hpp"
#include "inject/probes/counters/select/selector.hpp"

namespace kanalyze::inject {

struct KernelInfo : replay::Kernel {
  Selector::Tally* tally = nullptr;
  int device = 0;
  std::optional<std::int64_t> registers_per_thread, static_shared_bytes, local_bytes_per_thread;
  bool collective = false;  ///< It waits for other GPUs.
  bool allocates = false;   ///< It calls malloc or free.
  bool launches = false;    ///< It launches kernels or graphs.
  bool by_triton = false;
  std::shared_ptr<const std::string> cubin;  ///< Only when a launch is to be saved.
};

inline const KernelInfo& info_of(const replay::KernelLaunch& launch) {
  return static_cast<const KernelInfo&>(*launch.kernel);
}

inline bool uses_heap(const replay::Submission& submission) {
  return submission.any_launch([](const auto& launch) { return info_of(launch).allocates; });
}

/// Whether a kernel of that mangled name is one of NCCL's or NVSHMEM's.
bool is_named_as_collective(std::string_view name);

/// What the driver knows about each kernel that the program launches.
class Kernels {
 public:
  Kernels(Selector& selector, device::Modules& modules, Allocations& allocations)
      : selector_(selector), modules_(modules), allocations_(allocations) {}

  /// `handle` is a CUfunction or a CUkernel, as launches allow. Null when it is neither.
  const std::shared_ptr<const KernelInfo>& find(CUcontext context, CUfunction handle);
  /// Handles are reused after a module or context has gone.
  void forget() {
    known_.clear();
    settings_.clear();
  }

  /// These note a setting, and tell whether the kernel may run differently from now on. Libraries
  /// set the same values before every launch.
  bool changes_attribute(const void* handle, CUfunction_attribute attribute, int value);
  bool changes_cache(const void* handle, CUfunc_cache preference) {
    return changes(handle, cache_setting, preference);
  }

  /// In bytes. The launch's preference comes before the kernel's, and that before the context's.
  [[nodiscard]] std::optional<std::int64_t> preferred_carve_out(
      const replay::KernelLaunch& launch) const;

  /// Completes a selected launch's record with its shape and resources.
  void describe_launch(const replay::KernelLaunch& launch, CUcontext context,
                       journal::Selected& record) const;

 private:
  static constexpr int cache_setting = -1;

  std::shared_ptr<const KernelInfo> describe(CUcontext context, CUfunction handle);
  bool changes(const void* handle, int setting, int value);

  Selector& selector_;
  device::Modules& modules_;
  Allocations& allocations_;
  std::map<std::pair<CUcontext, CUfunction>, std::shared_ptr<const KernelInfo>> known_;
  std::map<std::pair<const void*, int>, int> settings_;
};

}  // namespace kanalyze::inject
