#include "inject/collect/sampling_standby.hpp"

#include <utility>

#include "cupti/devices.hpp"
#include "inject/collect/gpu_lock.hpp"
#include "inject/log.hpp"
#include "inject/program/current_context.hpp"

namespace kanalyze::inject {

void SamplingStandby::enable(CUctx_st* context) noexcept {
  if (!wanted_) return;
  try {
    const std::scoped_lock lock(mutex_);
    if (shut_down_) return;
    Entry& entry = samplers_[context];
    if (!entry.sampler) entry.sampler = std::make_unique<cupti::PcSampler>(context, std::nullopt);
  } catch (const std::exception& error) {
    log_debug("PC sampling cannot stand by:", error.what());  // The pass itself will say why.
  }
}

void SamplingStandby::disable(CUctx_st* context) {
  const std::scoped_lock lock(mutex_);
  samplers_.erase(context);
}

void SamplingStandby::make_way() {
  const std::scoped_lock lock(mutex_);
  for (auto& [context, entry] : samplers_) {
    const CurrentContext current(context);
    if (entry.gpu_uuid.empty()) {
      CUdevice device = 0;
      if (CU_TRY(cuCtxGetDevice, &device) != CUDA_SUCCESS) continue;
      entry.gpu_uuid = cupti::describe_device(device).uuid;
    }
    const bool was_paused =
        std::exchange(entry.paused, GpuLock::is_taken(lock_file(entry.gpu_uuid)));
    if (entry.paused) {
      entry.sampler.reset();
    } else if (was_paused) {
      enable(context);
    }
  }
}

void SamplingStandby::shut_down() {
  const std::scoped_lock lock(mutex_);
  shut_down_ = true;
  samplers_.clear();
}

}  // namespace kanalyze::inject
