// How long a repaired kernel would take. docs/findings.md derives the formulas.
#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>

#include "analysis/steps.hpp"

namespace kanalyze::analysis::findings {

/// The time for which each unit has work, as a fraction of the launch's measured duration.
struct Loads {
  double issue, fp64, fma, fp16, alu, xu, tensor, lsu, constant, l1, l2, dram;
  double hot_slice;  ///< The atomics of the busiest L2 slice, beyond those of the average one.
  double other_sm;   ///< A part of the SM with no name here, when the verdict would blame it.
  /// The roofline's arithmetic roofs. They count active threads, so fuller warps do not lower them.
  double fp64_flops, narrow_flops;
  double block_starts;  ///< The unit that hands blocks to the SMs.

  [[nodiscard]] double busiest() const;
  /// Scales what follows the count of instructions, the load-store pipe aside.
  void scale_arithmetic(double factor);
};

Loads measured_loads(const Subject& subject);

/// What is left of `whole` without `part`, as a fraction of it.
double share_left(Value whole, Value part);
/// The fraction of the warps' time that they spend in these stall reasons. Unless "barrier" is one,
/// time at barriers is left out: it is a wait for other warps' stalls, and shrinks with them.
double stall_share(const Subject& subject, std::initializer_list<std::string_view> reasons);

struct Estimate {
  double speedup = 1;
  double most = 1;  ///< With DRAM or the arithmetic of the repaired kernel at its peak.

  /// Whether it is large enough to report.
  [[nodiscard]] bool worthwhile() const;
  /// `finding` with this speed-up and its range, or nothing unless it is worthwhile.
  [[nodiscard]] std::optional<Finding> of(Finding finding) const;
};

/// Keeps the finding, if there is one, but takes back a gain that the counters do not bound.
void withhold_estimate(std::optional<Finding>& finding);

/// For a repair that leaves the units with the `repaired` loads, and saves the warps the fraction
/// `saved` of their time.
Estimate gain_from_less_work(const Subject& subject, const Loads& repaired, double saved);
/// For one that lets `factor` times as many warps share the work, which has the `repaired` loads.
Estimate gain_from_more_warps(const Subject& subject, const Loads& repaired, double factor);
/// For one that keeps the whole GPU as busy as the fraction `used` of it is now.
Estimate gain_from_even_shares(const Subject& subject, double used);
/// For one after which the kernel takes the fraction `time` of its duration, and at least `least`.
Estimate gain_from_time(const Subject& subject, double time, double least);

}  // namespace kanalyze::analysis::findings
