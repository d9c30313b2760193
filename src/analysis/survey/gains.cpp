#include "analysis/survey/gains.hpp"

#include <algorithm>
#include <cmath>

namespace kanalyze::analysis {
namespace {

/// A choice, well above what clocks and the counters' own cost of a few microseconds explain.
bool differ_much(double one_ns, double other_ns) {
  constexpr double from_ratio = 1.5, from_ns = 5000;
  const auto [shorter, longer] = std::minmax(one_ns, other_ns);
  return longer > from_ratio * shorter && longer - shorter > from_ns;
}

/// Every process measures the chosen instance, and they may do different work in it. Pids change
/// between runs, so the rank tells them apart, and failing that the duration.
const Launch* find_again(const Representative& wanted, const std::string& mangled,
                         const std::vector<WeightedLaunch>& launches, const Report& report) {
  const auto fits = [&](const auto& launch) {
    return launch.instance == wanted.instance && (!wanted.rank || launch.rank == wanted.rank) &&
           launch.mangled == mangled;
  };
  const auto distance = [&](const Launch* launch) {
    return std::abs(std::log(*launch->duration_ns / (wanted.duration_ns + 1)));
  };
  const Launch* best = nullptr;
  for (const WeightedLaunch& entry : launches) {
    if (fits(*entry.launch) && (best == nullptr || distance(entry.launch) < distance(best)))
      best = entry.launch;
  }
  const bool was_lost = best != nullptr && differ_much(*best->duration_ns, wanted.duration_ns) &&
                        std::ranges::any_of(report.unmeasured, fits);
  return was_lost ? nullptr : best;
}

/// What one finding would save of a kernel's time, and its wording where it saves most.
struct Saving {
  double share = 0, largest = 0;
  const Finding* finding = nullptr;
};

std::map<std::string, Saving> savings(const std::vector<WeightedLaunch>& launches) {
  std::map<std::string, Saving> by_finding;
  for (const auto& [launch, weight, surveyed] : launches) {
    for (const Finding& finding : launch->findings) {
      if (finding.estimated_speedup.value_or(1) <= 1) continue;
      const double share = weight * (1 - 1 / *finding.estimated_speedup);
      Saving& saving = by_finding[finding.id];
      saving.share += share;
      if (share >= saving.largest) saving = {saving.share, share, &finding};
    }
  }
  return by_finding;
}

/// Between the points of a Shortening.
double saved_at(const std::array<double, 4>& curve, double share) {
  const double place = std::clamp(share, 0.0, 1.0) * 4;
  const auto above = std::min<std::size_t>(static_cast<std::size_t>(place), 3);
  return std::lerp(above > 0 ? curve[above - 1] : 0, curve[above],
                   place - static_cast<double>(above));
}

/// What the run saves when the share `share` of a kernel's time goes. Old reports have no path.
double run_saved_ns(const Survey& survey, const SurveyKernel& kernel, double share) {
  if (kernel.shortening) return saved_at(kernel.shortening->run_ns, share);
  return share * kernel.critical_ns.value_or(kernel.run_pct / 100 * survey.wall_ns);
}

double step_saved_ns(const Survey& survey, const SurveyKernel& kernel, double share) {
  if (kernel.shortening && kernel.shortening->step_ns) {
    return saved_at(*kernel.shortening->step_ns, share);
  }
  double critical_ns = 0;
  for (const SurveyGroup& group : survey.groups) {
    if (group.mangled == kernel.mangled) critical_ns += group.step_critical_ns.value_or(0);
  }
  return share * critical_ns;
}

}  // namespace

std::map<std::string, std::vector<WeightedLaunch>> weigh_launches(const Report& report) {
  std::map<std::string, std::vector<WeightedLaunch>> kernels;
  for (const Launch& launch : report.launches) {
    if (launch.duration_ns > 0) kernels[launch.mangled].push_back({&launch, *launch.duration_ns});
  }
  for (auto& [mangled, launches] : kernels) {
    double total = 0;
    for (const WeightedLaunch& entry : launches) total += entry.weight;
    for (WeightedLaunch& entry : launches) entry.weight /= total;
  }
  if (!report.survey) return kernels;
  for (const SurveyKernel& kernel : report.survey->kernels) {
    const auto measured = kernels.find(kernel.mangled);
    if (measured == kernels.end() || kernel.representatives.empty()) continue;
    std::vector<WeightedLaunch> found;
    for (const Representative& wanted : kernel.representatives) {
      if (const Launch* launch = find_again(wanted, kernel.mangled, measured->second, report)) {
        found.push_back({launch, wanted.weight_pct / 100, &wanted});
      }
    }
    measured->second = std::move(found);
  }
  return kernels;
}

std::vector<Gain> rank_gains(const Report& report) {
  auto measured = weigh_launches(report);
  std::vector<Gain> gains;
  const Survey& survey = *report.survey;
  for (const SurveyKernel& kernel : survey.kernels) {
    for (const auto& [id, saving] : savings(measured[kernel.mangled])) {
      const double saved_ns = run_saved_ns(survey, kernel, saving.share);
      gains.push_back({.kernel = kernel.kernel,
                       .label = kernel.label,
                       .finding = id,
                       .summary = saving.finding->summary,
                       .advice = saving.finding->advice,
                       .kernel_run_pct = kernel.run_pct,
                       .kernel_speedup = 1 / (1 - saving.share),
                       .saved_ns = saved_ns,
                       .run_speedup = saved_ns > 0 ? 1 / (1 - saved_ns / survey.wall_ns) : 1});
      if (!survey.steps) continue;
      // The replay is of a mean step, which may be longer than the median one.
      const double step_ns = survey.steps->duration_ns;
      Gain& gain = gains.back();
      gain.step_saved_ns =
          std::min(step_saved_ns(survey, kernel, saving.share), saving.share * step_ns);
      gain.step_speedup = step_ns / (step_ns - *gain.step_saved_ns);
    }
  }
  std::ranges::stable_sort(gains, std::greater(), [](const Gain& gain) {
    return std::pair(gain.step_saved_ns, gain.saved_ns);
  });
  return gains;
}

double gains_cover_pct(const Report& report) {
  auto measured = weigh_launches(report);
  double pct = 0;
  for (const SurveyKernel& kernel : report.survey->kernels) {
    for (const auto& [launch, weight, surveyed] : measured[kernel.mangled]) {
      if (!launch->unknown.contains("findings")) pct += weight * kernel.kernel_time_pct;
    }
  }
  return pct;
}

std::vector<std::string> timed_differently(const Report& report) {
  auto measured = weigh_launches(report);
  std::vector<std::string> labels;
  for (const SurveyKernel& kernel : report.survey->kernels) {
    double then_ns = 0, now_ns = 0, weights = 0;
    for (const auto& [launch, weight, surveyed] : measured[kernel.mangled]) {
      if (surveyed == nullptr) continue;
      then_ns += weight * surveyed->duration_ns;
      now_ns += weight * *launch->duration_ns;
      weights += weight;
    }
    if (weights > 0 && differ_much(then_ns / weights, now_ns / weights))
      labels.push_back(kernel.label);
  }
  return labels;
}

}  // namespace kanalyze::analysis
