#include "analysis/survey/groups.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace kanalyze::analysis {
namespace {

using activity::Event;

constexpr double fine_bands_per_doubling = 8;
// Launches of a few microseconds vary by this much whatever their work.
constexpr double jitter_ns = 3000;
// A group spans at most a factor of 1.5, and ends earlier at two empty bands in a row.
constexpr int widest_group = 5, widest_gap = 2;
// Shapes that follow the data, such as a growing batch, would otherwise give a group a launch.
constexpr std::size_t most_shapes = 64;

int band_of(const Event& kernel) {
  const auto duration_ns = static_cast<double>(kernel.end_ns - kernel.start_ns);
  return static_cast<int>(fine_bands_per_doubling * std::log2(duration_ns + jitter_ns));
}

Dim3 widened(const std::array<std::int32_t, 3>& size) { return {size[0], size[1], size[2]}; }

SurveyGroup describe(const activity::Process& process, const Event& kernel) {
  SurveyGroup group{.mangled = process.kernels[kernel.name],
                    .device = process.devices.at(kernel.device)};
  if (kernel.shape > 0) {
    group.grid = widened(process.shapes[kernel.shape - 1].grid);
    group.block = widened(process.shapes[kernel.shape - 1].block);
  }
  if (kernel.origin > 0 && kernel.origin <= process.origins.size()) {
    group.origin = process.origins[kernel.origin - 1];
  }
  return group;
}

}  // namespace

Grouping::Key Grouping::key_of(std::size_t process, const Event& kernel) {
  return {process, kernel.device, kernel.name, kernel.shape, kernel.origin};
}

Grouping::Grouping(const activity::Run& run, Survey& survey) {
  tally(run);
  std::map<std::string_view, const SurveyKernel*> kernels;
  for (const SurveyKernel& kernel : survey.kernels) kernels[kernel.mangled] = &kernel;
  std::vector<SurveyGroup> groups;
  for (Site& site : sites_) {
    const SurveyKernel& kernel = *kernels.at(site.description.mangled);
    site.description.kernel = kernel.kernel;
    site.description.label = kernel.label;
    split(site, groups);
  }

  std::vector<int> order(groups.size()), places(groups.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int i) { return groups[i].total_ns; });
  survey.groups.clear();
  for (const int i : order) {
    places[i] = static_cast<int>(survey.groups.size());
    survey.groups.push_back(std::move(groups[i]));
  }
  for (Site& site : sites_) {
    for (auto& [index, band] : site.bands) band.group = places[band.group];
  }
}

void Grouping::tally(const activity::Run& run) {
  using Caller = std::tuple<std::string, int, std::optional<Origin>>;
  using Size = std::pair<std::optional<Dim3>, std::optional<Dim3>>;
  std::map<Caller, std::map<Size, std::size_t>> known;
  const auto site_of = [&](SurveyGroup group) {
    auto& sizes = known[{group.mangled, group.device, group.origin}];
    if (sizes.size() >= most_shapes && !sizes.contains({group.grid, group.block})) {
      group.grid = group.block = std::nullopt;
    }
    const auto [entry, is_new] = sizes.try_emplace({group.grid, group.block}, sites_.size());
    if (is_new) sites_.push_back({std::move(group)});
    return entry->second;
  };
  run.for_each_event([&](std::size_t process, const Event& event) {
    if (event.kind != activity::Kind::kernel) return;
    const auto [entry, is_new] = site_indices_.try_emplace(key_of(process, event));
    if (is_new) entry->second = site_of(describe(run.processes[process], event));
    Band& band = sites_[entry->second].bands[band_of(event)];
    ++band.launches;
    band.total_ns += static_cast<double>(event.end_ns - event.start_ns);
  });
}

/// Each group forms around the fullest band that is left, so that no cut goes through a peak.
void Grouping::split(Site& site, std::vector<SurveyGroup>& groups) {
  std::map<int, Band*> left;
  for (auto& [index, band] : site.bands) left[index] = &band;
  while (!left.empty()) {
    auto first =
        std::ranges::max_element(left, {}, [](auto& band) { return band.second->total_ns; });
    auto last = first;
    const int peak = first->first;
    const auto joins = [&](auto inner, auto outer) {
      return std::abs(outer->first - inner->first) <= widest_gap &&
             std::abs(outer->first - peak) <= widest_group / 2;
    };
    while (first != left.begin() && joins(first, std::prev(first))) --first;
    while (std::next(last) != left.end() && joins(last, std::next(last))) ++last;

    SurveyGroup& group = groups.emplace_back(site.description);
    for (++last; first != last; first = left.erase(first)) {
      Band& band = *first->second;
      band.group = static_cast<int>(groups.size()) - 1;
      group.launches += band.launches;
      group.total_ns += band.total_ns;
    }
  }
}

int Grouping::of(std::size_t process, const Event& kernel) const {
  return sites_[site_indices_.at(key_of(process, kernel))].bands.at(band_of(kernel)).group;
}

}  // namespace kanalyze::analysis
