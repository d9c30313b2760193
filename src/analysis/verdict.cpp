// The verdict: what bounds a launch, the unit or cause behind that, and why in one sentence.
#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "analysis/unit_loads.hpp"
#include "base/units.hpp"
#include "metrics/thresholds.hpp"
#include "model/instruction_kind.hpp"
#include "model/vocabulary.hpp"

namespace kanalyze::analysis {
namespace {

using metrics::thresholds;

std::string count_of(double count, std::string_view singular) {
  return counted(static_cast<std::int64_t>(std::min(count, 1e18)), singular);
}

std::string capitalised(std::string text) {
  text.front() = static_cast<char>(std::toupper(static_cast<unsigned char>(text.front())));
  return text;
}

/// The rate behind a unit's percentage, such as " (3 TB/s of 3.35 TB/s)", where one is known.
std::string rate_note(const Launch& launch, std::string_view unit) {
  const auto note = [&](Number amount, Number peak, auto format) -> std::string {
    if (!amount || !peak || !(launch.duration_ns > 0)) return "";
    return fmt::format(" ({} of {})", format(*amount * 1e9 / *launch.duration_ns), format(peak));
  };
  if (unit == "fp64")
    return note(launch.flops.fp64, launch.peak.fp64_flops_per_s, format_flop_rate);
  if (unit == "fp32")
    return note(launch.flops.fp32, launch.peak.fp32_flops_per_s, format_flop_rate);
  if (unit == "tensor" && launch.roofline &&
      launch.roofline->precision.value_or("").starts_with(unit)) {
    return fmt::format(" ({} of {})", format_flop_rate(launch.roofline->flops_per_s),
                       format_flop_rate(launch.roofline->peak_flops_per_s));
  }
  if (unit == "dram" && launch.bytes.dram_read && launch.bytes.dram_write) {
    return note(*launch.bytes.dram_read + *launch.bytes.dram_write, launch.peak.dram_bytes_per_s,
                format_bandwidth);
  }
  return "";
}

std::string busy_unit(const Launch& launch, const UnitLoad& load) {
  return fmt::format("{} is {} busy{}", unit_in_words(load.unit), format_percent(load.pct),
                     rate_note(launch, load.unit));
}

/// A busy cache or scheduler only shows that a kernel makes work for it. Little can be gained when
/// the bytes from DRAM or the FLOPs come near their peak rate.
bool is_near_peak(const Subject& subject, const UnitLoad& load) {
  const SpeedOfLight& light = subject.launch.speed_of_light;
  if (load.pct < thresholds().roof_from_pct) return false;
  const double enough = thresholds().roof_flops_from_pct;
  if (load.unit == "fp64") return light.fp64_pct >= enough;
  if (load.unit == "fp32") return light.fp32_pct >= enough;
  if (load.unit == "fp16") return subject.fp16_pct() >= enough;
  return load.unit == "dram" || load.unit == "tensor";
}

/// `loads` are those of the busier side, with the limiter first.
void blame_unit(const Subject& subject, const std::vector<UnitLoad>& loads, bool memory) {
  Launch& launch = subject.launch;
  Verdict& verdict = launch.verdict;
  const UnitLoad& load = loads.front();
  const Number other = memory ? launch.speed_of_light.sm_pct : launch.speed_of_light.memory_pct;
  verdict.bound = memory ? "memory" : "compute";
  verdict.limiter = load.unit;
  verdict.reason = busy_unit(launch, load);
  const Number own = memory ? launch.speed_of_light.memory_pct : launch.speed_of_light.sm_pct;
  const std::string against =
      fmt::format(", against {} for {}", format_percent(other), memory ? "the SMs" : "memory");
  if (own < other) {
    verdict.reason +=
        fmt::format(", and its operands keep shared memory {} busy", format_percent(other));
  } else if (load.pct < other) {
    // The limiter is named for the work that it gives to a busier unit.
    const UnitLoad carrier = std::ranges::max(loads, {}, &UnitLoad::pct);
    verdict.reason += fmt::format(" and keeps {} {} busy{}",
                                  unit_in_words(carrier.pct < other ? "sm" : carrier.unit),
                                  format_percent(carrier.pct < other ? own : carrier.pct), against);
  } else {
    verdict.reason += against;
  }
  verdict.reason = capitalised(verdict.reason);
  if (load.unit == "issue" && !launch.instruction_mix.empty()) {
    const InstructionShare& most = launch.instruction_mix.front();
    verdict.reason += fmt::format("; {} of the instructions are for {}",
                                  format_percent(most.share_pct), kind_in_words(most.kind));
  }
  verdict.at_roof = is_near_peak(subject, load) && launch.findings.empty();
  if (!verdict.at_roof) return;
  // Cheaper arithmetic does nothing for a kernel that waits for DRAM.
  const bool checked = std::ranges::all_of(finding_ids, [&](const std::string& id) {
    return why_unjudged(launch, id).empty() || (memory && id == "expensive_arithmetic");
  });
  verdict.reason += checked ? ": the kernel is at its roof, and only less work can speed it up"
                            : ": the kernel is at its roof, unless some of that work is needless";
}

/// Attention alternates between products and a softmax. Neither unit is busy for half of the time,
/// but the SM is at work for their sum.
bool blame_turns(const Subject& subject, const std::vector<UnitLoad>& compute) {
  Launch& launch = subject.launch;
  const auto tensor = std::ranges::find(compute, "tensor", &UnitLoad::unit);
  const auto other = std::ranges::find_if(compute, [](auto& one) { return one.unit != "tensor"; });
  if (tensor == compute.end() || other == compute.end() ||
      std::min(tensor->pct, other->pct) < thresholds().secondary_from_pct) {
    return false;
  }
  launch.verdict.bound = "compute";
  launch.verdict.limiter = "tensor";
  launch.verdict.reason = capitalised(fmt::format(
      "{} and {}, so products take turns with other arithmetic, such as a softmax. Larger inner "
      "dimensions give the products a larger share",
      busy_unit(launch, *tensor), busy_unit(launch, *other)));
  return true;
}

/// The cause of a latency-bound launch, and the reason without its full stop.
std::pair<const char*, std::string> latency_cause(const Subject& subject) {
  const auto& [launch, device, counters] = subject;
  const Occupancy& occupancy = launch.occupancy;
  const double threads = subject.blocks() * subject.threads_per_block();
  const double room = static_cast<double>(device.sm_count) * device.max_threads_per_sm;
  const double small = thresholds().small_grid_below_pct / 100;
  if (!launch.findings.empty() && launch.findings.front().id == "atomic_contention")
    return {"stalls", "Warps wait for atomic operations that queue for a few addresses"};
  if (occupancy.waves.value_or(threads / room) < small) {
    return {"small_grid",
            fmt::format("{} in {} cannot fill {} that hold {}", count_of(threads, "thread"),
                        count_of(subject.blocks(), "block"), counted(device.sm_count, "SM"),
                        count_of(room, "thread"))};
  }
  if (const Value active = subject.active_share(); active < small) {
    return {"small_grid",
            fmt::format("The grid's work takes only {} of the {}, and starting and ending the "
                        "kernel takes the rest",
                        format_percent(100 * *active), format_duration(launch.duration_ns))};
  }
  const std::string idle = fmt::format(
      "No unit is more than {} busy",
      format_percent(std::max(launch.speed_of_light.sm_pct, launch.speed_of_light.memory_pct)));
  if (!subject.is_tensor_kernel() && counters["occupancy"] < thresholds().low_occupancy_below_pct) {
    return {"low_occupancy",
            fmt::format("{}, and at {} occupancy the SMs have too few warps to hide their waits",
                        idle, format_percent(occupancy.achieved_pct))};
  }
  if (launch.stalls.empty()) return {"stalls", idle + ", because warps spend their time waiting"};
  return {"stalls", fmt::format("{}, because warps spend {} of their time {}", idle,
                                format_percent(launch.stalls.front().share_pct),
                                launch.stalls.front().meaning)};
}

/// The busiest unit besides the limiter, if it is busy enough to matter.
std::optional<std::string> runner_up(std::vector<UnitLoad> loads, const std::string& limiter) {
  std::erase_if(loads, [&](const UnitLoad& load) {
    return load.unit == limiter || load.pct < thresholds().secondary_from_pct;
  });
  if (loads.empty()) return std::nullopt;
  return std::string(std::ranges::max(loads, {}, &UnitLoad::pct).unit);
}

}  // namespace

void derive_verdict(const Subject& subject) {
  Launch& launch = subject.launch;
  const Value sm = subject.derived("speed_of_light.sm_pct", launch.speed_of_light.sm_pct);
  const Value memory =
      subject.derived("speed_of_light.memory_pct", launch.speed_of_light.memory_pct);
  const Value busiest = larger(sm, memory);
  if (!busiest.known()) {
    subject.explain("verdict", busiest.why());
    launch.verdict.reason = fmt::format("The load on {} is unknown ({}).",
                                        sm.known() ? "memory" : "the SMs", busiest.why());
    return;
  }

  auto loads = memory_loads(subject);
  const auto compute = compute_loads(subject);
  // Shared memory feeds the tensor cores, so it is about as busy as they are.
  const bool feeds_tensor = loads.front().unit == "l1" && compute.front().unit == "tensor" &&
                            compute.front().pct >= thresholds().carried_from * *memory;
  if (busiest >= thresholds().latency_below_pct) {
    const bool by_memory = memory >= sm && !feeds_tensor;
    blame_unit(subject, by_memory ? loads : compute, by_memory);
  } else if (!blame_turns(subject, compute)) {
    launch.verdict.bound = "latency";
    std::tie(launch.verdict.limiter, launch.verdict.reason) = latency_cause(subject);
  }
  launch.verdict.reason += launch.estimated ? " (estimated from one pass)." : ".";
  loads.insert(loads.end(), compute.begin(), compute.end());
  launch.verdict.secondary = runner_up(std::move(loads), *launch.verdict.limiter);
}

}  // namespace kanalyze::analysis
