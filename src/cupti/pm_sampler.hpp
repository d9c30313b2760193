// CUPTI's sampling of a whole GPU's counters over time. It needs no context and no injection.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "cupti/chip.hpp"
#include "kanalyze/device.hpp"

struct CUpti_PmSampling_Object;

namespace kanalyze::cupti {

/// Holds the GPU's counters for as long as it lives. CUPTI ignores a second configuration, so
/// another interval needs another sampler, which takes about 0.3 s. Everything here may throw
/// ApiError.
class PmSampler {
 public:
  using Taker = std::function<void(std::int64_t start_ns, std::int64_t end_ns, const Counters&)>;

  /// `chip` and `schedule` must outlive it. `room` is the most samples that one `take` can give.
  PmSampler(const Device& device, const Chip& chip, const Schedule& schedule,
            std::int64_t interval_ns, std::size_t room);
  PmSampler(const PmSampler&) = delete;
  PmSampler& operator=(const PmSampler&) = delete;
  ~PmSampler();

  [[nodiscard]] bool is_running() const { return running_; }
  void start();
  void stop();
  /// Gives the samples since the last call. False when some were lost. It is then of no further
  /// use, since CUPTI does not recover from that.
  bool take(const Taker& taker);

 private:
  struct Disable {
    void operator()(CUpti_PmSampling_Object* object) const;
  };

  const Chip& chip_;
  const Schedule& schedule_;
  std::unique_ptr<CUpti_PmSampling_Object, Disable> object_;
  std::vector<std::uint8_t> image_;
  bool running_ = false;
};

/// Gives samples the clock of the journals. Call it before profiling starts.
void use_monotonic_clock();

}  // namespace kanalyze::cupti
