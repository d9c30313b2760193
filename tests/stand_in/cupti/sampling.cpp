// CUPTI's sampling over time. Samples follow the clock, and every counter reads 10 in each.
#include <cupti_pmsampling.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <string>

#include "base/clock.hpp"
#include "stand_in/driver/calls.hpp"

using namespace stand_in;

namespace {

/// It starts as the range profiler's image does, so that the same code evaluates it.
struct SampleImage {
  Word capacity, used;
};
constexpr std::size_t bytes_per_sample = 512;
int sessions = 0;

SampleImage& sample_image_at(const std::uint8_t* bytes) {
  return *reinterpret_cast<SampleImage*>(const_cast<std::uint8_t*>(bytes));
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): CUPTI's header declares it.
struct CUpti_PmSampling_Object : Object {
  std::int64_t interval_ns = 0;
  std::int64_t first_ns = 0,
               next_ns = 0;  ///< The first sample of the image, and that after its last.
  std::int64_t stop_ns = 0;
};

CUPTI(cuptiPmSamplingEnable, CUpti_PmSampling_Enable_Params* p) {
  ++sessions;
  p->pPmSamplingObject = make<CUpti_PmSampling_Object>();
}
CUPTI(cuptiPmSamplingDisable, CUpti_PmSampling_Disable_Params* p) {
  live(p->pPmSamplingObject).alive = false;
}
CUPTI(cuptiPmSamplingSetConfig, CUpti_PmSampling_SetConfig_Params* p) {
  // A second configuration succeeds, and changes nothing.
  std::int64_t& interval_ns = live(p->pPmSamplingObject).interval_ns;
  if (interval_ns == 0) interval_ns = static_cast<std::int64_t>(p->samplingInterval);
}
CUPTI(cuptiPmSamplingGetCounterDataSize, CUpti_PmSampling_GetCounterDataSize_Params* p) {
  p->counterDataSize = (p->maxSamples + 1) * bytes_per_sample;
}
CUPTI(cuptiPmSamplingCounterDataImageInitialize,
      CUpti_PmSampling_CounterDataImage_Initialize_Params* p) {
  std::memset(p->pCounterData, 0, p->counterDataSize);
  sample_image_at(p->pCounterData).capacity = (p->counterDataSize / bytes_per_sample) - 1;
}
CUPTI(cuptiPmSamplingStart, CUpti_PmSampling_Start_Params* p) {
  live(p->pPmSamplingObject).next_ns = kanalyze::now_ns();
  p->pPmSamplingObject->stop_ns = INT64_MAX;
}
CUPTI(cuptiPmSamplingStop, CUpti_PmSampling_Stop_Params* p) {
  live(p->pPmSamplingObject).stop_ns = kanalyze::now_ns();
}
CUPTI(cuptiPmSamplingDecodeData, CUpti_PmSampling_DecodeData_Params* p) {
  CUpti_PmSampling_Object& sampler = live(p->pPmSamplingObject);
  SampleImage& image = sample_image_at(p->pCounterDataImage);
  const std::int64_t taken =
      (std::min(sampler.stop_ns, kanalyze::now_ns()) - sampler.next_ns) / sampler.interval_ns;
  // Those that do not fit are lost.
  image.used = std::min<Word>(taken, image.capacity);
  sampler.first_ns = sampler.next_ns;
  sampler.next_ns += taken * sampler.interval_ns;
  p->decodeStopReason = image.used == image.capacity
                            ? CUPTI_PM_SAMPLING_DECODE_STOP_REASON_COUNTER_DATA_FULL
                            : CUPTI_PM_SAMPLING_DECODE_STOP_REASON_END_OF_RECORDS;
}
CUPTI(cuptiPmSamplingGetCounterDataInfo, CUpti_PmSampling_GetCounterDataInfo_Params* p) {
  p->numCompletedSamples = p->numPopulatedSamples = sample_image_at(p->pCounterDataImage).used;
  // In this many sessions, a unit stays silent.
  const char* silent = std::getenv("STAND_IN_SILENT_SESSIONS");
  if (silent != nullptr && sessions <= std::stoi(silent)) p->numCompletedSamples = 0;
}
CUPTI(cuptiPmSamplingCounterDataGetSampleInfo,
      CUpti_PmSampling_CounterData_GetSampleInfo_Params* p) {
  const CUpti_PmSampling_Object& sampler = live(p->pPmSamplingObject);
  p->startTimestamp = sampler.first_ns + (p->sampleIndex * sampler.interval_ns);
  p->endTimestamp = p->startTimestamp + sampler.interval_ns;
}
