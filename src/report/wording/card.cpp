#include "report/wording/card.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "base/units.hpp"
#include "model/comparison_words.hpp"
#include "model/instruction_kind.hpp"
#include "model/vocabulary.hpp"
#include "report/wording/phrases.hpp"
#include "report/wording/rerun.hpp"

namespace kanalyze::report {
namespace {

constexpr double least_stall_pct = 1;

std::string how_measured(const Launch& launch) {
  Phrases parts;
  parts.add(counted(launch.passes, "pass", "passes"));
  if (launch.cache == "cold") parts.add("cold cache");
  if (launch.cache == "as_left") parts.add("cache as left");
  if (launch.cache == "uncontrolled") parts.add("cache uncontrolled");
  if (launch.sm_count) parts.add("on " + counted(*launch.sm_count, "SM"));
  if (launch.from_graph) parts.add("in a graph");
  return parts.joined();
}

std::vector<std::string> heading(const Launch& launch, const CardContext& context) {
  Phrases where;
  where.add(fmt::format("launch {}", launch.instance));
  if (launch.rank) where.add(fmt::format("rank {}", *launch.rank));
  if (!launch.rank && context.many_processes) where.add(fmt::format("pid {}", launch.pid));
  if (context.many_devices) where.add(fmt::format("GPU {}", launch.device));
  std::string shape =
      fmt::format("grid {}  block {}", shape_text(launch.grid), shape_text(launch.block));
  if (launch.cluster) shape += "  cluster " + shape_text(*launch.cluster);
  return {where.joined(), shape, format_duration(launch.duration_ns), how_measured(launch)};
}

/// The share of peak of each kind of arithmetic that the launch used.
std::string arithmetic_note(const Launch& launch) {
  const SpeedOfLight& pct = launch.speed_of_light;
  Phrases parts;
  // A trace of one kind says nothing beside another.
  const Number most = std::max({pct.tensor_pct, pct.fp64_pct, pct.fp32_pct});
  const auto used = [&](Number share) { return share > 0 && (share >= 0.05 || share == most); };
  const auto add = [&](const char* name, Number share, const std::string& of_what) {
    if (!used(share)) return;
    parts.add(fmt::format("{} {} {}", name, percent_text(share, launch.estimated), of_what));
  };
  // The compiler also loads constants through the tensor pipe.
  if (pct.tensor_pct >= 1) {
    const Roofline roofline = launch.roofline.value_or(Roofline{});
    const bool has_rate = roofline.precision.value_or("").starts_with("tensor");
    add("Tensor cores", pct.tensor_pct,
        has_rate ? "busy at " + format_flop_rate(roofline.flops_per_s) : "busy");
  }
  add("FP64", pct.fp64_pct, "of " + format_flop_rate(launch.peak.fp64_flops_per_s));
  add("FP32", pct.fp32_pct, "of " + format_flop_rate(launch.peak.fp32_flops_per_s));
  return parts.joined();
}

std::string traffic_note(const Launch& launch, Number bytes, Number peak = {}) {
  const Number per_second = rate(launch, bytes);
  if (!per_second) return "";
  return format_bandwidth(per_second) + (peak ? " of " + format_bandwidth(peak) : "");
}

std::vector<Bar> bars(const Launch& launch) {
  const SpeedOfLight& pct = launch.speed_of_light;
  const Verdict& verdict = launch.verdict;
  const std::string limiter =
      verdict.bound == "compute" ? "SM" : capitals(verdict.limiter.value_or(""));
  const auto make = [&](const char* label, Number value, std::string note) {
    return Bar{label, value, percent_text(value, launch.estimated), std::move(note),
               label == limiter};
  };
  std::string l1_note = traffic_note(launch, launch.bytes.l1);
  if (!l1_note.empty() && launch.shared_bytes > 0) l1_note += ", plus shared memory";
  // A cache's percentage is of its busiest part, so it is not its bandwidth over a peak.
  return {make("SM", pct.sm_pct, arithmetic_note(launch)), make("L1", pct.l1_pct, l1_note),
          make("L2", pct.l2_pct, traffic_note(launch, launch.bytes.l2)),
          make("DRAM", pct.dram_pct,
               traffic_note(launch, dram_bytes(launch), launch.peak.dram_bytes_per_s))};
}

std::string occupancy_text(const Launch& launch) {
  const Occupancy& occupancy = launch.occupancy;
  Phrases parts;
  parts.add(occupancy.achieved_pct, format_percent, "{} achieved");
  parts.add(occupancy.theoretical_pct, format_percent, "{} possible");
  if (occupancy.limiter && occupancy.theoretical_pct < 100) {
    parts.add("capped by " + spaced(*occupancy.limiter));
  }
  parts.add(occupancy.waves, format_number, occupancy.waves == 1 ? "{} wave" : "{} waves");
  if (occupancy.waves > 1 && occupancy.tail_pct >= 1) {
    parts.add(occupancy.tail_pct, format_percent, "tail {}");
  }
  return parts.joined();
}

std::string resources_text(const Launch& launch) {
  Phrases parts;
  if (launch.registers_per_thread) {
    parts.add(counted(*launch.registers_per_thread, "register") + " a thread");
  }
  if (launch.shared_bytes > 0) {
    parts.add(static_cast<double>(*launch.shared_bytes), format_bytes, "{} shared a block");
  }
  if (launch.local_bytes_per_thread > 0) {
    parts.add(static_cast<double>(*launch.local_bytes_per_thread), format_bytes,
              "{} local a thread");
  }
  parts.add(launch.sm_clock_hz, [](Number hz) { return format_scaled(hz, "Hz"); }, "SM clock {}");
  return parts.joined();
}

std::string roofline_text(const Roofline& roofline) {
  if (!roofline.precision || !roofline.flops_per_s) {
    if (!roofline.limiting_roof || !roofline.roof_pct) return "";
    return fmt::format("no FLOPs; the traffic is {} of the {} roof",
                       format_percent(roofline.roof_pct), unit_name(*roofline.limiting_roof));
  }
  std::string text =
      fmt::format("{} {}", format_flop_rate(roofline.flops_per_s), unit_name(*roofline.precision));
  if (roofline.limiting_roof && roofline.roof_pct) {
    text += fmt::format(" is {} of the {} roof", format_percent(roofline.roof_pct),
                        unit_name(*roofline.limiting_roof));
  }
  Phrases levels;
  levels.add(roofline.l1_flops_per_byte, format_number, "L1 {}");
  levels.add(roofline.l2_flops_per_byte, format_number, "L2 {}");
  levels.add(roofline.dram_flops_per_byte, format_number, "DRAM {}");
  return levels.joined().empty() ? text : text + "; FLOP/byte: " + levels.joined();
}

std::string access_text(const Efficiency& efficiency) {
  Phrases parts;
  parts.add(efficiency.l1_hit_pct, format_percent, "L1 hits {}");
  parts.add(efficiency.l2_read_hit_pct, format_percent, "L2 read hits {}");
  if (!efficiency.l2_read_hit_pct) parts.add(efficiency.l2_hit_pct, format_percent, "L2 hits {}");
  parts.add(efficiency.load_bytes_per_sector, format_number, "loads use {} of 32 B a sector");
  parts.add(efficiency.store_bytes_per_sector, format_number, "stores use {} of 32 B");
  if (efficiency.bank_conflict_pct > 0) {
    parts.add(efficiency.bank_conflict_pct, format_percent,
              "bank conflicts add {} to shared-memory steps");
  } else if (efficiency.bank_conflicts > 0) {
    parts.add(efficiency.bank_conflicts, format_number, "{} bank conflicts");
  }
  if (efficiency.local_bytes > 0) {
    parts.add(efficiency.local_bytes, format_bytes, "{} of local memory traffic");
  }
  parts.add(efficiency.active_threads_per_warp, format_number, "{} of 32 threads active");
  return parts.joined();
}

/// Whether a card says why the value at this path is unknown.
bool explains(std::string_view path) {
  return path == "duration_ns" || path == "speed_of_light" || is_about_code(path) ||
         path == "roofline" || path.ends_with(".sm_pct") || path.ends_with(".l1_pct") ||
         path.ends_with(".l2_pct") || path.ends_with(".dram_pct");
}

bool shows_counter(std::string_view name, const Options& options, bool every) {
  // A set of the user's own may hold nothing that analysis knows.
  if (every || (options.set != "sol" && options.set != "quick" && options.set != "full"))
    return true;
  // The user may have named it without its roll-up, such as ".sum".
  return std::ranges::any_of(options.metrics, [&](const std::string& metric) {
    return name.starts_with(metric) && (name.size() == metric.size() || name[metric.size()] == '.');
  });
}

void add_unknowns(std::vector<Fact>& facts, const Launch& launch, const Options& options) {
  for (const auto& [path, reason] : launch.unknown) {
    if (is_about_code(path)) {
      if (options.source || !launch.source.empty()) facts.push_back({"Source", reason});
    } else if (path == "roofline") {
      if (!launch.estimated) facts.push_back({"Roofline", reason});
    } else if (explains(path) && std::ranges::count(facts, reason, &Fact::text) == 0) {
      facts.push_back({"Unknown", reason});
    }
  }
}

std::vector<Fact> facts(const Launch& launch, const std::string& title, const Options& options) {
  Phrases ranges;
  for (const std::string& range : launch.nvtx) ranges.add(elide(range, max_range_bytes));
  const std::string path = ranges.joined(" / ");
  std::vector<Fact> list = {
      {"NVTX", (title + ": ").starts_with(printable(path) + ": ") ? "" : path},
      {"SMs", launch.sm_count
                  ? "a green context confined it, so SM and L1 figures are of its share of the GPU"
                  : ""},
      {"Occupancy", occupancy_text(launch)},
      {"Resources", resources_text(launch)},
      {"Roofline", launch.roofline ? roofline_text(*launch.roofline) : ""},
      {"Access", launch.efficiency ? access_text(*launch.efficiency) : ""},
      {"Replay", launch.replay_reason ? launch.replay + ": " + *launch.replay_reason : ""},
      {"Replay",
       launch.replay_matched == false
           ? fmt::format("It left other values in memory than the program did. {}", replay_caveat)
           : ""}};
  std::erase_if(list, [](const Fact& fact) { return fact.text.empty(); });
  if (!launch.source.empty() && !launch.source.front().text &&
      !launch.unknown.contains("source.text")) {
    list.push_back({"Source", launch.source.front().file + " could not be read during the run"});
  }
  if (launch.dropped_samples > 0) {
    list.push_back({"Source", "the GPU dropped " + counted(*launch.dropped_samples, "sample") +
                                  ", which the lines lack"});
  }
  add_unknowns(list, launch, options);
  return list;
}

std::vector<Bar> stalls(const Launch& launch) {
  std::vector<Bar> list;
  for (const Stall& stall : launch.stalls) {
    if (stall.share_pct < least_stall_pct) continue;
    list.push_back({stall.reason, stall.share_pct, format_percent(stall.share_pct),
                    stall.meaning.empty() ? spaced(stall.reason) : stall.meaning});
  }
  std::ranges::stable_sort(list, std::greater(), &Bar::pct);
  return list;
}

std::vector<Bar> mix(const Launch& launch) {
  std::vector<Bar> list;
  for (const auto& [kind, pct] : launch.instruction_mix) {
    if (pct >= least_stall_pct)
      list.push_back({kind, pct, format_percent(pct), std::string(kind_in_words(kind))});
  }
  return list;
}

Advice advice(const Finding& finding) {
  Advice made{finding.id, "", finding.summary, finding.evidence, finding.advice};
  if (finding.estimated_speedup)
    made.gain = fmt::format("est. {:.2f}x", *finding.estimated_speedup);
  if (const auto& range = finding.speedup_range)
    made.gain += fmt::format(" ({:.1f} to {:.1f})", range->front(), range->back());
  if (finding.measured_speedup) {
    made.gain +=
        fmt::format("{}measured {:.2f}x", made.gain.empty() ? "" : ", ", *finding.measured_speedup);
  }
  if (finding.source) made.code = code_text(finding.source->text);
  return made;
}

std::vector<Fact> counters(const Launch& launch, const Options& options, bool every) {
  std::vector<Fact> list;
  for (const auto& [name, value] : launch.counters) {
    if (!shows_counter(name, options, every)) continue;
    const bool fraction = value && *value != std::trunc(*value) && std::abs(*value) < 1e6;
    list.push_back(
        {std::string(name), fraction ? fmt::format("{:.6g}", *value) : format_number(value)});
  }
  return list;
}

}  // namespace

std::string percent_text(Number pct, bool estimated) {
  return (estimated && pct ? "~" : "") + format_percent(pct);
}

std::string verdict_text(const Verdict& verdict, bool estimated) {
  if (!verdict.bound) return std::string(unknown_text);
  return (estimated ? "~" : "") + *verdict.bound +
         (verdict.limiter ? " (" + *verdict.limiter + ")" : "");
}

std::string replay_footnote() {
  return fmt::format("* A replay left other values in memory than the program did. {}",
                     replay_caveat);
}

std::string shape_text(const Dim3& shape) {
  if (shape[2] != 1) return fmt::format("{}x{}x{}", shape[0], shape[1], shape[2]);
  return shape[1] != 1 ? fmt::format("{}x{}", shape[0], shape[1]) : std::to_string(shape[0]);
}

Number rate(const Launch& launch, Number amount) {
  return amount && launch.duration_ns > 0 ? Number(*amount / *launch.duration_ns * 1e9) : Number();
}

Number dram_bytes(const Launch& launch) {
  const Bytes& bytes = launch.bytes;
  return bytes.dram_read && bytes.dram_write ? *bytes.dram_read + *bytes.dram_write : Number();
}

void strip_to_card(Launch& launch, const Options& options, bool every_counter) {
  Counters shown;
  for (const auto& [name, value] : launch.counters) {
    if (shows_counter(name, options, every_counter)) shown.set(name, value);
  }
  launch.counters = std::move(shown);
  launch.flops.tensor.clear();
  launch.peak.tensor_flops_per_s.clear();
  std::erase_if(launch.unknown, [](const auto& entry) {
    return !explains(entry.first) && entry.first != "stalls";
  });
  std::erase_if(launch.stalls,
                [](const Stall& stall) { return stall.share_pct < least_stall_pct; });
  launch.stalls.shrink_to_fit();
}

Card make_card(const Report& report, const Launch& launch, std::string title,
               const CardContext& context) {
  Card card{std::move(title), heading(launch, context), bars(launch)};
  card.verdict = launch.verdict.bound ? capitals(*launch.verdict.bound) + "-BOUND" : "NO VERDICT";
  if (launch.estimated && launch.verdict.bound) card.verdict += " (estimate)";
  card.reason = launch.verdict.reason;
  if (launch.verdict.limiter == "small_grid" && launch.findings.empty()) {
    // One block may be all there is at any size, as in a reduction's last step.
    const bool one_block = launch.grid == Dim3{1, 1, 1};
    card.reason += one_block ? " Give it more blocks, or fuse it with another kernel."
                             : " Make the problem larger.";
  }
  card.facts = facts(launch, card.title, report.options);
  if (launch.rerun) {
    std::vector<Fact> found = {{"Rerun", rerun_headline(*launch.rerun, "the kernel")}};
    for (const auto& more :
         {rerun_facts(*launch.rerun, launch.cache), variant_facts(*launch.rerun)})
      found.insert(found.end(), more.begin(), more.end());
    card.facts.insert(card.facts.begin(), found.begin(), found.end());
  }
  card.stalls = stalls(launch);
  for (const Finding& finding : launch.findings) card.findings.push_back(advice(finding));
  card.mix = mix(launch);
  card.source = hot_lines(launch);
  card.counters = counters(launch, report.options, context.every_counter);
  return card;
}

}  // namespace kanalyze::report
