#include "analysis/projection/project.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "analysis/projection/catalogue.hpp"
#include "analysis/projection/launch_model.hpp"
#include "analysis/projection/run_model.hpp"
#include "analysis/survey/gains.hpp"
#include "base/text.hpp"
#include "base/version.hpp"
#include "kanalyze/error.hpp"
#include "metrics/thresholds.hpp"

namespace kanalyze::analysis {
namespace {

constexpr std::size_t most_gains = 5;
// A smaller gain is well inside the model's error.
constexpr double gain_from_speedup = 1.01;

struct Source {
  explicit Source(const Device& device) : model(model_of(device)), counters(device) {}
  GpuModel model;
  Readings counters;
};

/// The kernels with their measured time: the survey's where there is one, since it has them all.
std::vector<ProjectedKernel> list_kernels(const Report& report) {
  std::vector<ProjectedKernel> kernels;
  if (report.survey) {
    for (const SurveyKernel& row : report.survey->kernels) {
      kernels.push_back({row.kernel, row.mangled, row.label, row.launches, row.total_ns});
    }
  } else {
    for (const KernelSummary& row : report.kernels) {
      kernels.push_back({row.kernel, row.mangled, row.label, row.launches, row.total_duration_ns});
    }
  }
  std::ranges::stable_sort(kernels, std::greater(), &ProjectedKernel::measured_ns);
  return kernels;
}

void estimate_kernel(ProjectedKernel& kernel, const std::vector<WeightedLaunch>& launches,
                     std::deque<Source>& sources, const GpuModel& target) {
  double weight = 0, scaled = 0;
  std::map<std::pair<std::string_view, std::optional<std::string_view>>, double> time_by_bounds;
  for (const WeightedLaunch& entry : launches) {
    const Launch& launch = *entry.launch;
    if (launch.device < 0 || launch.device >= std::ssize(sources)) continue;
    if (const auto type = missing_tensor_type(launch, target)) {
      kernel.unknown = fmt::format("the tensor cores of the {} lack {}", target.name, *type);
      return;
    }
    Source& source = sources[launch.device];
    source.counters.load(launch);
    const auto estimate = estimate_launch(launch, source.counters, source.model, target);
    if (!estimate) continue;
    const double share = entry.weight * estimate->duration_ns / *launch.duration_ns;
    weight += entry.weight;
    scaled += share;
    time_by_bounds[{estimate->bound, estimate->secondary}] += share;
  }
  if (!(scaled > 0) || !(kernel.measured_ns > 0)) {
    kernel.unknown = launches.empty() ? "not measured with counters"
                                      : "its SM, L2 or DRAM percentage is unknown";
    return;
  }
  kernel.estimated_speedup = weight / scaled;
  kernel.estimated_ns = *kernel.measured_ns * scaled / weight;
  kernel.estimated_saved_ns = *kernel.measured_ns - *kernel.estimated_ns;
  std::tie(kernel.bound, kernel.secondary) =
      std::ranges::max_element(time_by_bounds, {}, [](const auto& e) { return e.second; })->first;
}

std::vector<ProjectedKernel> largest_gains(std::vector<ProjectedKernel> kernels) {
  std::erase_if(kernels, [](const auto& k) { return k.estimated_speedup < gain_from_speedup; });
  std::ranges::stable_sort(kernels, std::greater(), &ProjectedKernel::estimated_saved_ns);
  kernels.resize(std::min(kernels.size(), most_gains));
  return kernels;
}

std::vector<std::string> caveats(const Report& report, const GpuModel& from, const GpuModel& to) {
  std::vector<std::string> notes = {
      "These are estimates for the same code and the same memory traffic. They have been checked "
      "only between an H100 SXM and an H200, which differ only in their memory systems."};
  const auto add_if = [&](bool applies, std::string note) {
    if (applies) notes.push_back(std::move(note));
  };
  add_if(from.compute_capability != to.compute_capability,
         "The architectures differ, and libraries choose other kernels on each.");
  const bool uses_tensor = std::ranges::any_of(
      report.launches, [](const Launch& launch) { return launch.speed_of_light.tensor_pct > 1; });
  for (const GpuModel* gpu : {&from, &to}) {
    add_if(uses_tensor && gpu->tensor && !find_gpu(gpu->name),
           fmt::format("The catalogue lacks {}. Its tensor rate is taken to be {} FLOP a cycle for "
                       "each SM, as is usual for such a board, but some are limited to half.",
                       gpu->name, gpu->tensor.value_or(0)));
    add_if(!gpu->fp64, fmt::format("The catalogue lacks compute capability {}, so each SM's "
                                   "arithmetic is taken to be as fast a cycle on both GPUs.",
                                   gpu->compute_capability));
    add_if(report.survey && !gpu->host_link_bytes_per_s,
           fmt::format("The host link of {} is unknown, so copies over it are taken as unchanged.",
                       gpu->name));
  }
  const bool untyped_tensor = std::ranges::any_of(report.launches, [](const Launch& launch) {
    const auto& counts = launch.flops.tensor;
    return launch.speed_of_light.tensor_pct > metrics::thresholds().stray_tensor_pct &&
           (counts.empty() || (counts.contains("16bit") && counts.at("16bit") > 0));
  });
  add_if(
      untyped_tensor && from.compute_capability != to.compute_capability,
      std::string("Tensor work is taken to be 16-bit.") +
          (report.options.set == "full" ? ""
                                        : " Record with --set full if some is of another type."));
  add_if(std::ranges::any_of(report.launches, &Launch::estimated),
         std::string("The report's percentages are one-pass lower bounds.") +
             (report.options.set == "sol" || report.options.set == "full"
                  ? ""
                  : " Record with --set sol for a better estimate."));
  for (const Warning& warning : report.warnings) {
    add_if(warning.code == "duration_differs", warning.message);
  }
  return notes;
}

}  // namespace

Projection project(const Report& report, const GpuModel& target) {
  std::deque<Source> sources;
  for (const Device& device : report.devices) sources.emplace_back(device);
  Projection projection{.target = target, .kernels = list_kernels(report)};
  projection.tool.version = version();
  auto launches = weigh_launches(report);
  for (ProjectedKernel& kernel : projection.kernels) {
    estimate_kernel(kernel, launches[kernel.mangled], sources, target);
    if (!kernel.estimated_ns) continue;
    projection.measured_ns += *kernel.measured_ns;
    projection.estimated_ns += *kernel.estimated_ns;
  }
  if (projection.estimated_ns <= 0) {
    for (const Launch& launch : report.launches) {
      if (const auto type = missing_tensor_type(launch, target)) {
        throw Error(
            fmt::format("no kernel has an estimate: the tensor cores of the {} lack {}. Choose a "
                        "newer GPU, or record the program with fp16.",
                        printable(target.name), *type));
      }
    }
    throw Error(
        "the report has no launch with speed-of-light counters, which a projection needs. Record "
        "one with 'kanalyze --top 10 PROGRAM'.");
  }
  projection.source = sources.front().model;
  projection.estimated_speedup = projection.measured_ns / projection.estimated_ns;
  projection.largest_gains = largest_gains(projection.kernels);
  if (report.survey) projection.run = estimate_run(*report.survey, projection);
  projection.caveats = caveats(report, projection.source, target);
  return projection;
}

}  // namespace kanalyze::analysis
