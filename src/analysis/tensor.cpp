// Operations on the tensor cores, and their peaks, by input type.
#include <algorithm>

#include "analysis/steps.hpp"
#include "metrics/thresholds.hpp"

namespace kanalyze::analysis {
namespace {

using metrics::thresholds;

/// The chip reports its peak with 2:4 sparsity, which only sparse products can reach.
Value peak_for(const Subject& subject, const std::string& type, Value operations) {
  const Readings& counters = subject.counters;
  const Value reported = counters["tensor_peak_" + type] * counters["sm_clock"];
  const bool has_sparsity =
      type != "fp64" && type != "int1" && !subject.device.chip.starts_with("TU");
  const bool used_sparsity = operations * 1e9 / counters["duration"] > reported / 2;
  return has_sparsity && !used_sparsity ? reported / 2 : reported;
}

/// Returns the percentage of the launch that these operations need.
Value add(const Subject& subject, const std::string& name, Value operations, Value peak) {
  Launch& launch = subject.launch;
  launch.flops.tensor[name] = subject.field("flops.tensor." + name, operations);
  launch.peak.tensor_flops_per_s[name] = subject.field("peak.tensor_flops_per_s." + name, peak);
  return 100 * 1e9 * operations / peak / subject.counters["duration"];
}

/// On GH100, the tensor pipe is active for exactly as long as its dense operations take at their
/// peak. So the time that the counted types leave gives the operations on FP16 and bf16, which have
/// the same peak and would take passes of their own.
void complete_on_hopper(const Subject& subject, Value counted_pct) {
  const Readings& counters = subject.counters;
  const auto dense = [&](const char* type) { return peak_for(subject, type, 0); };
  const auto within = [&](Value pct, Value peak) {
    return pct / 100 * peak * counters["duration"] / 1e9;
  };
  const Value tf32 = counters["hopper_tf32_by_groups"] + counters["hopper_tf32_by_warps"];
  const Value rest =
      subject.derived("speed_of_light.tensor_pct", subject.launch.speed_of_light.tensor_pct) -
      counted_pct - add(subject, "tf32", tf32, dense("tf32")) -
      add(subject, "fp8", counters["hopper_fp8"], dense("fp8")) -
      add(subject, "int8", within(counters["hopper_integer_pct"], dense("int8")), dense("int8"));
  add(subject, "16bit", rest < thresholds().stray_tensor_pct ? 0 : within(rest, dense("bf16")),
      dense("bf16"));
}

}  // namespace

void derive_tensor_flops(const Subject& subject) {
  const auto& [launch, device, counters] = subject;
  static const auto types = roles_after("tensor_ops_");
  Value counted_pct = 0, counted = 0;
  for (const std::string& type : types) {
    if (!counters.collected("tensor_ops_" + type)) continue;
    const Value operations = counters["tensor_ops_" + type];
    counted = counted + operations;
    counted_pct = counted_pct + add(subject, type, operations, peak_for(subject, type, operations));
  }
  const bool has_every_type = counters.collected("tensor_ops_int8");
  if (counters.collected("hopper_tf32_by_groups") && !counters.collected("tensor_ops_bf16")) {
    complete_on_hopper(subject, counted_pct);
  } else if (!has_every_type && counted <= 0 &&
             launch.speed_of_light.tensor_pct > thresholds().stray_tensor_pct) {
    launch.flops.tensor.clear();  // The work is of a type that this set does not count.
    launch.peak.tensor_flops_per_s.clear();
  }
  if (launch.flops.tensor.empty()) {
    const std::string_view why = counters["tensor_ops_int8"].why();
    subject.explain("flops.tensor", why);
    subject.explain("peak.tensor_flops_per_s", why);
  }
}

}  // namespace kanalyze::analysis
