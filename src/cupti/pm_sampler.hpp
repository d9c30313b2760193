// CUPTI's sampling of a whole GPU's counters over time. It needs no context and no injection.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "cupti/chip.hpp"
#include "kanalyze/device.hpp"

struct CUpti_PmSampling_Object;

namespace kanalyze::cupti {

/// Holds the GPU's counters for as long as it lives. Everything here may throw ApiError.
class PmSampler {
 public:
  using Taker = std::function<void(std::int64_t start_ns, std::int64_t end_ns, const Counters&)>;

  /// `chip` and `schedule` must outlive it. `room` is the most samples between two calls of `take`.
  PmSampler(const Device& device, const Chip& chip, const Schedule& schedule, std::size_t room);
  PmSampler(const PmSampler&) = delete;
  PmSampler& operator=(const PmSampler&) = delete;
  ~PmSampler();

  void start(std::int64_t interval_ns);
  void stop();
  /// Moves the samples so far from the GPU's buffer into an image. Starting would discard them.
  void decode();
  /// Evaluates that image, which is slower, and makes it ready for the next.
  void take(const Taker& taker);

 private:
  void clear_image();

  const Chip& chip_;
  const Schedule& schedule_;
  std::size_t room_;
  double cycles_per_ns_ = 0;  ///< Set for chips that can count only cycles between samples.
  CUpti_PmSampling_Object* object_ = nullptr;
  std::vector<std::uint8_t> image_;
  bool running_ = false;
};

}  // namespace kanalyze::cupti
