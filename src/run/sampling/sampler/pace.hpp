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
  /// Sampling between two decodings.
  struct Turn {
    std::int32_t interval_ns;
    std::int64_t duration_ns;
    std::size_t room;       ///< For samples, with some to spare.
    bool is_burst = false;  ///< Sampling stops while it is decoded.
  };

  /// A program's work may be over before any burst, so sampling begins as closely as can be kept
  /// up.
  explicit Pace(std::int64_t now_ns);

  /// Takes the samples of the last turn.
  void see(std::span<const CounterSample> samples);
  /// Samples were lost, because decoding did not keep up.
  void slow_down() { close_until_ns_ = 0; }
  Turn next(std::int64_t now_ns, bool with_bursts);

 private:
  [[nodiscard]] bool bursts_are_due() const;

  std::int64_t close_until_ns_;
  int bursts_left_ = 0;
  double busy_ns_ = 0, busy_since_bursts_ns_ = 0;
  bool is_busy_ = false;
  /// A running mean of the busy samples, and the same before some earlier bursts.
  BySignal<double> mix_{};
  std::vector<BySignal<double>> known_mixes_;
};

}  // namespace kanalyze::run
