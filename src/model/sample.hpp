// A GPU's counters over one short span of time.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace kanalyze {

/// Percentages of peak, but from `dram_read` on bytes per nanosecond.
enum class Signal : std::uint8_t {
  issue,
  tensor,
  fp64,
  special,
  l1,
  l2_sectors,
  warps,
  dram_read,
  dram_write,
  pcie_read,
  pcie_write,
  nvlink_in,
  nvlink_out,
};
/// Their roles in metrics/sampled.toml.
inline constexpr std::array signal_roles = {
    "issue",     "tensor",     "fp64",      "special",    "l1",        "l2_sectors", "warps",
    "dram_read", "dram_write", "pcie_read", "pcie_write", "nvlink_in", "nvlink_out"};

template <class Value, std::size_t Count = signal_roles.size()>
struct BySignal : std::array<Value, Count> {
  using std::array<Value, Count>::operator[];
  Value& operator[](Signal signal) { return (*this)[static_cast<std::size_t>(signal)]; }
  const Value& operator[](Signal signal) const { return (*this)[static_cast<std::size_t>(signal)]; }
};

/// Stored and sent as it is in memory.
struct CounterSample {
  std::int64_t start_ns = 0, end_ns = 0;  ///< Of CLOCK_MONOTONIC.
  std::int32_t interval_ns = 0;           ///< The length that was asked for.
  /// Counts the times that sampling was started. Within one, a gap means that samples were lost.
  std::uint32_t turn = 0;
  BySignal<float> values{};  ///< NaN for a signal that the chip lacks.
  float unused = 0;

  [[nodiscard]] double duration_ns() const { return static_cast<double>(end_ns - start_ns); }
  /// Whether it belongs to a burst.
  [[nodiscard]] bool is_fine() const { return interval_ns <= 50'000; }
  /// Whether it spans the pause between two bursts, in which the counters go on counting.
  [[nodiscard]] bool is_bridge() const { return interval_ns == bridge_ns; }
  static constexpr std::int32_t bridge_ns = 125'000'000;
};

/// Gives the next sample at each call, and nothing after the last.
using SampleStream = std::function<std::optional<CounterSample>()>;

/// What is needed to read the samples of one GPU. Stored as it is in memory, ahead of them.
struct SampleHeader {
  std::array<char, 8> magic = {'K', 'A', 'N', 'S', 'M', 'P', 'L', '1'};
  std::array<char, 16> chip{};
  BySignal<bool> collected{};
  std::array<char, 3> unused{};
  /// For each direction of a link. Zero for a link that is absent, and negative when unknown.
  double dram_bytes_per_ns = -1, pcie_bytes_per_ns = -1, nvlink_bytes_per_ns = -1;
};

struct GpuSamples {
  SampleHeader header;
  std::function<SampleStream()> read;  ///< Starts from the first.
};

/// Visits each percentage of a GPU, by its name in a Series, at each moment that it changes.
/// Nothing is known from a NaN to the next value.
using CounterTrack = std::function<void(
    const std::function<void(std::int64_t time_ns, const char* name, double pct)>&)>;

}  // namespace kanalyze
