// When to sample how finely. Decoding a sample takes far longer than a fine one lasts, so fine
// samples come in bursts.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "model/sample.hpp"

namespace kanalyze::run {

class Pace {
 public:
  /// The most samples that one turn gives before they are decoded.
  static constexpr std::size_t room = 2304;

  struct Turn {
    std::int32_t interval_ns;
    std::int64_t duration_ns;
    bool is_burst = false;
  };

  /// A process has started CUDA: begin afresh. Its work may be over before any burst, so look
  /// closely.
  void expect_work(std::int64_t now_ns);
  /// Takes the samples of the last turn.
  void see(std::span<const CounterSample> samples);
  Turn next(std::int64_t now_ns, bool with_bursts);

 private:
  [[nodiscard]] bool burst_is_due() const;

  std::int64_t expect_until_ns_ = 0;
  int bursts_ = 0;
  double busy_ns_ = 0, busy_since_burst_ns_ = 0;
  bool is_busy_ = false;
  /// The mean of the busy samples in the last turn, and the same before some earlier bursts.
  BySignal<double> mix_{};
  std::vector<BySignal<double>> known_mixes_;
};

}  // namespace kanalyze::run
