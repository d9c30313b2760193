#include "analysis/survey/gains.hpp"

#include <algorithm>

namespace kanalyze::analysis {
namespace {

void weigh_as_representatives(const SurveyKernel& kernel, std::vector<WeightedLaunch>& launches) {
  std::vector<WeightedLaunch> found;
  for (const Representative& representative : kernel.representatives) {
    const auto matches = [&](const WeightedLaunch& entry) {
      return entry.launch->instance == representative.instance;
    };
    // Each process that runs the kernel measures that instance.
    const auto count = static_cast<double>(std::ranges::count_if(launches, matches));
    for (const WeightedLaunch& entry : launches) {
      if (matches(entry) && representative.weight_pct > 0) {
        found.push_back({entry.launch, representative.weight_pct / count});
      }
    }
  }
  if (!found.empty()) launches = std::move(found);
}

/// What one finding would save of a kernel's time, and its wording where it saves most.
struct Saving {
  double share = 0, largest = 0;
  const Finding* finding = nullptr;
};

std::map<std::string, Saving> savings(const std::vector<WeightedLaunch>& launches) {
  std::map<std::string, Saving> by_finding;
  for (const auto& [launch, weight] : launches) {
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

}  // namespace

std::map<std::string, std::vector<WeightedLaunch>> weigh_launches(const Report& report) {
  std::map<std::string, std::vector<WeightedLaunch>> kernels;
  for (const Launch& launch : report.launches) {
    if (launch.duration_ns > 0) kernels[launch.mangled].push_back({&launch, *launch.duration_ns});
  }
  if (report.survey) {
    for (const SurveyKernel& kernel : report.survey->kernels) {
      const auto measured = kernels.find(kernel.mangled);
      if (measured != kernels.end()) weigh_as_representatives(kernel, measured->second);
    }
  }
  for (auto& [mangled, launches] : kernels) {
    double total = 0;
    for (const WeightedLaunch& entry : launches) total += entry.weight;
    for (WeightedLaunch& entry : launches) entry.weight /= total;
  }
  return kernels;
}

std::vector<Gain> rank_gains(const Report& report) {
  auto measured = weigh_launches(report);
  std::vector<Gain> gains;
  for (const SurveyKernel& kernel : report.survey->kernels) {
    for (const auto& [id, saving] : savings(measured[kernel.mangled])) {
      const double run_share = saving.share * kernel.run_pct / 100;
      gains.push_back({.kernel = kernel.kernel,
                       .label = kernel.label,
                       .finding = id,
                       .summary = saving.finding->summary,
                       .advice = saving.finding->advice,
                       .kernel_run_pct = kernel.run_pct,
                       .kernel_speedup = 1 / (1 - saving.share),
                       .saved_ns = run_share * report.survey->wall_ns,
                       .run_speedup = 1 / (1 - run_share)});
    }
  }
  std::ranges::stable_sort(gains, std::greater(), &Gain::saved_ns);
  return gains;
}

double gains_cover_pct(const Report& report) {
  auto measured = weigh_launches(report);
  double pct = 0;
  for (const SurveyKernel& kernel : report.survey->kernels) {
    for (const auto& [launch, weight] : measured[kernel.mangled]) {
      if (!launch->unknown.contains("findings")) pct += weight * kernel.kernel_time_pct;
    }
  }
  return pct;
}

std::vector<std::string> timed_differently(const Report& report) {
  // A choice, well above what clocks and the counters' own cost of a few microseconds explain.
  constexpr double from_ratio = 1.5, from_ns = 5000;
  auto measured = weigh_launches(report);
  std::vector<std::string> labels;
  for (const SurveyKernel& kernel : report.survey->kernels) {
    double then_ns = 0, now_ns = 0;
    for (const auto& [launch, weight] : measured[kernel.mangled]) {
      const auto surveyed =
          std::ranges::find(kernel.representatives, launch->instance, &Representative::instance);
      if (surveyed == kernel.representatives.end()) continue;
      then_ns += weight * surveyed->duration_ns;
      now_ns += weight * *launch->duration_ns;
    }
    const auto [shorter, longer] = std::minmax(then_ns, now_ns);
    if (longer > from_ratio * shorter && longer - shorter > from_ns) labels.push_back(kernel.label);
  }
  return labels;
}

}  // namespace kanalyze::analysis
