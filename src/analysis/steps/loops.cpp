#include "analysis/steps/loops.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <tuple>

namespace kanalyze::analysis {
namespace {

// The thresholds here are choices, checked on the programs of bench/steps.py.

constexpr std::int64_t launch_weight_ns = 5000;
// A step has to fit in memory.
constexpr std::int64_t most_launches = 250'000;

/// The finaliser of SplitMix64.
std::uint64_t hash(std::uint64_t value) {
  value += 0x9e3779b97f4a7c15;
  value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
  value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
  return value ^ (value >> 31);
}

double ratio(std::int64_t part, std::int64_t whole) {
  return static_cast<double>(part) / static_cast<double>(std::max<std::int64_t>(whole, 1));
}

int variety(const Loop& loop) {
  return static_cast<int>(std::ranges::count_if(loop.round.kernels, [](auto n) { return n > 0; }));
}

/// With the last round, which no anchor closes.
std::int64_t whole_weight_ns(const Loop& loop) {
  return loop.weight_ns + loop.weight_ns / loop.rounds;
}

bool same_level(const Loop& a, const Loop& b) {
  const auto [fewer, more] = std::minmax(a.round.launches, b.round.launches);
  return 2 * more < 3 * fewer;
}

/// Autotuning and loading weights are loops too, but of few kernels, and the program goes on.
double merit(const Loop& loop, std::int64_t total_ns) {
  const std::int64_t rest_ns = total_ns - loop.to_ns - loop.weight_ns / loop.rounds;
  return static_cast<double>(whole_weight_ns(loop)) * std::sqrt(variety(loop)) *
         (ratio(rest_ns, whole_weight_ns(loop)) < 0.1 ? 2 : 1);
}

/// Whether `inner` is the step and `outer` an epoch or a period of output, as opposed to `inner`
/// being a layer or a stage. `own_kernels` run once in a round of `outer`.
bool is_the_step(const Loop& inner, const Loop& outer, std::int64_t own_kernels) {
  const double share = ratio(inner.weight_ns, inner.to_ns - inner.from_ns);
  const double rounds = share * ratio(outer.round.launches, inner.round.launches);
  const bool ends_in_a_wait = ratio(inner.rounds_with_waits, inner.rounds) >= 0.9;
  const bool is_long = inner.round.launches >= 20;
  if (rounds >= 100) return share >= 0.4;
  if (rounds >= 7) return (ends_in_a_wait || (is_long && own_kernels <= 3)) && share >= 0.8;
  return share >= 0.9 && is_long && (ends_in_a_wait || own_kernels == 0);
}

/// Among loops that lie in each other, the longest rounds first.
Loop choose_level(const std::vector<Loop>& nest) {
  const Loop* level = &nest.front();
  const auto own_kernels = [&] {
    return std::ranges::count_if(
        nest, [&](const Loop& loop) { return loop.by_kernel && same_level(loop, *level); });
  };
  std::int64_t kernels = own_kernels();
  for (const Loop& inner : nest) {
    if (same_level(inner, *level) || !is_the_step(inner, *level, kernels)) continue;
    level = &inner;
    kernels = own_kernels();
  }
  // The anchor that comes first is where the program's own loop begins.
  std::int64_t most_rounds = 0;
  for (const Loop& loop : nest) {
    if (same_level(loop, *level)) most_rounds = std::max(most_rounds, loop.rounds);
  }
  return *std::ranges::min_element(nest, {}, [&](const Loop& loop) {
    return std::tuple(!same_level(loop, *level), ratio(loop.rounds, most_rounds) < 0.95,
                      loop.from_ns, !loop.by_kernel);
  });
}

}  // namespace

Mix Mix::operator-(const Mix& earlier) const {
  Mix between{
      {}, launches - earlier.launches, waits - earlier.waits, weight_ns - earlier.weight_ns};
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    between.kernels[i] = kernels[i] - earlier.kernels[i];
  }
  return between;
}

bool Mix::resembles(const Mix& other) const {
  if (launches == 0 || launches > most_launches || other.launches > most_launches) return false;
  int different = 0;
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    different += std::abs(static_cast<int>(kernels[i]) - static_cast<int>(other.kernels[i]));
  }
  return ratio(different, launches + other.launches) < 0.2;
}

std::optional<LaunchSequence::Keys> LaunchSequence::keys_of(const Request& request) const {
  std::uint64_t kernel = 0, shaped = 0, placed = 0;
  for (const activity::Event& work : request.work) {
    if (work.kind != activity::Kind::kernel) continue;
    kernel += hash(work.name);
    shaped += hash(hash(work.name) + work.shape);
    placed += hash(hash(hash(work.name)) + work.origin);
  }
  if (kernel == 0) return std::nullopt;
  const Strand& strand = strands_.at(strand_of(request));
  const auto last = strand.last_launches.find(kernel);
  const std::int64_t ago = last != strand.last_launches.end() ? strand.launches - last->second : 0;
  return Keys{kernel, shaped, placed, hash(kernel + hash(strand.last_key)),
              hash(~kernel + std::bit_width(static_cast<std::uint64_t>(ago)))};
}

std::size_t LaunchSequence::strand_of(const Request& request) const {
  if (const auto known = by_stream_.find(request.work[0].lane); known != by_stream_.end())
    return known->second;
  const auto known = by_thread_.find(request.call.lane);
  return known != by_thread_.end() ? known->second : next_strand_;
}

LaunchSequence::Strand& LaunchSequence::join_strand(const Request& request) {
  const std::size_t index = strand_of(request);
  if (index == next_strand_) next_strand_ = (next_strand_ + 1) % most_strands;
  if (by_stream_.size() + by_thread_.size() > most_lanes) {
    by_stream_.clear();
    by_thread_.clear();
  }
  by_stream_[request.work[0].lane] = by_thread_[request.call.lane] = index;
  return strands_.at(index);
}

void LaunchSequence::add(const Request& request, const std::optional<Keys>& keys) {
  if (request.makes_host_wait()) ++total_.waits;
  if (!keys) return;
  Strand& strand = join_strand(request);
  strand.last_key = keys->front();
  strand.last_launches[strand.last_key] = strand.launches;
  for (const activity::Event& work : request.work) {
    if (work.kind != activity::Kind::kernel) continue;
    std::uint64_t variant = hash(work.name);
    if (work.shape > 0) {
      // An autotuner's variants share a name.
      const activity::Shape& shape = shapes_[work.shape - 1];
      variant = hash(hash(hash(variant + shape.block[0]) + shape.shared_bytes) +
                     shape.registers_per_thread);
    }
    ++total_.kernels[variant % total_.kernels.size()];
    ++total_.launches;
    ++strand.launches;
    total_.weight_ns += duration_of(work) + launch_weight_ns;
  }
}

void LoopFinder::add(const Request& request) {
  const auto keys = sequence_.keys_of(request);
  if (keys) {
    for (const std::uint64_t& key : *keys) see(key, &key == keys->data());
    if (anchors_.size() > most_anchors_) forget_stale_anchors();
  }
  sequence_.add(request, keys);
}

void LoopFinder::see(std::uint64_t key, bool by_kernel) {
  const Mix& now = sequence_.total();
  const auto [entry, is_new] = anchors_.try_emplace(key);
  Anchor& anchor = entry->second;
  const Mix round = is_new ? Mix() : now - anchor.at;
  Loop& loop = anchor.current;
  const auto count = [&](const Mix& counted) {
    ++loop.rounds;
    loop.rounds_with_waits += counted.waits > 0 ? 1 : 0;
    loop.weight_ns += counted.weight_ns;
    loop.to_ns = now.weight_ns;
  };
  if (loop.round.resembles(round)) {
    count(round);
  } else if (anchor.last_round.resembles(round)) {
    if (loop.weight_ns > anchor.best.weight_ns) anchor.best = loop;
    loop = {key, by_kernel, round};
    loop.from_ns = anchor.at.weight_ns - anchor.last_round.weight_ns;
    count(anchor.last_round);
    count(round);
  }
  anchor.at = now;
  anchor.last_round = round;
}

/// Grids that follow the data make new anchors without end.
void LoopFinder::forget_stale_anchors() {
  std::vector<std::int64_t> places;
  places.reserve(anchors_.size());
  for (const auto& [key, anchor] : anchors_) places.push_back(anchor.at.launches);
  const auto middle = places.begin() + std::ssize(places) / 2;
  std::ranges::nth_element(places, middle);
  std::erase_if(anchors_, [&](const auto& entry) {
    const Anchor& anchor = entry.second;
    return anchor.at.launches < *middle &&
           ratio(std::max(anchor.current.weight_ns, anchor.best.weight_ns), weight_ns()) < 0.05;
  });
  most_anchors_ = std::max(most_anchors_, anchors_.size() * 5 / 4);
}

std::optional<Loop> LoopFinder::step() const {
  std::vector<Loop> loops;
  for (const auto& [key, anchor] : anchors_) {
    const Loop& loop =
        anchor.current.weight_ns >= anchor.best.weight_ns ? anchor.current : anchor.best;
    if (loop.rounds > 0) loops.push_back(loop);
  }
  if (loops.empty()) return std::nullopt;
  std::ranges::sort(loops, {}, [](const Loop& loop) {
    return std::tuple(-loop.round.launches, -loop.weight_ns, loop.anchor);
  });
  const Loop main = *std::ranges::max_element(
      loops, {}, [&](const Loop& loop) { return merit(loop, weight_ns()); });
  std::erase_if(loops, [&](const Loop& loop) {
    const std::int64_t shared_ns =
        std::min(loop.to_ns, main.to_ns) - std::max(loop.from_ns, main.from_ns);
    return ratio(shared_ns, std::min(loop.to_ns - loop.from_ns, main.to_ns - main.from_ns)) < 0.5 ||
           ratio(whole_weight_ns(loop), whole_weight_ns(main)) < 0.5;
  });
  const Loop step = choose_level(loops);
  const double of_all = ratio(whole_weight_ns(step), weight_ns());
  const double of_rest = ratio(whole_weight_ns(step), weight_ns() - step.from_ns);
  // The last of a benchmark's several loops also follows much else, but has one or two kernels.
  const bool follows_warm_up =
      of_rest >= 0.5 && variety(step) >= 3 && of_all >= (variety(step) >= 5 ? 0.01 : 0.05);
  return of_all >= 1.0 / 3 || follows_warm_up ? std::optional(step) : std::nullopt;
}

}  // namespace kanalyze::analysis
