#include "analysis/findings/model.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/unit_loads.hpp"
#include "metrics/thresholds.hpp"

namespace kanalyze::analysis::findings {
namespace {

using metrics::thresholds;

double saturated_load() { return thresholds().saturated_pct / 100; }

/// Waiting and a busy unit each set a least time. Where the two are close, a kernel takes longer
/// than either, because the unit's queue is empty at some moments and long at others.
double combined(double waiting, double working) {
  const double power = thresholds().overlap_power;
  return std::pow(std::pow(waiting, power) + std::pow(working, power), 1 / power);
}

/// The loads on the SMs that work longest. Less work does not spread a small grid over more SMs.
double busiest_on_active_sms(const Subject& subject, Loads loads) {
  const Value spread = subject.counters["sm_active_max"] / subject.counters["sm_active_mean"];
  const double factor = *larger(spread, 1).otherwise(1);
  loads.scale_arithmetic(factor);
  for (double* load : {&loads.tensor, &loads.lsu, &loads.l1}) *load *= factor;
  return loads.busiest();
}

double least_time(const Loads& loads) {
  return std::max({loads.dram, loads.fp64_flops, loads.narrow_flops, loads.tensor});
}

}  // namespace

double Loads::busiest() const {
  return std::max({issue, fp64, fma, fp16, alu, xu, tensor, lsu, constant, l1, l2, dram, hot_slice,
                   other_sm, fp64_flops, narrow_flops, block_starts});
}

void Loads::scale_arithmetic(double factor) {
  for (double* load : {&issue, &fp64, &fma, &fp16, &alu, &xu, &constant, &other_sm})
    *load *= factor;
}

Loads measured_loads(const Subject& subject) {
  const auto load = [&](std::string_view role) {
    return *subject.counters[role].otherwise(0) / 100;
  };
  const double hot_slice = (load("l2_atomic_max_pct") - load("l2_atomic_mean_pct")) /
                           (thresholds().saturated_atomic_pct / 100);
  const SpeedOfLight& light = subject.launch.speed_of_light;
  const double tensor = light.tensor_pct.value_or(0) / 100;
  const UnitLoad busiest_in_sm = compute_loads(subject).front();
  const Value starting =
      subject.blocks() * thresholds().cycles_per_block_start / subject.elapsed_cycles();
  return {
      .issue = load("issue_pct"),
      .fp64 = load("fp64_pipe_pct"),
      .fma = std::max(load("fma_pipe_pct"), load("fma_heavy_pipe_pct")),
      .fp16 = std::max(load("fp16_pipe_pct"), load("tensor_pipe_pct") - tensor),
      .alu = load("alu_pipe_pct"),
      .xu = load("xu_pipe_pct"),
      .tensor = tensor,
      .lsu = load("lsu_pipe_pct"),
      .constant = load("constant_cache_pct"),
      .l1 = load("l1_pct"),
      .l2 = light.l2_pct.value_or(0) / 100,
      .dram = load("dram_pct"),
      .hot_slice = saturated_load() * std::min(hot_slice, 1.0),
      .other_sm = busiest_in_sm.unit == "sm" ? busiest_in_sm.pct / 100 : 0,
      .fp64_flops = light.fp64_pct.value_or(0) / 100,
      .narrow_flops = std::max(light.fp32_pct.value_or(0), *subject.fp16_pct().otherwise(0)) / 100,
      .block_starts = saturated_load() * *smaller(starting, 1).otherwise(0)};
}

double share_left(Value whole, Value part) { return *larger(1 - part / whole, 0).otherwise(1); }

double stall_share(const Subject& subject, std::initializer_list<std::string_view> reasons) {
  double share = 0, at_barriers = 0;
  for (const Stall& stall : subject.launch.stalls) {
    if (stall.reason == "barrier") at_barriers = stall.share_pct / 100;
    if (std::ranges::count(reasons, stall.reason) > 0) share += stall.share_pct / 100;
  }
  const bool as_it_is = std::ranges::count(reasons, "barrier") > 0 || at_barriers >= 1;
  return as_it_is ? share : share / (1 - at_barriers);
}

bool Estimate::worthwhile() const { return speedup >= thresholds().finding_from_speedup; }

std::optional<Finding> Estimate::of(Finding finding) const {
  if (!worthwhile()) return std::nullopt;
  const double spread = thresholds().range_factor * std::pow(speedup, thresholds().range_power);
  finding.estimated_speedup = speedup;
  finding.speedup_range = {std::max(speedup / spread, 1.0), std::min(speedup * spread, most)};
  return finding;
}

void withhold_estimate(std::optional<Finding>& finding) {
  if (!finding) return;
  finding->estimated_speedup.reset();
  finding->speedup_range.reset();
}

Estimate gain_from_time(const Subject& subject, double time, double least) {
  const double shortest = thresholds().shortest_kernel_ns / *subject.launch.duration_ns;
  const double most = 1 / std::min(std::max(least, shortest), 1.0);
  return {std::clamp(1 / time, 1.0, most), most};
}

Estimate gain_from_less_work(const Subject& subject, const Loads& repaired, double saved) {
  // The launch's start and end stay as they are.
  const double active = *subject.active_share();
  const double before = busiest_on_active_sms(subject, measured_loads(subject));
  const double saturated = std::max(saturated_load(), before / active);
  // The waiting that, together with the busiest unit's work, makes up the measured time.
  const double power = thresholds().overlap_power;
  const double waiting = std::pow(
      std::max(std::pow(active, power) - std::pow(before / saturated, power), 0.0), 1 / power);
  // Near saturation, a warp queues for the busiest unit whichever stall it shows.
  constexpr double queues_from = 0.92;
  const double after = busiest_on_active_sms(subject, repaired);
  const double queueing =
      std::max((before / active / saturated - queues_from) / (1 - queues_from), 0.0);
  const double left =
      (1 - std::min(saved, 1.0)) * (queueing > 0 ? 1 - queueing * (1 - after / before) : 1);
  const double work = combined(waiting * left, after / saturated);
  return gain_from_time(subject, 1 - active + work, least_time(repaired));
}

Estimate gain_from_even_shares(const Subject& subject, double used) {
  const double active = *subject.active_share();
  const Loads loads = measured_loads(subject);
  const double work = std::max(active * used, loads.busiest() / saturated_load());
  return gain_from_time(subject, 1 - active + work, least_time(loads));
}

Estimate gain_from_more_warps(const Subject& subject, const Loads& repaired, double factor) {
  const double active = *subject.active_share();
  const double work = combined(active / factor, repaired.busiest() / saturated_load());
  return gain_from_time(subject, 1 - active + work, least_time(repaired));
}

}  // namespace kanalyze::analysis::findings
