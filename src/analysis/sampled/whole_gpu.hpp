// How close a whole GPU came to its limits, and when.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "kanalyze/report.hpp"
#include "model/sample.hpp"

namespace kanalyze::analysis {

/// The fields of a Series.
inline constexpr std::array series_names = {"sm_pct",   "tensor_pct", "fp64_pipe_pct",
                                            "l1_pct",   "l2_pct",     "dram_pct",
                                            "pcie_pct", "nvlink_pct", "warps_pct"};

/// Samples summed over a span of time.
struct Span {
  std::int64_t start_ns = 0, end_ns = 0;
  double sampled_ns = 0;
  std::array<double, series_names.size()> pct_ns{};  ///< NaN for what is unknown.
  std::array<double, 3> bytes{};                     ///< Of DRAM, PCIe and NVLink.
  std::optional<int> group;  ///< The one that ran longest, and for how long.
  double group_ns = 0;
  std::optional<std::uint32_t> burst;  ///< Set for a fine sample that is shown by itself.

  static Span of(const CounterSample& sample, const SampleHeader& header);
  /// Adds `share` of a span that is no earlier.
  void add(const Span& later, double share = 1);
};

/// Times count from `origin_ns`. A gap of over `widest_gap_ns` becomes a span with no values.
Series series_of(const std::vector<Span>& spans, std::int64_t origin_ns,
                 std::int64_t widest_gap_ns);

/// All possible samples, to a tenth of a point.
CounterTrack track_of(const GpuSamples& samples);

/// Nothing while few samples were lost or impossible. `number` is what people call the GPU.
std::optional<Warning> loss_warning(const GpuSampling& gpu, int number);

/// Sums up samples, in memory that does not grow with their number.
class WholeGpu {
 public:
  /// The sampler pauses when the GPU is busy, so means would be too low without `fills_pauses`:
  /// each is then taken to be like the time before it.
  WholeGpu(const SampleHeader& header, std::int64_t origin_ns, bool fills_pauses = true)
      : header_(header), origin_ns_(origin_ns), fills_pauses_(fills_pauses) {}

  /// Counts the lost and the impossible, and says whether this sample can be used. Give it each.
  bool admit(const CounterSample& sample);
  /// Adds an admitted sample, in which `group` ran longest.
  void add(const CounterSample& sample, std::optional<int> group = {}, double group_ns = 0);

  /// `device` and `duration_ns` are left to the caller.
  [[nodiscard]] GpuSampling result() const;

 private:
  void add_to_timeline(Span span, const CounterSample& sample);
  void coarsen();

  SampleHeader header_;
  std::int64_t origin_ns_;
  bool fills_pauses_;
  GpuSampling counts_;
  std::optional<CounterSample> last_;  ///< The last that was admitted.
  double skipped_ns_ = 0;              ///< In impossible samples since then.

  Span total_, window_, recent_;
  std::array<double, series_names.size()> peak_pct_{};
  std::array<double, 3> peak_bytes_per_ns_{};

  std::vector<Span> timeline_;
  std::int64_t step_ns_ = 50'000;
  std::size_t coarsen_at_ = 0;
  std::uint32_t bursts_ = 0, burst_turn_ = UINT32_MAX;
};

}  // namespace kanalyze::analysis
