#include "cupti/pm_sampler.hpp"

#include <cupti_activity.h>
#include <cupti_pmsampling.h>

#include "base/clock.hpp"
#include "cupti/api.hpp"

namespace kanalyze::cupti {
namespace {

// A sample of an H100 takes about 15 kB in the hardware's buffer.
constexpr std::size_t buffer_bytes_per_sample = 40 << 10;

}  // namespace

void PmSampler::Disable::operator()(CUpti_PmSampling_Object* object) const {
  auto params = CUPTI_PARAMS(CUpti_PmSampling_Disable_Params);
  params.pPmSamplingObject = object;
  CUPTI_TRY(cuptiPmSamplingDisable, &params);
}

PmSampler::PmSampler(const Device& device, const Chip& chip, const Schedule& schedule,
                     std::int64_t interval_ns, std::size_t room)
    : chip_(chip), schedule_(schedule) {
  auto params = CUPTI_PARAMS(CUpti_PmSampling_Enable_Params);
  params.deviceIndex = static_cast<std::size_t>(device.ordinal);
  CUPTI_CALL(cuptiPmSamplingEnable, &params);
  object_.reset(params.pPmSamplingObject);

  // These chips count cycles between samples, at about the SMs' clock. Samples have their true
  // times.
  const bool by_cycles = chip.name().starts_with("TU") || chip.name() == "GA100";
  auto config = CUPTI_PARAMS(CUpti_PmSampling_SetConfig_Params);
  config.pPmSamplingObject = object_.get();
  config.configSize = schedule.config_image.size();
  config.pConfig = schedule.config_image.data();
  config.hardwareBufferSize = room * buffer_bytes_per_sample;
  config.samplingInterval =
      by_cycles ? interval_ns * device.max_sm_clock_hz / 1'000'000'000 : interval_ns;
  config.triggerMode = by_cycles ? CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_SYSCLK_INTERVAL
                                 : CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_TIME_INTERVAL;
  CUPTI_CALL(cuptiPmSamplingSetConfig, &config);

  auto names = c_strings(schedule.counters);
  auto size = CUPTI_PARAMS(CUpti_PmSampling_GetCounterDataSize_Params);
  size.pPmSamplingObject = object_.get();
  size.pMetricNames = names.data();
  size.numMetrics = names.size();
  size.maxSamples = static_cast<std::uint32_t>(room);
  CUPTI_CALL(cuptiPmSamplingGetCounterDataSize, &size);
  image_.resize(size.counterDataSize);
}

PmSampler::~PmSampler() {
  if (!running_) return;
  auto params = CUPTI_PARAMS(CUpti_PmSampling_Stop_Params);
  params.pPmSamplingObject = object_.get();
  CUPTI_TRY(cuptiPmSamplingStop, &params);
}

void PmSampler::start() {
  auto params = CUPTI_PARAMS(CUpti_PmSampling_Start_Params);
  params.pPmSamplingObject = object_.get();
  CUPTI_CALL(cuptiPmSamplingStart, &params);
  running_ = true;
}

void PmSampler::stop() {
  auto params = CUPTI_PARAMS(CUpti_PmSampling_Stop_Params);
  params.pPmSamplingObject = object_.get();
  running_ = false;
  CUPTI_CALL(cuptiPmSamplingStop, &params);
}

bool PmSampler::take(const Taker& taker) {
  auto clear = CUPTI_PARAMS(CUpti_PmSampling_CounterDataImage_Initialize_Params);
  clear.pPmSamplingObject = object_.get();
  clear.counterDataSize = image_.size();
  clear.pCounterData = image_.data();
  CUPTI_CALL(cuptiPmSamplingCounterDataImageInitialize, &clear);

  auto decode = CUPTI_PARAMS(CUpti_PmSampling_DecodeData_Params);
  decode.pPmSamplingObject = object_.get();
  decode.pCounterDataImage = image_.data();
  decode.counterDataImageSize = image_.size();
  const CUptiResult result = CUPTI_TRY(cuptiPmSamplingDecodeData, &decode);
  if (decode.overflow != 0) return false;
  check(result, "cuptiPmSamplingDecodeData");

  auto info = CUPTI_PARAMS(CUpti_PmSampling_GetCounterDataInfo_Params);
  info.pCounterDataImage = image_.data();
  info.counterDataImageSize = image_.size();
  CUPTI_CALL(cuptiPmSamplingGetCounterDataInfo, &info);
  // One unit that misses a sample, as on an overloaded machine, leaves all later ones incomplete.
  const bool is_in_step = info.numPopulatedSamples <= info.numCompletedSamples + 16;
  for (std::size_t index = 0; index < info.numCompletedSamples; ++index) {
    auto times = CUPTI_PARAMS(CUpti_PmSampling_CounterData_GetSampleInfo_Params);
    times.pPmSamplingObject = object_.get();
    times.pCounterDataImage = image_.data();
    times.counterDataImageSize = image_.size();
    times.sampleIndex = index;
    CUPTI_CALL(cuptiPmSamplingCounterDataGetSampleInfo, &times);
    taker(static_cast<std::int64_t>(times.startTimestamp),
          static_cast<std::int64_t>(times.endTimestamp), chip_.evaluate(schedule_, image_, index));
  }
  return is_in_step &&
         decode.decodeStopReason != CUPTI_PM_SAMPLING_DECODE_STOP_REASON_COUNTER_DATA_FULL;
}

void use_monotonic_clock() {
  CUPTI_CALL(cuptiActivityRegisterTimestampCallback,
             [] { return static_cast<std::uint64_t>(now_ns()); });
}

}  // namespace kanalyze::cupti
