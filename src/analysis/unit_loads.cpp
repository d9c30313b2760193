#include "analysis/unit_loads.hpp"

#include <algorithm>
#include <functional>
#include <initializer_list>
#include <map>

#include "metrics/thresholds.hpp"

namespace kanalyze::analysis {
namespace {

std::vector<UnitLoad> busiest_first(
    std::initializer_list<std::pair<std::string_view, Number>> units) {
  std::vector<UnitLoad> loads;
  for (const auto& [unit, pct] : units) {
    if (pct) loads.push_back({unit, *pct});
  }
  std::ranges::stable_sort(loads, std::greater(), &UnitLoad::pct);
  return loads;
}

/// Puts `behind` first when the busiest unit, `carrier`, mostly carries its work.
void prefer(std::vector<UnitLoad>& loads, std::string_view carrier, std::string_view behind) {
  const auto found = std::ranges::find(loads, behind, &UnitLoad::unit);
  if (found != loads.end() && loads.front().unit == carrier &&
      found->pct >= metrics::thresholds().carried_from * loads.front().pct) {
    std::rotate(loads.begin(), found, found + 1);
  }
}

}  // namespace

std::vector<UnitLoad> memory_loads(const Subject& subject) {
  const SpeedOfLight& light = subject.launch.speed_of_light;
  auto loads =
      busiest_first({{"dram", light.dram_pct}, {"l2", light.l2_pct}, {"l1", light.l1_pct}});
  prefer(loads, "l2", "dram");
  return loads;
}

std::vector<UnitLoad> compute_loads(const Subject& subject) {
  const auto& [launch, device, counters] = subject;
  const Value fp16_pct = 100 * 1e9 * subject.derived("flops.fp16", launch.flops.fp16) /
                         counters["duration"] /
                         subject.derived("peak.fp16_flops_per_s", launch.peak.fp16_flops_per_s);
  // The FMA pipe also multiplies integers and, on some chips, FP16.
  const bool mostly_fp32 = !(2 * Value::of(launch.speed_of_light.fp32_pct, "unknown") <
                             metrics::thresholds().carried_from * counters["fma_pipe_pct"]);
  const Value fma = counters["fma_pipe_pct"];
  const Value integer =
      mostly_fp32 ? counters["alu_pipe_pct"] : larger(counters["alu_pipe_pct"], fma);
  auto loads = busiest_first({{"tensor", launch.speed_of_light.tensor_pct},
                              {"fp64", counters["fp64_pipe_pct"].number()},
                              {"fp32", mostly_fp32 ? fma.number() : launch.speed_of_light.fp32_pct},
                              {"fp16", fp16_pct.number()},
                              {"integer", integer.number()},
                              {"special", counters["xu_pipe_pct"].number()},
                              {"lsu", counters["lsu_pipe_pct"].number()},
                              {"issue", counters["issue_pct"].number()}});
  if (loads.size() > 1) prefer(loads, "issue", loads[1].unit);
  // sm_pct covers many more parts than are collected one by one.
  const Number sm = launch.speed_of_light.sm_pct;
  const double named = loads.empty() ? 0 : std::ranges::max(loads, {}, &UnitLoad::pct).pct;
  if (sm && (loads.empty() || named < metrics::thresholds().carried_from * *sm)) {
    loads.insert(loads.begin(), {"sm", *sm});
  }
  return loads;
}

std::string_view unit_in_words(std::string_view unit) {
  static const std::map<std::string_view, std::string_view> words = {
      {"dram", "DRAM"},
      {"l2", "L2"},
      {"l1", "L1 with shared memory"},
      {"tensor", "the tensor pipe"},
      {"fp64", "the FP64 pipe"},
      {"fp32", "the FP32 pipe"},
      {"fp16", "FP16 arithmetic"},
      {"integer", "integer and logic arithmetic"},
      {"special", "the pipe for special functions and conversions"},
      {"lsu", "the load-store pipe"},
      {"issue", "instruction issue"},
      {"sm", "the busiest part of the SM"}};
  return words.at(unit);
}

}  // namespace kanalyze::analysis
