#include "cupti/chip.hpp"

#include <cupti_profiler_host.h>

#include <algorithm>
#include <array>
#include <optional>

#include "cupti/api.hpp"

namespace kanalyze::cupti {
namespace {

constexpr std::array metric_types = {CUPTI_METRIC_TYPE_COUNTER, CUPTI_METRIC_TYPE_RATIO,
                                     CUPTI_METRIC_TYPE_THROUGHPUT};

std::shared_ptr<CUpti_Profiler_Host_Object> open_host(const std::string& chip, Chip::Use use) {
  auto params = CUPTI_PARAMS(CUpti_Profiler_Host_Initialize_Params);
  params.profilerType = use == Chip::Use::ranges ? CUPTI_PROFILER_TYPE_RANGE_PROFILER
                                                 : CUPTI_PROFILER_TYPE_PM_SAMPLING;
  params.pChipName = chip.c_str();
  CUPTI_CALL(cuptiProfilerHostInitialize, &params);
  return {params.pHostObject, [](CUpti_Profiler_Host_Object* host) {
            auto close = CUPTI_PARAMS(CUpti_Profiler_Host_Deinitialize_Params);
            close.pHostObject = host;
            CUPTI_TRY(cuptiProfilerHostDeinitialize, &close);
          }};
}

CUptiResult add_counters(CUpti_Profiler_Host_Object* host,
                         const std::vector<std::string>& counters) {
  auto names = c_strings(counters);
  auto params = CUPTI_PARAMS(CUpti_Profiler_Host_ConfigAddMetrics_Params);
  params.pHostObject = host;
  params.ppMetricNames = names.data();
  params.numMetrics = names.size();
  return CUPTI_TRY(cuptiProfilerHostConfigAddMetrics, &params);
}

struct Properties {
  std::string known_as;  ///< The name by which this CUPTI answers.
  CUpti_MetricType type;
  std::string description, unit;
};

/// What CUPTI knows of a counter that is named without a suffix.
std::optional<Properties> properties(CUpti_Profiler_Host_Object* host, const std::string& counter) {
  const auto text = [](const char* value) { return value != nullptr ? value : ""; };
  // CUPTI 12 answers only to complete names. Every counter of a type has one of these suffixes.
  for (const char* suffix : {"", ".sum", ".ratio", ".avg.pct_of_peak_sustained_elapsed"}) {
    const std::string name = counter + suffix;
    auto about = CUPTI_PARAMS(CUpti_Profiler_Host_GetMetricProperties_Params);
    about.pHostObject = host;
    about.pMetricName = name.c_str();
    if (CUPTI_TRY(cuptiProfilerHostGetMetricProperties, &about) == CUPTI_SUCCESS) {
      return Properties{name, about.metricType, text(about.pDescription), text(about.pDimUnit)};
    }
  }
  return std::nullopt;
}

/// Fills in the config image and the pass count for the schedule's counters.
void configure(const std::string& chip, Chip::Use use, Schedule& schedule) {
  // A fresh object and a single call: CUPTI does not share passes between calls.
  const auto host = open_host(chip, use);
  check(add_counters(host.get(), schedule.counters), "cuptiProfilerHostConfigAddMetrics");

  auto size = CUPTI_PARAMS(CUpti_Profiler_Host_GetConfigImageSize_Params);
  size.pHostObject = host.get();
  CUPTI_CALL(cuptiProfilerHostGetConfigImageSize, &size);
  schedule.config_image.assign(size.configImageSize, 0);

  auto image = CUPTI_PARAMS(CUpti_Profiler_Host_GetConfigImage_Params);
  image.pHostObject = host.get();
  image.configImageSize = schedule.config_image.size();
  image.pConfigImage = schedule.config_image.data();
  CUPTI_CALL(cuptiProfilerHostGetConfigImage, &image);

  auto passes = CUPTI_PARAMS(CUpti_Profiler_Host_GetNumOfPasses_Params);
  passes.configImageSize = schedule.config_image.size();
  passes.pConfigImage = schedule.config_image.data();
  CUPTI_CALL(cuptiProfilerHostGetNumOfPasses, &passes);
  schedule.passes = static_cast<int>(passes.numOfPasses);
}

}  // namespace

std::vector<const char*> c_strings(const std::vector<std::string>& names) {
  std::vector<const char*> pointers(names.size());
  std::ranges::transform(names, pointers.begin(), [](const auto& name) { return name.c_str(); });
  return pointers;
}

std::vector<std::string> supported_chips() {
  auto params = CUPTI_PARAMS(CUpti_Profiler_Host_GetSupportedChips_Params);
  CUPTI_CALL(cuptiProfilerHostGetSupportedChips, &params);
  return {params.ppChipNames, params.ppChipNames + params.numChips};
}

Chip::Chip(std::string name, Use use)
    : name_(std::move(name)), use_(use), host_(open_host(name_, use)) {}

std::vector<CounterInfo> Chip::counters() const {
  std::vector<CounterInfo> counters;
  for (const auto type : metric_types) {
    auto list = CUPTI_PARAMS(CUpti_Profiler_Host_GetBaseMetrics_Params);
    list.pHostObject = host_.get();
    list.metricType = type;
    CUPTI_CALL(cuptiProfilerHostGetBaseMetrics, &list);
    for (const char* name : std::span(list.ppMetricNames, list.numMetrics)) {
      if (const auto about = properties(host_.get(), name)) {
        counters.push_back({name, about->description, about->unit});
      }
    }
  }
  std::ranges::sort(counters, {}, &CounterInfo::name);
  return counters;
}

std::vector<std::string> Chip::suffixes(const std::string& counter) const {
  const auto about = properties(host_.get(), counter);
  if (!about) return {};
  auto list = CUPTI_PARAMS(CUpti_Profiler_Host_GetSubMetrics_Params);
  list.pHostObject = host_.get();
  list.metricType = about->type;
  list.pMetricName = about->known_as.c_str();
  CUPTI_CALL(cuptiProfilerHostGetSubMetrics, &list);
  return {list.ppSubMetrics, list.ppSubMetrics + list.numOfSubmetrics};
}

std::string Chip::description(const std::string& counter) const {
  const auto about = properties(host_.get(), counter.substr(0, counter.find('.')));
  return about ? about->description : "";
}

bool Chip::has(const std::string& counter) const {
  // A counter for sampling may have a prefix, as in "TPC.TriageCompute.sm__cycles_active.avg".
  const auto dot = counter.find('.', counter.find("__"));
  if (dot == std::string::npos) return false;
  const auto known = suffixes(counter.substr(0, dot));
  return std::ranges::find(known, counter.substr(dot)) != known.end();
}

Schedule Chip::schedule(const CounterSet& set) const {
  Schedule schedule;
  const auto take = [&](const std::string& counter) {
    if (std::ranges::find(schedule.counters, counter) != schedule.counters.end()) return true;
    Schedule larger = schedule;
    larger.counters.push_back(counter);
    if (set.one_pass) configure(name_, use_, larger);
    if (larger.passes > 1) return false;
    schedule = std::move(larger);
    return true;
  };
  const auto left_out = set.leave_out.find(name_);
  for (const auto& request : set.counters) {
    if (left_out != set.leave_out.end() && std::ranges::count(left_out->second, request.role) > 0)
      continue;
    bool known = false;
    const bool taken = std::ranges::any_of(request.names, [&](const std::string& counter) {
      if (!has(counter)) return false;
      known = true;
      return take(counter);
    });
    if (taken || request.names.empty()) continue;
    schedule.missing[request.names.front()] =
        known ? "does not fit one pass on " + name_ : name_ + " has no such counter";
  }
  if (!set.one_pass && !schedule.counters.empty()) configure(name_, use_, schedule);
  return schedule;
}

Counters Chip::evaluate(const Schedule& schedule, std::span<const std::uint8_t> image,
                        std::size_t range) const {
  auto names = c_strings(schedule.counters);
  std::vector<double> values(names.size());
  auto params = CUPTI_PARAMS(CUpti_Profiler_Host_EvaluateToGpuValues_Params);
  params.pHostObject = host_.get();
  params.pCounterDataImage = image.data();
  params.counterDataImageSize = image.size();
  params.rangeIndex = range;
  params.ppMetricNames = names.data();
  params.numMetrics = names.size();
  params.pMetricValues = values.data();
  CUPTI_CALL(cuptiProfilerHostEvaluateToGpuValues, &params);
  Counters counters;
  for (std::size_t i = 0; i < names.size(); ++i) counters.set(names[i], values[i]);
  return counters;
}

}  // namespace kanalyze::cupti
