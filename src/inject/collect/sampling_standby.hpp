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
  /// Standing by keeps the counters from other processes, so it pauses while one has its turn.
  /// Call now and then, and only while this process has no turn of its own.
  void make_way();
  /// For the end of the process.
  void shut_down();

 private:
  bool wanted_;
  bool shut_down_ = false;
  std::recursive_mutex mutex_;  ///< CUPTI may make a context of its own while it is enabled.
  struct Entry {
    std::unique_ptr<cupti::PcSampler> sampler;
    std::string gpu_uuid;
    bool paused = false;
  };
  std::map<CUctx_st*, Entry> samplers_;
};

}  // namespace kanalyze::inject
