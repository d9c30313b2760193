#include "analysis/rollup.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <numeric>
#include <unordered_map>

#include "analysis/labels.hpp"
#include "base/units.hpp"
#include "metrics/thresholds.hpp"

namespace kanalyze::analysis {
namespace {

using Group = std::vector<const Launch*>;

std::vector<Group> group_by_kernel(const std::vector<Launch>& launches) {
  std::vector<Group> groups;
  std::unordered_map<std::string_view, std::size_t> index;
  for (const auto& launch : launches) {
    const std::string& key = launch.mangled.empty() ? launch.kernel : launch.mangled;
    const auto [entry, added] = index.try_emplace(key, groups.size());
    if (added) groups.emplace_back();
    groups[entry->second].push_back(&launch);
  }
  return groups;
}

/// A launch's weight in averages. Launches with no duration count alike, and for next to nothing.
double weight(const Launch* launch) { return std::max(launch->duration_ns.value_or(0), 1e-9); }

double total_weight(const Group& group) {
  return std::transform_reduce(group.begin(), group.end(), 0.0, std::plus(), weight);
}

void add_durations(const Group& group, KernelSummary& row) {
  std::vector<double> durations;
  for (const Launch* launch : group) {
    if (launch->duration_ns) durations.push_back(*launch->duration_ns);
  }
  if (durations.empty()) return;
  std::ranges::sort(durations);
  const std::size_t count = durations.size();
  const double median = std::midpoint(durations[(count - 1) / 2], durations[count / 2]);
  row.total_duration_ns = std::accumulate(durations.begin(), durations.end(), 0.0);
  row.median_duration_ns = median;
  row.min_duration_ns = durations.front();
  row.max_duration_ns = durations.back();
  if (median > 0) row.duration_spread_pct = 100 * (durations.back() - durations.front()) / median;
}

SpeedOfLight weighted_percentages(const Group& group) {
  constexpr std::size_t count = field_names<SpeedOfLight>().size();
  std::array<double, count> sums{};
  std::array<double, count> weights{};
  for (const Launch* launch : group) {
    std::size_t i = 0;
    for_each_field(launch->speed_of_light, [&](std::string_view, const Number& pct) {
      sums[i] += pct.value_or(0) * weight(launch);
      weights[i++] += pct ? weight(launch) : 0;
    });
  }
  SpeedOfLight mean;
  std::size_t i = 0;
  for_each_field(mean, [&](std::string_view, Number& pct) {
    if (weights[i] > 0) pct = sums[i] / weights[i];
    ++i;
  });
  return mean;
}

/// The verdict that holds for most of the time, in the words of its median launch.
Verdict prevailing_verdict(const Group& group, bool has_findings) {
  std::map<std::string_view, Group> by_limiter;
  for (const Launch* launch : group) {
    if (launch->verdict.limiter) by_limiter[*launch->verdict.limiter].push_back(launch);
  }
  if (by_limiter.empty()) return group.front()->verdict;
  Group& most = std::ranges::max_element(by_limiter, {}, [](const auto& entry) {
                  return total_weight(entry.second);
                })->second;
  // A kernel that gets advice must not be told in the same row that it is at its roof.
  const auto below_roof = std::ranges::partition(
      most, [&](const Launch* launch) { return has_findings && launch->verdict.at_roof; });
  const auto examples =
      below_roof.empty() ? std::ranges::subrange(most.begin(), most.end()) : below_roof;
  const auto median = examples.begin() + std::ssize(examples) / 2;
  std::ranges::nth_element(examples, median, {}, weight);
  Verdict verdict = (*median)->verdict;
  if (most.size() < group.size()) {
    verdict.reason += fmt::format(" This verdict holds for {} of {}, with {} of the time.",
                                  format_count(std::ssize(most)),
                                  counted(std::ssize(group), "launch", "launches"),
                                  format_percent(100 * total_weight(most) / total_weight(group)));
  }
  return verdict;
}

/// Each finding with its gain over all the launches, in the words of the one that gains most.
std::vector<Finding> pooled_findings(const Group& group) {
  struct Pool {
    const Finding* example = nullptr;
    double example_saved = 0, weight = 0;
    double saved = 0, least_saved = 0, most_saved = 0;
  };
  std::map<std::string_view, Pool> pools;
  for (const Launch* launch : group) {
    const auto saved_by = [&](double speedup) { return weight(launch) * (1 - 1 / speedup); };
    for (const Finding& finding : launch->findings) {
      const double saved = saved_by(finding.estimated_speedup.value_or(1));
      const auto [low, high] = finding.speedup_range.value_or(std::array{1.0, 1.0});
      Pool& pool = pools[finding.id];
      pool.weight += weight(launch);
      pool.saved += saved;
      pool.least_saved += saved_by(low);
      pool.most_saved += saved_by(high);
      if (saved < pool.example_saved) continue;
      pool.example = &finding;
      pool.example_saved = saved;
    }
  }
  const double total = total_weight(group);
  const auto speedup = [&](double saved) { return total / (total - saved); };
  std::vector<Finding> findings;
  for (const auto& [id, pool] : pools) {
    if (!pool.example->estimated_speedup) {
      if (pool.weight >= total / 2) findings.push_back(*pool.example);
    } else if (speedup(pool.saved) >= metrics::thresholds().finding_from_speedup) {
      Finding& pooled = findings.emplace_back(*pool.example);
      pooled.estimated_speedup = speedup(pool.saved);
      pooled.speedup_range = {speedup(pool.least_saved), speedup(pool.most_saved)};
    }
  }
  std::ranges::stable_sort(findings, std::greater(), &Finding::estimated_speedup);
  return findings;
}

std::vector<RankShare> rank_shares(const Group& group) {
  std::map<int, RankShare> by_rank;
  for (const Launch* launch : group) {
    if (!launch->rank) continue;
    RankShare& share = by_rank.try_emplace(*launch->rank, RankShare{*launch->rank}).first->second;
    ++share.launches;
    if (launch->duration_ns) {
      share.total_duration_ns = share.total_duration_ns.value_or(0) + *launch->duration_ns;
    }
  }
  std::vector<RankShare> shares;
  shares.reserve(by_rank.size());
  for (const auto& [rank, share] : by_rank) shares.push_back(share);
  return shares;
}

KernelSummary summarise(const Group& group) {
  KernelSummary row;
  row.kernel = group.front()->kernel;
  row.mangled = group.front()->mangled;
  row.launches = std::ssize(group);
  add_durations(group, row);
  row.estimated = std::ranges::any_of(group, &Launch::estimated);
  row.speed_of_light = weighted_percentages(group);
  row.findings = pooled_findings(group);
  row.verdict = prevailing_verdict(group, !row.findings.empty());
  row.verdict.at_roof = row.verdict.at_roof && row.findings.empty();
  row.ranks = rank_shares(group);
  for (const Launch* launch : group) {
    if (launch->replay_matched && row.replay_matched != false)
      row.replay_matched = launch->replay_matched;
  }
  return row;
}

}  // namespace

std::vector<KernelSummary> roll_up(const std::vector<Launch>& launches) {
  const auto groups = group_by_kernel(launches);
  auto labels = kernel_labels(groups);
  std::vector<KernelSummary> rows;
  rows.reserve(groups.size());
  for (std::size_t i = 0; i < groups.size(); ++i) {
    rows.push_back(summarise(groups[i]));
    rows.back().label = std::move(labels[i]);
  }
  std::ranges::stable_sort(rows, std::greater(), &KernelSummary::total_duration_ns);
  return rows;
}

}  // namespace kanalyze::analysis
