// How long a repaired kernel would take. docs/findings.md derives the formulas.
#pragma once

#include <initializer_list>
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

  [[nodiscard]] double busiest() const;
  /// Scales what follows the count of instructions, the load-store pipe aside.
  void scale_arithmetic(double factor);
};

Loads measured_loads(const Subject& subject);

/// What is left of `whole` without `part`, as a fraction of it.
double share_left(Value whole, Value part);

/// The speed-up when the units have the `repaired` loads. Waits in the `eased` stall reasons
/// shrink with the busiest unit's load, and other waits stay.
double speedup_from_less_work(const Subject& subject, const Loads& repaired,
                              std::initializer_list<std::string_view> eased);

/// The speed-up when `factor` times as many warps share the same work.
double speedup_from_more_warps(const Subject& subject, double factor);

}  // namespace kanalyze::analysis::findings
