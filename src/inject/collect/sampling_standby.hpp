#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "cupti/pc_sampler.hpp"

namespace kanalyze::inject {

/// Keeps PC sampling enabled, but stopped, while the program runs under --source. CUPTI attributes
/// samples only to kernels that were loaded while it was enabled. Safe to use from any thread.
class SamplingStandby {
 public:
  explicit SamplingStandby(bool wanted) : wanted_(wanted) {}

  [[nodiscard]] bool wanted() const { return wanted_; }
  /// Call when a context has been created, and when its counter passes are over.
  void enable(CUctx_st* context) noexcept;
  void disable(CUctx_st* context);
  /// For the end of the process.
  void shut_down();

 private:
  bool wanted_;
  bool shut_down_ = false;
  std::recursive_mutex mutex_;  ///< CUPTI may make a context of its own while it is enabled.
  std::map<CUctx_st*, std::unique_ptr<cupti::PcSampler>> samplers_;
};

}  // namespace kanalyze::inject
