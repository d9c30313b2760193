// Findings about empty SMs, empty warp slots and idle threads.
#include <fmt/format.h>

#include "analysis/efficiency.hpp"
#include "analysis/findings/culprit.hpp"
#include "analysis/findings/model.hpp"
#include "analysis/findings/rules.hpp"
#include "analysis/findings/traffic.hpp"
#include "base/units.hpp"
#include "metrics/thresholds.hpp"

namespace kanalyze::analysis::findings {
namespace {

using metrics::thresholds;

std::string whole(double count) { return format_number(std::round(count)); }

/// What caps occupancy, and how to lift the cap. The estimate is for `factor` times the blocks.
std::pair<std::string, std::string> occupancy_cap(const Subject& subject, double factor) {
  const auto& [launch, device, counters] = subject;
  const std::int64_t twice_the_blocks = 2 * *launch.occupancy.blocks_per_sm;
  const std::string further =
      factor > 2 ? " The estimate is for an occupancy of " +
                       format_percent(factor * *launch.occupancy.theoretical_pct) + "."
                 : "";
  const std::string& limiter = *launch.occupancy.limiter;
  if (limiter == "registers") {
    return {fmt::format("{} registers a thread", launch.registers_per_thread.value_or(0)),
            "Keep fewer values live: give each thread fewer items, or split the kernel. Do not "
            "just cap the registers, since the values would then spill to memory."};
  }
  if (limiter == "shared_memory") {
    const std::int64_t allowance =
        device.shared_bytes_per_sm / twice_the_blocks - device.reserved_shared_bytes_per_block;
    const std::string cap = format_bytes(launch.shared_bytes) + " of shared memory a block";
    if (launch.shared_bytes <= allowance) {
      return {cap,
              "The SM has shared memory for more blocks, so raise "
              "cudaFuncAttributePreferredSharedMemoryCarveout, or use fewer named barriers."};
    }
    return {cap,
            fmt::format("Use less shared memory ({} or less doubles the blocks on an SM), or share "
                        "it between more threads in each block.{}",
                        format_bytes(allowance), further)};
  }
  return {
      fmt::format("blocks of {} threads", whole(subject.threads_per_block())),
      "Use blocks of 128 or 256 threads, and size them with cudaOccupancyMaxPotentialBlockSize."};
}

}  // namespace

Result small_grid(const Subject& subject) {
  const auto& [launch, device, counters] = subject;
  const double waves = *launch.occupancy.waves;
  if (100 * waves >= thresholds().small_grid_below_pct && subject.blocks() >= device.sm_count) {
    return std::nullopt;
  }
  // With no data and no arithmetic, as in a timed wait, there is no work to share out.
  if (counters["l1_sectors"] <= subject.warps_per_block() * subject.blocks() &&
      launch.flops.fp32 == 0.0 && launch.flops.fp64 == 0.0 &&
      !(counters["shared_loads"].otherwise(launch.shared_bytes.value_or(0)) > 0)) {
    return std::nullopt;
  }
  // Few threads that each walk a row of their own are spread out by giving a row to many threads,
  // which also makes their accesses adjacent.
  const Loads repaired = is_scattered(subject) ? coalesced_loads(subject) : measured_loads(subject);
  const std::int64_t room = *launch.occupancy.blocks_per_sm * device.sm_count;
  Result finding =
      gain_from_more_warps(subject, repaired, 1 / waves)
          .of({.summary = "The grid is too small to fill the GPU.",
               .evidence = fmt::format("It has {} of {}, and {} SMs have room for {} such blocks.",
                                       counted(std::llround(subject.blocks()), "block"),
                                       counted(std::llround(subject.threads_per_block()), "thread"),
                                       device.sm_count, format_count(room)),
               .advice = fmt::format(
                   "Give each thread less work and launch at least {} blocks. If there is "
                   "too little work for that, make the problem larger or batch launches.",
                   format_count(room))});
  // The work of one block or a few threads may not divide at all, unless it has data for every
  // thread of the GPU.
  const Value traffic = dram_bytes(counters);
  const Value words = smaller(traffic, counters["global_bytes"].otherwise(traffic)) / sizeof(float);
  const bool is_tiny =
      subject.blocks() == 1 || subject.blocks() * subject.threads_per_block() < 512;
  if (is_tiny && !(words >= device.sm_count * device.max_threads_per_sm))
    withhold_estimate(finding);
  return at_line(launch, samples_of, std::move(finding));
}

Result tail_effect(const Subject& subject) {
  const auto& [launch, device, counters] = subject;
  const Occupancy& occupancy = launch.occupancy;
  if (*occupancy.waves <= 1 && subject.blocks() <= device.sm_count) return std::nullopt;
  const Value busy_sms = counters["sm_active_mean"] / counters["sm_active_max"];
  if (!busy_sms.known()) return std::nullopt;
  // A last wave may also spread thinly over every SM. Then the warp slots that it leaves empty
  // count, as far as the grid's shape explains them.
  const double filled_slots = *busy_sms * *occupancy.achieved_pct / *occupancy.theoretical_pct;
  const double by_shape = *occupancy.waves > 1 ? 1 - *occupancy.tail_pct / 100 : 1;
  const double used = std::min(*busy_sms, std::max(filled_slots, by_shape));

  const std::int64_t wave = *occupancy.blocks_per_sm * device.sm_count;
  const bool shape_explains = Estimate{1 / by_shape}.worthwhile() || *occupancy.waves < 1;
  return at_kernel(
      launch,
      gain_from_even_shares(subject, used)
          .of({.summary = "Much of the GPU stands idle while the last blocks finish.",
               .evidence = fmt::format(
                   "{} blocks make {:.2f} waves of {}, and on average only {} of the GPU has work.",
                   whole(subject.blocks()), *occupancy.waves, format_count(wave),
                   format_percent(100 * used)),
               .advice = shape_explains
                             ? fmt::format(
                                   "Launch a multiple of {} blocks with a grid-stride loop, or cut "
                                   "the work into many more, shorter blocks.",
                                   format_count(wave))
                             : "Some blocks take far longer than the rest: start those first, or "
                               "split them."}));
}

Result low_occupancy(const Subject& subject) {
  const auto& [launch, device, counters] = subject;
  const Occupancy& occupancy = launch.occupancy;
  if (*occupancy.theoretical_pct >= thresholds().low_occupancy_below_pct) return std::nullopt;
  if (subject.is_tensor_kernel() || occupancy.limiter == "blocks") return std::nullopt;
  // More room helps only as far as there are blocks waiting for it.
  double factor = std::min(100 / *occupancy.theoretical_pct, *occupancy.waves);
  if (occupancy.limiter == "registers") {
    // Warps that queue for the scheduler show that the registers already buy enough independent
    // work.
    constexpr double enough_queueing = 0.15;
    if (stall_share(subject, {"not_selected", "math_pipe_throttle"}) > enough_queueing)
      return std::nullopt;
    factor = std::min(factor, 1.5);  // A rewrite seldom frees more than a third of the registers.
  }
  auto [cap, advice] = occupancy_cap(subject, factor);
  return at_kernel(
      launch, gain_from_more_warps(subject, measured_loads(subject), factor)
                  .of({.summary = "Too few warps fit on an SM to hide each other's waits.",
                       .evidence = fmt::format(
                           "With {}, an SM holds {}: {} occupancy, of which {} was reached.", cap,
                           counted(*occupancy.blocks_per_sm, "block"),
                           format_percent(occupancy.theoretical_pct),
                           format_percent(occupancy.achieved_pct)),
                       .advice = std::move(advice)}));
}

Result small_blocks(const Subject& subject) {
  const auto& [launch, device, counters] = subject;
  const Occupancy& occupancy = launch.occupancy;
  constexpr double good_threads = 256, good_occupancy_pct = 85, slow_starts = 0.7;
  const double threads = subject.threads_per_block();
  Loads repaired = measured_loads(subject);
  const bool starts_limit = repaired.block_starts > slow_starts && threads < good_threads;
  const bool slots_limit = occupancy.limiter == "blocks" && *occupancy.theoretical_pct < 100;
  const double lanes = std::min(threads / warp_size, 1.0);
  if (!starts_limit && !slots_limit && lanes == 1) return std::nullopt;
  if (subject.blocks() * threads < good_threads * device.sm_count) return std::nullopt;

  repaired.block_starts *= threads / good_threads;
  repaired.scale_arithmetic(lanes);
  repaired.lsu *= lanes;
  repaired.l1 *= lanes;
  // Fuller warps ask for whole sectors and lines, which leaves L2 about as busy as DRAM.
  repaired.l2 = std::max(repaired.l2 * lanes, std::min(repaired.l2, repaired.dram));
  const double more_warps = std::min(starts_limit ? good_occupancy_pct / *occupancy.achieved_pct
                                                  : 100 / *occupancy.theoretical_pct,
                                     starts_limit ? good_threads : std::max(*occupancy.waves, 2.0));
  return at_kernel(
      launch,
      gain_from_more_warps(subject, repaired, more_warps / lanes)
          .of({.summary = "The blocks are too small to fill an SM.",
               .evidence = fmt::format(
                   "With {} of {}, {}, and occupancy is {}.",
                   counted(std::llround(subject.blocks()), "block"),
                   counted(std::llround(threads), "thread"),
                   starts_limit ? "the GPU starts blocks as fast as it can"
                                : "an SM holds " + counted(*occupancy.blocks_per_sm, "block"),
                   format_percent(occupancy.achieved_pct)),
               .advice = "Use blocks of 256 threads, and fewer of them."}));
}

Result barrier_waits(const Subject& subject) {
  const Readings& counters = subject.counters;
  const double at_barrier = stall_share(subject, {"barrier"});
  // Unlike `thread_instructions`, this leaves out the threads that a predicate turns off.
  const Value threads = counters["working_threads"].otherwise(counters["thread_instructions"]) /
                        counters["instructions"];
  constexpr double long_waits = 0.3, some_waits = 0.03;
  const bool has_idle_threads = warp_size / threads >= thresholds().waste_from;
  if (at_barrier < (has_idle_threads ? some_waits : long_waits) || subject.is_tensor_kernel())
    return std::nullopt;

  // In a tree of shrinking steps, each instruction with idle threads comes with about as many
  // more that only count the steps and meet at the barrier.
  const double left = has_idle_threads ? std::pow(*threads / warp_size, 2) : 1;
  Loads repaired = measured_loads(subject);
  const double xu = repaired.xu;
  repaired.scale_arithmetic(left);
  repaired.xu = xu;
  repaired.lsu *= left;
  const double unconflicted = share_left(counters["l1_wavefronts"], conflict_wavefronts(counters));
  repaired.l1 *= 1 - unconflicted * (1 - left);
  // Warps also wait there for others' loads, which no rearrangement of barriers shortens.
  const double loading = stall_share(subject, {"long_scoreboard", "barrier"}) - at_barrier;
  const double saved =
      at_barrier * (has_idle_threads ? 1 : std::max(1 - loading / at_barrier, 0.0)) +
      (1 - at_barrier - loading) * (1 - left);
  const auto waits = [](const Instruction& one) {
    return one.stalls.contains("barrier") ? one.stalls.at("barrier") : 0;
  };
  return at_line(
      subject.launch, has_idle_threads ? executions_of({Kind::barrier}) : waits,
      gain_from_less_work(subject, repaired, saved)
          .of({.summary = has_idle_threads
                              ? "Few threads work while the rest of the block waits at a barrier."
                              : "Warps wait long at barriers for the slowest of their block.",
               .evidence = fmt::format(
                   "Warps spend {} of their time at barriers{}.", format_percent(100 * at_barrier),
                   has_idle_threads
                       ? fmt::format(
                             ", and conditions leave {} of 32 threads for the average instruction",
                             format_number(threads.number()))
                       : ""),
               .advice =
                   "Let each thread handle several items before the first barrier, and combine a "
                   "warp's values with shuffles (__shfl_down_sync or cub::BlockReduce). Share any "
                   "step that one thread does alone among all of them."}));
}

}  // namespace kanalyze::analysis::findings
