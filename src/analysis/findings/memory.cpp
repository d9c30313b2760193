// Findings about needless work for the memory system.
#include <fmt/format.h>

#include <algorithm>
#include <bit>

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

Value memory_requests(const Readings& counters) {
  return counters["global_requests"] + counters["local_requests"] + counters["shared_loads"] +
         counters["shared_stores"] + counters["shared_atomics"];
}

/// Rows of 2^n elements with a few to spare give a size that is 2^m x (2^k + 1).
bool looks_padded(std::int64_t shared_bytes) {
  const auto bytes = static_cast<std::uint64_t>(shared_bytes);
  const std::uint64_t odd_part = bytes == 0 ? 0 : bytes >> std::countr_zero(bytes);
  return odd_part > 8 && std::has_single_bit(odd_part - 1);
}

/// Padding helps only threads that walk down a column of unpadded rows, and so nearly all meet in
/// one bank. It must keep wide accesses aligned.
std::string advice_on_banks(const Subject& subject, double ways, int access_bytes) {
  constexpr double column_from_ways = 6;
  const std::string lead = "Make neighbouring threads use neighbouring words of shared memory";
  if (ways < column_from_ways || looks_padded(subject.launch.shared_bytes.value_or(0)))
    return lead + ": let threadIdx.x run along the last index, or swizzle that index with the row.";
  const bool is_wide = access_bytes > 8 || subject.uses_tensor_cores();
  return fmt::format("{}. If they walk down a column, pad each row by {}.", lead,
                     is_wide ? "16 bytes" : "one element (tile[32][33])");
}

Result contended_in_l2(const Subject& subject) {
  const Readings& counters = subject.counters;
  Loads repaired = measured_loads(subject);
  if (repaired.hot_slice < repaired.busiest()) return std::nullopt;

  const double other_traffic = share_left(
      counters["l2_sectors"], counters["l2_atomic_sectors"] + counters["l2_reduction_sectors"]);
  repaired.hot_slice = 0;
  repaired.l1 *= other_traffic;
  repaired.l2 *= other_traffic;
  const double saved = stall_share(subject, {"lg_throttle", "drain", "long_scoreboard"});
  return at_line(
      subject.launch, executions_of({Kind::global_atomic}),
      gain_from_less_work(subject, repaired, saved)
          .of({.summary = "Atomic operations queue for a few addresses in global memory.",
               .evidence = fmt::format(
                   "The atomic unit of one L2 slice is {} busy, and the average one {}.",
                   format_percent(counters["l2_atomic_max_pct"].number()),
                   format_percent(counters["l2_atomic_mean_pct"].number())),
               .advice =
                   "Combine values in each warp and block first (shuffles, cub::BlockReduce, or a "
                   "copy of the bins in shared memory), then use one atomic for each block."}));
}

Result contended_in_shared_memory(const Subject& subject) {
  const Readings& counters = subject.counters;
  const Value atomics = counters["shared_atomics"];
  if (!(atomics > 0)) return std::nullopt;
  // Floating-point atomics are loops around a compare-and-swap, in which one thread succeeds for
  // each address. Counted on an H100, a round is six instructions, among them a load of one
  // wavefront and the swap of two.
  constexpr double instructions_per_round = 6;
  const Value words = smaller(counters["shared_atomic_bytes"] / 4 / atomics, warp_size);
  const Value retries = counters["shared_swaps"] * (1 - words / warp_size);
  const Value clashes =
      larger(counters["shared_atomic_wavefronts"] - atomics - counters["shared_swaps"], 0);

  Loads repaired = measured_loads(subject);
  repaired.scale_arithmetic(share_left(counters["instructions"], instructions_per_round * retries));
  repaired.lsu *= share_left(memory_requests(counters), 2 * retries);
  repaired.l1 *= share_left(counters["l1_wavefronts"], 3 * retries + clashes);
  const double saved = stall_share(subject, {"mio_throttle", "short_scoreboard"}) *
                       (1 - share_left(counters["l1_wavefronts"], 3 * retries + clashes));
  return at_line(
      subject.launch, samples_in({Kind::shared_atomic}),
      gain_from_less_work(subject, repaired, saved)
          .of({.summary = "Atomic operations queue for a few addresses in shared memory.",
               .evidence = fmt::format(
                   "Retries and clashes of shared atomics are {} of L1's work.",
                   format_percent(
                       (100 * smaller((3 * retries + clashes) / counters["l1_wavefronts"], 1))
                           .number())),
               .advice =
                   "Combine a warp's values with shuffles or cub::WarpReduce and let one thread do "
                   "the atomic, or give each warp its own copy of the bins."}));
}

}  // namespace

Result bank_conflicts(const Subject& subject) {
  const Readings& counters = subject.counters;
  const Value ways = conflict_ways(counters);
  const auto worst =
      worst_access(subject.launch, &WorkCounts::wavefronts, &WorkCounts::ideal_wavefronts);
  if (!(ways >= thresholds().waste_from) || (worst && !worst->wasteful)) return std::nullopt;

  Loads repaired = measured_loads(subject);
  repaired.l1 *= share_left(counters["l1_wavefronts"], conflict_wavefronts(counters));
  const double saved = stall_share(subject, {"mio_throttle", "short_scoreboard"}) * (1 - 1 / *ways);
  std::string evidence = fmt::format("Conflicts add {} to shared-memory steps, and L1 is {} busy.",
                                     format_percent(100 * (*ways - 1)),
                                     format_percent(subject.launch.speed_of_light.l1_pct));
  if (worst) evidence = worst->sentence("takes", "steps") + " " + evidence;
  return at_line(
      subject.launch, samples_in({Kind::shared_load, Kind::shared_store}),
      gain_from_less_work(subject, repaired, saved)
          .of({.summary = "Threads of a warp queue for the same banks of shared memory.",
               .evidence = evidence,
               .advice = advice_on_banks(subject, worst ? worst->taken / worst->ideal : *ways,
                                         worst ? worst->bytes : 0),
               .source = worst ? worst->place : std::nullopt}));
}

Result register_spills(const Subject& subject) {
  const auto& [launch, device, counters] = subject;
  const Value requests = counters["local_requests"];
  const Value sectors = counters["local_sectors"];
  if (!(requests > 0)) return std::nullopt;

  Loads repaired = measured_loads(subject);
  repaired.issue *= share_left(counters["instructions"], requests);
  repaired.lsu *= share_left(memory_requests(counters), requests);
  const Value shared_sectors = counters["shared_wavefronts"] * wavefront_bytes / sector_bytes;
  repaired.l1 *= share_left(sectors + counters["global_sectors"] + shared_sectors, sectors);
  shed_traffic(counters, sectors, counters["global_sectors"], repaired);
  // Local accesses mostly hit in L1, so a wait for one is far shorter than for a global one.
  constexpr double global_wait = 4;
  const double saved = stall_share(subject, {"lg_throttle", "long_scoreboard"}) *
                       *(requests / (requests + global_wait * counters["global_requests"]));
  return at_line(
      subject.launch, samples_in({Kind::local}),
      gain_from_less_work(subject, repaired, saved)
          .of({.summary = "Values that should be in registers live in local memory.",
               .evidence =
                   fmt::format("Local memory takes {} of the instructions and moves {}, against {} "
                               "for global memory.",
                               format_percent((100 * requests / counters["instructions"]).number()),
                               format_bytes(*sectors * sector_bytes),
                               format_bytes(*counters["global_sectors"] * sector_bytes)),
               .advice =
                   "Compile with -Xptxas -v. If it reports spills, relax __launch_bounds__ or "
                   "-maxrregcount, or keep fewer values live. If it reports only a stack frame, "
                   "unroll the loops that index a thread's arrays."}));
}

Result atomic_contention(const Subject& subject) {
  Result in_l2 = contended_in_l2(subject);
  return in_l2 ? in_l2 : contended_in_shared_memory(subject);
}

}  // namespace kanalyze::analysis::findings
