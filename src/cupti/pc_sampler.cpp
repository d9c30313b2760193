#include "cupti/pc_sampler.hpp"

#include <cupti_pcsampling.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <span>

#include "cupti/api.hpp"

namespace kanalyze::cupti {
namespace {

constexpr std::size_t pcs_per_buffer = 4096;
constexpr std::size_t hardware_buffer_bytes = std::size_t{128} << 20U;
constexpr std::size_t idle_buffer_bytes = std::size_t{4} << 20U;
constexpr unsigned longest_log2_period = 31;

/// The plain stall reasons by index. CUPTI also lists totals and a "_not_issued" subset of each.
std::map<std::uint32_t, std::string> stall_reasons(CUcontext context) {
  std::size_t count = 0;
  CUpti_PCSamplingGetNumStallReasonsParams how_many{
      .size = CUpti_PCSamplingGetNumStallReasonsParamsSize,
      .ctx = context,
      .numStallReasons = &count};
  CUPTI_CALL(cuptiPCSamplingGetNumStallReasons, &how_many);
  std::vector<std::uint32_t> indices(count);
  std::vector<std::array<char, CUPTI_STALL_REASON_STRING_SIZE>> texts(count);
  std::vector<char*> names(count);
  for (std::size_t i = 0; i < count; ++i) names[i] = texts[i].data();
  CUpti_PCSamplingGetStallReasonsParams list{.size = CUpti_PCSamplingGetStallReasonsParamsSize,
                                             .ctx = context,
                                             .numStallReasons = count,
                                             .stallReasonIndex = indices.data(),
                                             .stallReasons = names.data()};
  CUPTI_CALL(cuptiPCSamplingGetStallReasons, &list);

  constexpr std::string_view prefix = "smsp__pcsamp_warps_issue_stalled_";
  std::map<std::uint32_t, std::string> reasons;
  for (std::size_t i = 0; i < count; ++i) {
    const std::string_view name = names[i];
    if (name.starts_with(prefix) && !name.ends_with("_not_issued")) {
      reasons[indices[i]] = name.substr(prefix.size());
    }
  }
  return reasons;
}

}  // namespace

struct PcSampler::Buffer {
  explicit Buffer(std::size_t stall_count)
      : pcs(pcs_per_buffer), stalls(pcs_per_buffer * stall_count) {
    for (std::size_t i = 0; i < pcs.size(); ++i) {
      pcs[i].size = sizeof(CUpti_PCSamplingPCData);
      pcs[i].stallReason = &stalls[i * stall_count];
    }
    data.size = sizeof data;
    data.collectNumPcs = pcs.size();
    data.pPcData = pcs.data();
  }

  std::vector<CUpti_PCSamplingPCData> pcs;
  std::vector<CUpti_PCSamplingStallReason> stalls;
  CUpti_PCSamplingData data{};
};

PcSampler::PcSampler(CUcontext context, std::optional<unsigned> log2_period) : context_(context) {
  CUpti_PCSamplingEnableParams params{.size = CUpti_PCSamplingEnableParamsSize, .ctx = context};
  CUPTI_CALL(cuptiPCSamplingEnable, &params);
  try {
    configure(log2_period);
  } catch (const std::exception&) {
    disable();
    throw;
  }
}

PcSampler::~PcSampler() { disable(); }

void PcSampler::disable() const {
  CUpti_PCSamplingDisableParams params{.size = CUpti_PCSamplingDisableParamsSize, .ctx = context_};
  CUPTI_TRY(cuptiPCSamplingDisable, &params);
}

void PcSampler::configure(std::optional<unsigned> log2_period) {
  stalls_ = stall_reasons(context_);
  std::vector<std::uint32_t> indices;
  indices.reserve(stalls_.size());
  for (const auto& [index, name] : stalls_) indices.push_back(index);
  // Room for the reasons that were not asked for too, in case CUPTI reports its totals.
  collected_ = std::make_unique<Buffer>((2 * stalls_.size()) + 8);
  taken_ = std::make_unique<Buffer>((2 * stalls_.size()) + 8);

  std::array<CUpti_PCSamplingConfigurationInfo, 6> settings{};
  settings[0].attributeType = CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_PERIOD;
  settings[0].attributeData.samplingPeriodData.samplingPeriod =
      log2_period.value_or(longest_log2_period);
  settings[1].attributeType = CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_STALL_REASON;
  settings[1].attributeData.stallReasonData = {indices.size(), indices.data()};
  settings[2].attributeType = CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_COLLECTION_MODE;
  settings[2].attributeData.collectionModeData = {
      log2_period ? CUPTI_PC_SAMPLING_COLLECTION_MODE_KERNEL_SERIALIZED
                  : CUPTI_PC_SAMPLING_COLLECTION_MODE_CONTINUOUS};
  settings[3].attributeType = CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_DATA_BUFFER;
  settings[3].attributeData.samplingDataBufferData = {&collected_->data};
  settings[4].attributeType = CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_HARDWARE_BUFFER_SIZE;
  settings[4].attributeData.hardwareBufferSizeData = {log2_period ? hardware_buffer_bytes
                                                                  : idle_buffer_bytes};
  settings[5].attributeType = CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_ENABLE_START_STOP_CONTROL;
  settings[5].attributeData.enableStartStopControlData = {log2_period ? 0U : 1U};
  CUpti_PCSamplingConfigurationInfoParams params{
      .size = CUpti_PCSamplingConfigurationInfoParamsSize,
      .ctx = context_,
      .numAttributes = settings.size(),
      .pPCSamplingConfigurationInfo = settings.data()};
  CUPTI_CALL(cuptiPCSamplingSetConfigurationAttribute, &params);
}

PcSampler::Taken PcSampler::take() {
  Taken result;
  // Each call returns part of one kernel's range, and a range may be empty.
  std::uint64_t range = 0;
  do {
    range = taken_->data.rangeId;
    CUpti_PCSamplingGetDataParams params{.size = CUpti_PCSamplingGetDataParamsSize,
                                         .ctx = context_,
                                         .pcSamplingData = &taken_->data};
    CUPTI_CALL(cuptiPCSamplingGetData, &params);
    // Every part of a range repeats the range's count.
    if (taken_->data.totalNumPcs > 0 || taken_->data.rangeId != range)
      result.dropped =
          std::max(result.dropped, static_cast<std::int64_t>(taken_->data.droppedSamples));
    for (const auto& pc : std::span(taken_->pcs).first(taken_->data.totalNumPcs)) {
      PcSamples samples{pc.cubinCrc, pc.functionName != nullptr ? pc.functionName : "",
                        pc.pcOffset};
      for (const auto& stall : std::span(pc.stallReason, pc.stallReasonCount)) {
        const auto name = stalls_.find(stall.pcSamplingStallReasonIndex);
        if (name != stalls_.end()) samples.by_stall[name->second] += stall.samples;
      }
      result.samples.push_back(std::move(samples));
    }
  } while (taken_->data.totalNumPcs > 0 || taken_->data.rangeId != range);
  return result;
}

std::uint64_t cubin_checksum(std::string_view cubin) {
  CUpti_GetCubinCrcParams params{
      .size = CUpti_GetCubinCrcParamsSize, .cubinSize = cubin.size(), .cubin = cubin.data()};
  CUPTI_CALL(cuptiGetCubinCrc, &params);
  return params.cubinCrc;
}

std::optional<std::pair<std::string, std::int64_t>> source_of(std::string_view cubin,
                                                              const std::string& function,
                                                              std::int64_t offset) {
  CUpti_GetSassToSourceCorrelationParams params{.size = CUpti_GetSassToSourceCorrelationParamsSize,
                                                .cubin = cubin.data(),
                                                .functionName = function.c_str(),
                                                .cubinSize = cubin.size(),
                                                .pcOffset = static_cast<std::uint64_t>(offset)};
  if (CUPTI_TRY(cuptiGetSassToSourceCorrelation, &params) != CUPTI_SUCCESS) return std::nullopt;
  using Text = std::unique_ptr<char, decltype(&std::free)>;
  const Text file(params.fileName, &std::free);
  const Text folder(params.dirName, &std::free);
  if (params.lineNumber == 0 || !file) return std::nullopt;
  const auto path = std::filesystem::path(folder ? folder.get() : "") / file.get();
  return std::pair{path.lexically_normal().string(), std::int64_t{params.lineNumber}};
}

}  // namespace kanalyze::cupti
