#include "analysis/sampled/verdict.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>

#include "analysis/unit_loads.hpp"
#include "base/units.hpp"
#include "metrics/thresholds.hpp"
#include "model/sampled_fields.hpp"

namespace kanalyze::analysis {
namespace {

using metrics::thresholds;

bool is_memory(std::string_view unit) { return unit == "dram" || unit == "l2" || unit == "l1"; }

/// The busiest first.
std::vector<UnitLoad> loads_of(const Sampled& sampled, const Rates& rates) {
  std::vector<UnitLoad> loads;
  const auto add = [&](std::string_view unit, Number pct) {
    if (pct) loads.push_back({unit, *pct});
  };
  add("dram", sampled.dram_pct);
  add("tensor", sampled.tensor_pct);
  add("fp64", sampled.fp64_pipe_pct);
  add("l1", sampled.l1_pct);
  // The conversion is rough, so L2 counts only with what it has for certain.
  add("l2", std::max(sampled.l2_sector_pct,
                     sampled.l2_pct ? *sampled.l2_pct - error_of(sampled, "l2_pct") : Number()));
  if (sampled.sm_pct) {
    add("special", rates.pct[Signal::special].value);
    add("issue", rates.pct[Signal::issue].value);
  }
  std::ranges::stable_sort(loads, std::greater(), &UnitLoad::pct);
  return loads;
}

/// The busiest unit, or the one whose work that mostly carries.
UnitLoad limiter_of(const std::vector<UnitLoad>& loads) {
  const UnitLoad& first = loads.front();
  for (const UnitLoad& load : loads) {
    const bool is_behind =
        (first.unit == "l2" && load.unit == "dram") ||
        (is_memory(first.unit) && first.unit != "dram" && load.unit == "tensor") ||
        (first.unit == "issue" && load.unit != "issue" && !is_memory(load.unit));
    if (is_behind && load.pct >= thresholds().carried_from * first.pct) return load;
  }
  return first;
}

double highest_possible(const Rates& rates) {
  double most = rates.dram().high();
  for (std::size_t i = 0; static_cast<Signal>(i) < Signal::warps; ++i)
    most = std::max(most, rates.pct[i].high());
  return most;
}

std::string busy(const UnitLoad& load) {
  return fmt::format("{} is {} busy", unit_in_words(load.unit), format_percent(load.pct));
}

/// What could be the limit instead of latency, as the end of a sentence.
std::string unseen_units(const SampleHeader& header) {
  std::vector<std::string_view> units;
  for (const auto& [signal, unit] :
       {std::pair(Signal::tensor, "tensor"), std::pair(Signal::fp64, "fp64"),
        std::pair(Signal::special, "special"), std::pair(Signal::l1, "l1")}) {
    if (!header.collected[signal]) units.push_back(unit_in_words(unit));
  }
  if (!why_no_l2(header).empty()) units.push_back(unit_in_words("l2"));
  return units.empty() ? ""
                       : fmt::format(", unless it is bound by what this chip cannot sample: {}",
                                     fmt::join(units, ", "));
}

Verdict latency_verdict(const Sampled& sampled, double busiest_pct, Bounded warps,
                        const SurveyGroup& group, const Device& device) {
  const double duration_ns = group.total_ns / static_cast<double>(group.launches);
  const std::int64_t blocks =
      group.grid ? (*group.grid)[0] * (*group.grid)[1] * (*group.grid)[2] : INT64_MAX;
  const auto verdict = [](const char* limiter, std::string reason) {
    return Verdict{.bound = "latency", .limiter = limiter, .reason = std::move(reason)};
  };
  const bool uses_tensor = sampled.tensor_pct >= thresholds().tensor_kernel_from_pct;
  if (blocks < (uses_tensor ? device.sm_count / 2 : device.sm_count)) {
    return verdict("small_grid", fmt::format("{} cannot fill {}", counted(blocks, "block"),
                                             counted(device.sm_count, "SM")));
  }
  if (duration_ns < thresholds().shortest_kernel_ns) {
    return verdict("small_grid", fmt::format("Starting and ending the kernel take most of its {}",
                                             format_duration(duration_ns)));
  }
  const std::string idle = fmt::format("No unit is more than {} busy", format_percent(busiest_pct));
  if (!uses_tensor && warps.value > 0 && warps.high() < thresholds().low_occupancy_below_pct) {
    return verdict("low_occupancy",
                   fmt::format("{}, and the SMs hold only {} of the warps that they could", idle,
                               format_percent(warps.value)));
  }
  return verdict("stalls", idle + ", because warps spend their time waiting");
}

}  // namespace

void add_verdict(Sampled& sampled, const Rates& rates, const SampleHeader& header,
                 const SurveyGroup& group, const Device& device) {
  const std::vector<UnitLoad> loads = loads_of(sampled, rates);
  double busiest_pct = loads.empty() ? 0 : loads.front().pct;
  // Without those two figures, one unit at its roof still settles it, and so do bounds that are
  // low.
  if (!(sampled.sm_pct && sampled.dram_pct) && busiest_pct < thresholds().roof_from_pct) {
    busiest_pct = std::max(busiest_pct, highest_possible(rates));
    const bool has_counters = why_unsampled(Signal::issue, header).empty() &&
                              why_unsampled(Signal::dram_write, header).empty();
    if (!has_counters || rates.sampled_ns == 0 || busiest_pct >= thresholds().latency_below_pct)
      return;
  }

  Verdict& verdict = sampled.verdict;
  const auto issue = std::ranges::find(loads, "issue", &UnitLoad::unit);
  if (busiest_pct >= thresholds().latency_below_pct) {
    const UnitLoad limiter = limiter_of(loads);
    verdict = {.bound = is_memory(limiter.unit) ? "memory" : "compute",
               .limiter = std::string(limiter.unit),
               .reason = busy(limiter)};
    verdict.at_roof = limiter.pct >= thresholds().roof_from_pct &&
                      (limiter.unit == "dram" || limiter.unit == "tensor");
    if (verdict.at_roof)
      verdict.reason += ": the kernel is at its roof, unless some of that work is needless";
  } else if (sampled.tensor_pct >= thresholds().secondary_from_pct && issue != loads.end() &&
             issue->pct >= thresholds().secondary_from_pct) {
    verdict = {.bound = "compute",
               .limiter = "tensor",
               .reason = fmt::format("{} and {}, so products take turns with other arithmetic",
                                     busy({"tensor", *sampled.tensor_pct}), busy(*issue))};
  } else {
    verdict = latency_verdict(sampled, busiest_pct, rates.pct[Signal::warps], group, device);
    verdict.reason += unseen_units(header);
  }
  verdict.reason.front() = static_cast<char>(std::toupper(verdict.reason.front()));
  verdict.reason += " (sampled).";
  const auto other =
      std::ranges::find_if(loads, [&](auto& load) { return load.unit != verdict.limiter; });
  if (other != loads.end() && other->pct >= thresholds().secondary_from_pct)
    verdict.secondary = other->unit;
}

}  // namespace kanalyze::analysis
