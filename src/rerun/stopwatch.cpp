#include "rerun/stopwatch.hpp"

#include <cupti.h>
#include <fmt/format.h>

#include <map>
#include <mutex>
#include <utility>

#include "cupti/api.hpp"

namespace kanalyze::rerun {
namespace {

/// Records of concurrent kernels cost time in each block: on an H100, 2 % for half a million
/// blocks.
constexpr CUpti_ActivityKind kind = CUPTI_ACTIVITY_KIND_KERNEL;

std::mutex mutex;
std::map<std::uint32_t, double> durations;  ///< By the number of the launching call.

void CUPTIAPI give_buffer(std::uint8_t** buffer, std::size_t* bytes, std::size_t* most_records) {
  *bytes = std::size_t{1} << 20U;
  *buffer = new std::uint8_t[*bytes];
  *most_records = 0;
}

void CUPTIAPI take_buffer(CUcontext /*context*/, std::uint32_t /*stream*/, std::uint8_t* buffer,
                          std::size_t /*bytes*/, std::size_t used) {
  const std::scoped_lock lock(mutex);
  for (CUpti_Activity* record = nullptr;
       CUPTI_TRY(cuptiActivityGetNextRecord, buffer, used, &record) == CUPTI_SUCCESS;) {
    if (record->kind != kind) continue;
    const auto& kernel = *reinterpret_cast<const CUpti_ActivityKernel9*>(record);
    if (kernel.end > kernel.start)
      durations[kernel.correlationId] = static_cast<double>(kernel.end - kernel.start);
  }
  delete[] buffer;
}

}  // namespace

Stopwatch::Stopwatch() {
  CUPTI_CALL(cuptiActivityRegisterCallbacks, give_buffer, take_buffer);
  CUPTI_CALL(cuptiActivityEnable, kind);
}

Stopwatch::~Stopwatch() { CUPTI_TRY(cuptiActivityDisable, kind); }

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): it needs a running stopwatch.
std::vector<double> Stopwatch::take(std::size_t count) {
  CUPTI_CALL(cuptiActivityFlushAll, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  const std::scoped_lock lock(mutex);
  std::vector<double> times;
  for (const auto& [call, ns] : std::exchange(durations, {})) times.push_back(ns);
  if (times.size() == count) return times;
  throw Error(fmt::format("CUPTI timed {} of {} runs. Run 'kanalyze doctor' to check its version.",
                          times.size(), count),
              exit_status::not_measured);
}

}  // namespace kanalyze::rerun
