// Findings about needless work for the SM's pipes.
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

/// The gain when the repair leaves the fraction `left` of the arithmetic that warps wait for.
Estimate gain_from_less_arithmetic(const Subject& subject, const Loads& repaired, double left) {
  const double waits = stall_share(subject, {"wait", "math_pipe_throttle", "not_selected",
                                             "dispatch_stall", "branch_resolving"});
  return gain_from_less_work(subject, repaired, waits * (1 - left));
}

/// Whether FP64 arithmetic is applied to data that the kernel keeps in single precision.
bool has_fp32_data(const Readings& counters, Value fp64) {
  const Value requests =
      counters["global_requests"] + counters["shared_loads"] + counters["shared_stores"];
  if (100 * counters["accesses_64_bit"] >= thresholds().fp64_data_from_pct * requests) return false;
  // A 128-bit access may hold either type, and the math library loads its tables that way.
  const bool narrow_results =
      counters["store_bytes"] <= counters["store_requests"] * warp_size * sizeof(float);
  return narrow_results || counters["conversions"] >= fp64;
}

}  // namespace

Result divergence(const Subject& subject) {
  const Value threads = threads_per_instruction(subject.counters);
  if (!(warp_size / threads >= thresholds().waste_from)) return std::nullopt;
  // These have findings of their own.
  if (subject.threads_per_block() < warp_size || is_divergent_gather(subject)) return std::nullopt;

  // An instruction costs a pipe the same however few threads take part. The data stay the same.
  Loads repaired = measured_loads(subject);
  repaired.scale_arithmetic(*threads / warp_size);
  const Estimate gain = gain_from_less_arithmetic(subject, repaired, *threads / warp_size);

  const double launched = subject.threads_per_block() / subject.warps_per_block();
  const bool by_block_size = warp_size / launched >= launched / *threads;
  return at_line(
      subject.launch, idle_threads,
      gain.of(
          {.summary = by_block_size
                          ? "The block size leaves part of each warp empty."
                          : "Threads of a warp take different paths, and wait for each other.",
           .evidence = fmt::format("The average instruction runs for {} of a warp's 32 threads.",
                                   format_number(threads.number())),
           .advice = by_block_size
                         ? "Make the block size a multiple of 32 threads."
                         : "Sort or group the items so that the threads of a warp take the "
                           "same branches and loop equally often."}));
}

Result accidental_fp64(const Subject& subject) {
  const Readings& counters = subject.counters;
  const Value fp64 = counters["dadd"] + counters["dmul"] + counters["dfma"];
  const Value conversions = counters["conversions"];
  if (!(fp64 > 0 && conversions > 0) || !has_fp32_data(counters, fp64)) return std::nullopt;

  // An operation has at most three operands and a result, so further conversions have other causes.
  const Value removed = smaller(conversions, 4 * fp64);
  // An FP64 constant takes two uniform moves, where an FP32 one is part of the instruction. Other
  // support, such as moves and table loads, halves with the width.
  const Value all = counters["thread_instructions"];
  const Value support = smaller(larger(all - fp64 - removed, 0), 2 * fp64);
  const Value constants = smaller(support, counters["uniform_instructions"]);
  Loads repaired = measured_loads(subject);
  repaired.issue *= share_left(all, removed + constants + (support - constants) / 2);
  repaired.xu *= share_left(conversions, removed);
  const Value moved = repaired.fp64 * counters["dfma_peak"] / counters["ffma_peak"];
  repaired.fma = *larger(repaired.fma, counters["fma_pipe_pct"] / 100 + moved).otherwise(1);
  repaired.fp64 = repaired.fp64_flops = 0;
  const double left = repaired.busiest() / measured_loads(subject).busiest();
  return at_line(
      subject.launch, executions_of({Kind::fp64}),
      gain_from_less_arithmetic(subject, repaired, left)
          .of({.summary = "Single-precision data goes through double-precision arithmetic.",
               .evidence = fmt::format("FP64 arithmetic is {} of the instructions and "
                                       "conversions are {}, but the data are not 64 bits wide.",
                                       format_percent((100 * fp64 / all).number()),
                                       format_percent((100 * conversions / all).number())),
               .advice =
                   "Unless the precision is needed, write constants as 0.5f, call sinf, expf and "
                   "powf, and keep temporaries in float."}));
}

}  // namespace kanalyze::analysis::findings
