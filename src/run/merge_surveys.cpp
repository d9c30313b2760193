#include "run/merge_surveys.hpp"

#include <algorithm>
#include <numeric>
#include <span>
#include <utility>

#include "model/sampled_fields.hpp"

namespace kanalyze::run {
namespace {

void add(SurveyKernel& sum, const SurveyKernel& more) {
  const auto scale = [&](std::vector<Representative> chosen, double own_ns) {
    for (Representative& launch : chosen)
      launch.weight_pct *= own_ns / (sum.total_ns + more.total_ns);
    return chosen;
  };
  sum.representatives = scale(sum.representatives, sum.total_ns);
  std::ranges::move(scale(more.representatives, more.total_ns),
                    std::back_inserter(sum.representatives));
  sum.launches += more.launches;
  sum.total_ns += more.total_ns;
  sum.mean_ns = sum.total_ns / static_cast<double>(sum.launches);
  sum.min_ns = std::min(sum.min_ns, more.min_ns);
  sum.max_ns = std::max(sum.max_ns, more.max_ns);
}

void add(SurveyCopies& sum, const SurveyCopies& more) {
  sum.count += more.count;
  sum.bytes += more.bytes;
  sum.total_ns += more.total_ns;
  if (sum.total_ns > 0) sum.bytes_per_s = static_cast<double>(sum.bytes) / sum.total_ns * 1e9;
}

void add(SurveyCalls& sum, const SurveyCalls& more) {
  sum.calls += more.calls;
  sum.total_ns += more.total_ns;
  sum.max_ns = std::max(sum.max_ns, more.max_ns);
}

template <class Item, class Key>
void add_all(std::vector<Item>& sums, const std::vector<Item>& more, Key key) {
  for (const Item& item : more) {
    const auto found = std::ranges::find(sums, std::invoke(key, item), key);
    found != sums.end() ? add(*found, item) : sums.push_back(item);
  }
  std::ranges::stable_sort(sums, std::greater(), &Item::total_ns);
}

template <class Place>
void renumber_groups(std::vector<GpuSampling>& sampling, const Place& place) {
  for (GpuSampling& gpu : sampling) {
    for (std::optional<int>& group : gpu.timeline.groups) {
      if (group) group = place(*group);
    }
  }
}

void add(SurveyPart& sum, SurveyPart& part) {
  Survey &all = sum.survey, &more = part.survey;
  all.processes += more.processes;
  all.contexts += more.contexts;
  all.streams += more.streams;
  all.launches += more.launches;
  all.api_ns += more.api_ns;
  all.dropped_records += more.dropped_records;
  all.unknown.merge(more.unknown);
  for (SurveyKernel& kernel : more.kernels) {
    kernel.critical_ns.reset();
    kernel.shortening.reset();
  }
  add_all(all.kernels, more.kernels, &SurveyKernel::mangled);
  add_all(all.copies, more.copies,
          [](auto& copies) { return std::pair(copies.direction, copies.pageable); });
  add_all(all.api, more.api, &SurveyCalls::name);
  add_all(all.waits, more.waits, &SurveyCalls::name);
  renumber_groups(part.sampling,
                  [&](int group) { return group + static_cast<int>(all.groups.size()); });
  for (SurveyGroup& group : more.groups) {
    group.critical_ns = group.step_launches = group.step_ns = group.step_critical_ns = std::nullopt;
    all.groups.push_back(std::move(group));
  }
  std::ranges::move(more.gpus, std::back_inserter(all.gpus));
  // Each keeps its samples, since the reports need not be of the same time.
  std::ranges::move(part.sampling, std::back_inserter(sum.sampling));
}

void sort_groups(SurveyPart& sum) {
  std::vector<SurveyGroup> groups = std::exchange(sum.survey.groups, {});
  std::vector<int> order(groups.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int i) { return groups[i].total_ns; });
  std::map<int, std::optional<int>> places;
  for (const int i : order) {
    places[i] = static_cast<int>(sum.survey.groups.size());
    sum.survey.groups.push_back(std::move(groups[i]));
  }
  renumber_groups(sum.sampling, [&](int group) { return places[group]; });
}

}  // namespace

SurveyPart merge_surveys(std::vector<SurveyPart> parts) {
  std::ranges::stable_sort(parts, std::greater(),
                           [](auto& part) { return part.survey.time.kernels_ns; });
  SurveyPart sum = std::move(parts.front());
  for (SurveyPart& part : std::span(parts).subspan(1)) add(sum, part);
  sort_groups(sum);

  Survey& survey = sum.survey;
  double total_ns = 0;
  for (const SurveyKernel& kernel : survey.kernels) total_ns += kernel.total_ns;
  for (SurveyKernel& kernel : survey.kernels) {
    if (total_ns <= 0 || survey.wall_ns <= 0) break;
    kernel.kernel_time_pct = 100 * kernel.total_ns / total_ns;
    kernel.run_pct = kernel.kernel_time_pct * survey.time.kernels_ns / survey.wall_ns;
  }
  roll_up_sampled(survey);
  return sum;
}

}  // namespace kanalyze::run
