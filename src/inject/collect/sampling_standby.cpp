#include "inject/collect/sampling_standby.hpp"

#include "inject/log.hpp"

namespace kanalyze::inject {

void SamplingStandby::enable(CUctx_st* context) noexcept {
  if (!wanted_) return;
  try {
    const std::scoped_lock lock(mutex_);
    if (shut_down_ || samplers_.contains(context)) return;
    samplers_.emplace(context, std::make_unique<cupti::PcSampler>(context, std::nullopt));
  } catch (const std::exception& error) {
    log_debug("PC sampling cannot stand by:", error.what());  // The pass itself will say why.
  }
}

void SamplingStandby::disable(CUctx_st* context) {
  const std::scoped_lock lock(mutex_);
  samplers_.erase(context);
}

void SamplingStandby::shut_down() {
  const std::scoped_lock lock(mutex_);
  shut_down_ = true;
  samplers_.clear();
}

}  // namespace kanalyze::inject
