#include "analysis/sampled/evidence.hpp"

#include <algorithm>

namespace kanalyze::analysis {
namespace {

constexpr std::size_t most_stretches = 48;
constexpr int parts_of_run = 16;

}  // namespace

void Evidence::add(Stretch stretch) {
  if (stretch.samples.empty() || stretch.pieces.empty()) return;
  const std::int64_t from_ns = stretch.samples.front().start_ns;
  const std::int64_t to_ns = stretch.samples.back().end_ns;
  Shelf& shelf = shelves_[stretch.samples.front().interval_ns];
  Kept& added = shelf.kept.emplace_back(Kept{std::move(stretch)});
  for (const Piece& piece : added.stretch.pieces) {
    const std::int64_t ns = std::min(piece.end_ns, to_ns) - std::max(piece.start_ns, from_ns);
    if (ns > 0) added.work_ns[piece.work] += static_cast<double>(ns);
  }
  const std::int64_t part = parts_of_run * (to_ns - start_ns_) / (end_ns_ - start_ns_ + 1);
  added.work_ns[-1 - static_cast<int>(std::max<std::int64_t>(part, 0))] = 1;
  for (const auto& [work, ns] : added.work_ns) shelf.work_ns[work] += ns;
  if (shelf.kept.size() <= most_stretches) return;

  const auto loss = [&](const Kept& kept) {
    double most = 0;
    for (const auto& [work, ns] : kept.work_ns) most = std::max(most, ns / shelf.work_ns[work]);
    return most;
  };
  const auto least = std::ranges::min_element(shelf.kept, {}, loss);
  for (const auto& [work, ns] : least->work_ns) shelf.work_ns[work] -= ns;
  shelf.kept.erase(least);
}

std::vector<Stretch> Evidence::take() && {
  std::vector<Stretch> all;
  for (auto& [interval_ns, shelf] : shelves_) {
    for (Kept& kept : shelf.kept) all.push_back(std::move(kept.stretch));
  }
  return all;
}

}  // namespace kanalyze::analysis
