#include "cupti/instruction_counter.hpp"

#include <cupti_sass_metrics.h>

#include <array>
#include <span>

#include "cupti/api.hpp"
#include "cupti/devices.hpp"

namespace kanalyze::cupti {
namespace {

struct Metric {
  Number WorkCounts::* member;
  const char* name;
};

/// Of two for one member, a chip uses the first that it has.
constexpr auto metrics = std::to_array<Metric>({
    {&WorkCounts::executed, "smsp__sass_inst_executed"},
    {&WorkCounts::threads, "smsp__sass_thread_inst_executed_pred_on"},
    {&WorkCounts::threads, "smsp__sass_thread_inst_executed"},
    {&WorkCounts::sectors, "smsp__sass_sectors_mem_global"},
    {&WorkCounts::ideal_sectors, "smsp__sass_sectors_mem_global_ideal"},
    {&WorkCounts::wavefronts, "smsp__sass_l1tex_pipe_lsu_wavefronts_mem_shared"},
    {&WorkCounts::ideal_wavefronts, "smsp__sass_l1tex_pipe_lsu_wavefronts_mem_shared_ideal"},
});

int trick() { const char* t = getenv("KTRICK"); return t ? atoi(t) : 0; }
bool configured = false;

}  // namespace

InstructionCounter::InstructionCounter(CUcontext context, int ordinal, const std::string& chip)
    : context_(context), ordinal_(static_cast<std::uint32_t>(ordinal)) {
  start_profiling();
  std::vector<CUpti_SassMetrics_Config> configs;
  Number WorkCounts::* last = nullptr;
  for (const auto& [member, name] : metrics) {
    auto about = CUPTI_PARAMS(CUpti_SassMetrics_GetProperties_Params);
    about.pChipName = chip.c_str();
    about.pMetricName = name;
    if (member == last || CUPTI_TRY(cuptiSassMetricsGetProperties, &about) != CUPTI_SUCCESS)
      continue;
    members_[about.metric.metricId] = last = member;
    configs.push_back({about.metric.metricId, CUPTI_SASS_METRICS_OUTPUT_GRANULARITY_GPU});
  }
  auto config = CUPTI_PARAMS(CUpti_SassMetricsSetConfig_Params);
  config.numOfMetricConfig = configs.size();
  config.pConfigs = configs.data();
  config.deviceIndex = ordinal_;
  if (!configured) CUPTI_CALL(cuptiSassMetricsSetConfig, &config);
  configured = (trick() & 1) != 0;

  auto enable = CUPTI_PARAMS(CUpti_SassMetricsEnable_Params);
  enable.ctx = context_;
  enable.enableLazyPatching = (trick() & 2) ? 0 : 1;
  const CUptiResult result = CUPTI_TRY(cuptiSassMetricsEnable, &enable);
  if (result != CUPTI_SUCCESS) unconfigure();
  check(result, "cuptiSassMetricsEnable");
}

InstructionCounter::~InstructionCounter() {
  auto params = CUPTI_PARAMS(CUpti_SassMetricsDisable_Params);
  params.ctx = context_;
  CUPTI_TRY(cuptiSassMetricsDisable, &params);
  unconfigure();
  if (trick() & 4) { stop_profiling(); start_profiling(); }
}

void InstructionCounter::unconfigure() const {
  auto params = CUPTI_PARAMS(CUpti_SassMetricsUnsetConfig_Params);
  params.deviceIndex = ordinal_;
  if (!configured) CUPTI_TRY(cuptiSassMetricsUnsetConfig, &params);
}

std::map<std::string, FunctionCounts> InstructionCounter::take() {
  auto sizes = CUPTI_PARAMS(CUpti_SassMetricsGetDataProperties_Params);
  sizes.ctx = context_;
  CUPTI_CALL(cuptiSassMetricsGetDataProperties, &sizes);
  std::vector<CUpti_SassMetrics_Data> records(sizes.numOfPatchedInstructionRecords);
  std::vector<CUpti_SassMetrics_InstanceValue> values(records.size() * sizes.numOfInstances);
  if (values.empty()) return {};
  for (std::size_t i = 0; i < records.size(); ++i) {
    records[i].structSize = sizeof(CUpti_SassMetrics_Data);
    records[i].pInstanceValues = &values[i * sizes.numOfInstances];
  }
  auto flush = CUPTI_PARAMS(CUpti_SassMetricsFlushData_Params);
  flush.ctx = context_;
  flush.numOfPatchedInstructionRecords = records.size();
  flush.numOfInstances = sizes.numOfInstances;
  flush.pMetricsData = records.data();
  CUPTI_CALL(cuptiSassMetricsFlushData, &flush);

  // An instruction has no record of a metric that does not apply to it.
  WorkCounts none;
  for (const auto& [id, member] : members_) none.*member = 0;
  std::map<std::string, FunctionCounts> functions;
  for (const CUpti_SassMetrics_Data& record : records) {
    for (const auto& [id, value] : std::span(record.pInstanceValues, sizes.numOfInstances)) {
      const auto member = members_.find(id);
      if (value == 0 || member == members_.end() || record.functionName == nullptr) continue;
      FunctionCounts& function = functions[record.functionName];
      function.cubin = record.cubinCrc;
      WorkCounts& counts = function.instructions.try_emplace(record.pcOffset, none).first->second;
      *(counts.*member->second) += static_cast<double>(value);
    }
  }
  return functions;
}

}  // namespace kanalyze::cupti
