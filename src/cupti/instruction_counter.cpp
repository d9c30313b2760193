#include "cupti/instruction_counter.hpp"

#include <cupti_sass_metrics.h>

#include <array>
#include <span>

#include "cupti/api.hpp"

namespace kanalyze::cupti {
namespace {

struct Metric {
  Number WorkCounts::* member;
  const char* name;
};

constexpr auto metrics = std::to_array<Metric>({
    {&WorkCounts::executed, "smsp__sass_inst_executed"},
    {&WorkCounts::threads, "smsp__sass_thread_inst_executed_pred_on"},
    {&WorkCounts::sectors, "smsp__sass_sectors_mem_global"},
    {&WorkCounts::ideal_sectors, "smsp__sass_sectors_mem_global_ideal"},
    {&WorkCounts::wavefronts, "smsp__sass_l1tex_pipe_lsu_wavefronts_mem_shared"},
    {&WorkCounts::ideal_wavefronts, "smsp__sass_l1tex_pipe_lsu_wavefronts_mem_shared_ideal"},
});

using Members = std::map<std::uint64_t, Number WorkCounts::*>;

Members configure(int ordinal, const std::string& chip) {
  Members members;
  std::vector<CUpti_SassMetrics_Config> configs;
  for (const auto& [member, name] : metrics) {
    auto about = CUPTI_PARAMS(CUpti_SassMetrics_GetProperties_Params);
    about.pChipName = chip.c_str();
    about.pMetricName = name;
    if (CUPTI_TRY(cuptiSassMetricsGetProperties, &about) != CUPTI_SUCCESS) continue;
    members[about.metric.metricId] = member;
    configs.push_back({about.metric.metricId, CUPTI_SASS_METRICS_OUTPUT_GRANULARITY_GPU});
  }
  auto config = CUPTI_PARAMS(CUpti_SassMetricsSetConfig_Params);
  config.numOfMetricConfig = configs.size();
  config.pConfigs = configs.data();
  config.deviceIndex = static_cast<std::uint32_t>(ordinal);
  CUPTI_CALL(cuptiSassMetricsSetConfig, &config);
  return members;
}

/// A GPU is configured once and for good: CUPTI 13.0 refuses to set a configuration after it has
/// unset one.
const Members& members_on(int ordinal, const std::string& chip) {
  // Never destroyed, since the last window closes in an exit handler.
  static auto& configured = *new std::map<int, Members>;
  if (!configured.contains(ordinal)) configured[ordinal] = configure(ordinal, chip);
  return configured[ordinal];
}

}  // namespace

InstructionCounter::InstructionCounter(CUcontext context, int ordinal, const std::string& chip)
    : context_(context), members_(members_on(ordinal, chip)) {
  auto params = CUPTI_PARAMS(CUpti_SassMetricsEnable_Params);
  params.ctx = context_;
  params.enableLazyPatching = 1;
  CUPTI_CALL(cuptiSassMetricsEnable, &params);
}

InstructionCounter::~InstructionCounter() {
  auto params = CUPTI_PARAMS(CUpti_SassMetricsDisable_Params);
  params.ctx = context_;
  CUPTI_TRY(cuptiSassMetricsDisable, &params);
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
