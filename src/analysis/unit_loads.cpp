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

/// Whether L2 is known to serve most of its traffic itself, while DRAM has room to spare.
bool l2_works_for_itself(const Subject& subject) {
  const Bytes& bytes = subject.launch.bytes;
  if (!bytes.dram_read || !bytes.dram_write || !bytes.l2) return false;
  return *bytes.dram_read + *bytes.dram_write < metrics::thresholds().passed_on_from * *bytes.l2 &&
         subject.launch.speed_of_light.dram_pct < metrics::thresholds().roof_from_pct;
}

}  // namespace

std::vector<UnitLoad> memory_loads(const Subject& subject) {
  const SpeedOfLight& light = subject.launch.speed_of_light;
  auto loads =
      busiest_first({{"dram", light.dram_pct}, {"l2", light.l2_pct}, {"l1", light.l1_pct}});
  if (!l2_works_for_itself(subject)) prefer(loads, "l2", "dram");
  return loads;
}

std::vector<UnitLoad> compute_loads(const Subject& subject) {
  const auto& [launch, device, counters] = subject;
  Value fp32 = subject.derived("speed_of_light.fp32_pct", launch.speed_of_light.fp32_pct);
  Value fp16 = subject.fp16_pct();
  Value integer = counters["alu_pipe_pct"];
  // The FMA pipe serves all three, and counts for the one with at least half of its instructions.
  // An addition or a multiplication is half as many FLOPs as the peak assumes.
  if (const Value fma = counters["fma_pipe_pct"]; fma.known()) {
    Value& floating = fp16 > fp32 ? fp16 : fp32;
    Value& user = 2 * floating < fma / 2 ? integer : floating;
    user = larger(user.otherwise(0), larger(fma, counters["fma_heavy_pipe_pct"].otherwise(0)));
  }
  auto loads =
      busiest_first({{"tensor", launch.speed_of_light.tensor_pct},
                     {"fp64", counters["fp64_pipe_pct"].number()},
                     {"fp32", fp32.number()},
                     {"fp16", larger(fp16, counters["fp16_pipe_pct"].otherwise(0)).number()},
                     {"integer", integer.number()},
                     {"special", counters["xu_pipe_pct"].number()},
                     {"lsu", counters["lsu_pipe_pct"].number()},
                     {"constant", counters["constant_cache_pct"].number()},
                     {"issue", counters["issue_pct"].number()}});
  if (loads.size() > 1) prefer(loads, "issue", loads[1].unit);
  // sm_pct also covers parts that have no name of their own here.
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
      {"constant", "the constant cache"},
      {"issue", "instruction issue"},
      {"sm", "the busiest part of the SM"}};
  return words.at(unit);
}

}  // namespace kanalyze::analysis
