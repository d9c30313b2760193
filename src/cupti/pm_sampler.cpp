#include "cupti/pm_sampler.hpp"

#include <cupti_activity.h>
#include <cupti_pmsampling.h>

#include "base/clock.hpp"
#include "cupti/api.hpp"
#include "cupti/devices.hpp"

namespace kanalyze::cupti {
namespace {

constexpr std::size_t buffer_bytes_per_sample = 32 << 10;

}  // namespace

PmSampler::PmSampler(const Device& device, const Chip& chip, const Schedule& schedule,
                     std::size_t room)
    : chip_(chip), schedule_(schedule), room_(room) {
  // The system clock runs at about the speed of the SMs. Samples have their true times either way.
  if (chip.name().starts_with("TU") || chip.name() == "GA100") {
    cycles_per_ns_ = static_cast<double>(device.max_sm_clock_hz) * 1e-9;
  }
  CUPTI_CALL(cuptiActivityRegisterTimestampCallback,
             [] { return static_cast<std::uint64_t>(now_ns()); });
  start_profiling();
  auto params = CUPTI_PARAMS(CUpti_PmSampling_Enable_Params);
  params.deviceIndex = static_cast<std::size_t>(device.ordinal);
  CUPTI_CALL(cuptiPmSamplingEnable, &params);
  object_ = params.pPmSamplingObject;
}

PmSampler::~PmSampler() {
  if (running_) {
    auto params = CUPTI_PARAMS(CUpti_PmSampling_Stop_Params);
    params.pPmSamplingObject = object_;
    CUPTI_TRY(cuptiPmSamplingStop, &params);
  }
  auto params = CUPTI_PARAMS(CUpti_PmSampling_Disable_Params);
  params.pPmSamplingObject = object_;
  CUPTI_TRY(cuptiPmSamplingDisable, &params);
}

void PmSampler::start(std::int64_t interval_ns) {
  const bool by_cycles = cycles_per_ns_ > 0;
  auto config = CUPTI_PARAMS(CUpti_PmSampling_SetConfig_Params);
  config.pPmSamplingObject = object_;
  config.configSize = schedule_.config_image.size();
  config.pConfig = schedule_.config_image.data();
  config.hardwareBufferSize = room_ * buffer_bytes_per_sample;
  config.samplingInterval = static_cast<std::uint64_t>(static_cast<double>(interval_ns) *
                                                       (by_cycles ? cycles_per_ns_ : 1));
  config.triggerMode = by_cycles ? CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_SYSCLK_INTERVAL
                                 : CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_TIME_INTERVAL;
  CUPTI_CALL(cuptiPmSamplingSetConfig, &config);
  if (image_.empty()) {
    auto names = c_strings(schedule_.counters);
    auto size = CUPTI_PARAMS(CUpti_PmSampling_GetCounterDataSize_Params);
    size.pPmSamplingObject = object_;
    size.pMetricNames = names.data();
    size.numMetrics = names.size();
    size.maxSamples = static_cast<std::uint32_t>(room_);
    CUPTI_CALL(cuptiPmSamplingGetCounterDataSize, &size);
    image_.resize(size.counterDataSize);
    clear_image();
  }
  auto params = CUPTI_PARAMS(CUpti_PmSampling_Start_Params);
  params.pPmSamplingObject = object_;
  CUPTI_CALL(cuptiPmSamplingStart, &params);
  running_ = true;
}

void PmSampler::stop() {
  auto params = CUPTI_PARAMS(CUpti_PmSampling_Stop_Params);
  params.pPmSamplingObject = object_;
  running_ = false;
  CUPTI_CALL(cuptiPmSamplingStop, &params);
}

void PmSampler::clear_image() {
  auto params = CUPTI_PARAMS(CUpti_PmSampling_CounterDataImage_Initialize_Params);
  params.pPmSamplingObject = object_;
  params.counterDataSize = image_.size();
  params.pCounterData = image_.data();
  CUPTI_CALL(cuptiPmSamplingCounterDataImageInitialize, &params);
}

void PmSampler::decode() {
  auto params = CUPTI_PARAMS(CUpti_PmSampling_DecodeData_Params);
  params.pPmSamplingObject = object_;
  params.pCounterDataImage = image_.data();
  params.counterDataImageSize = image_.size();
  CUPTI_CALL(cuptiPmSamplingDecodeData, &params);
}

void PmSampler::take(const Taker& taker) {
  auto info = CUPTI_PARAMS(CUpti_PmSampling_GetCounterDataInfo_Params);
  info.pCounterDataImage = image_.data();
  info.counterDataImageSize = image_.size();
  CUPTI_CALL(cuptiPmSamplingGetCounterDataInfo, &info);
  for (std::size_t index = 0; index < info.numCompletedSamples; ++index) {
    auto times = CUPTI_PARAMS(CUpti_PmSampling_CounterData_GetSampleInfo_Params);
    times.pPmSamplingObject = object_;
    times.pCounterDataImage = image_.data();
    times.counterDataImageSize = image_.size();
    times.sampleIndex = index;
    CUPTI_CALL(cuptiPmSamplingCounterDataGetSampleInfo, &times);
    taker(static_cast<std::int64_t>(times.startTimestamp),
          static_cast<std::int64_t>(times.endTimestamp), chip_.evaluate(schedule_, image_, index));
  }
  clear_image();
}

}  // namespace kanalyze::cupti
