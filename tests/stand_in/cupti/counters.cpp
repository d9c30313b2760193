// CUPTI's range profiler and its host side, with what the hardware has shown of them.
//
// Every counter exists. Most have a fixed value; these tell what the kernel saw:
//   stand_in__input.min, .max   the lowest and highest digest of its input over the passes
//   stand_in__grid.min, .max    the same for its grid, which numbers a program's launches
//   *aperture_sysmem*           the sectors of host memory that it read or wrote
#include <cupti_pcsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_range_profiler.h>
#include <cupti_sass_metrics.h>
#include <cupti_target.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <utility>

#include "stand_in/cupti/release.hpp"
#include "stand_in/driver/calls.hpp"

using namespace stand_in;

namespace {

constexpr std::size_t counters_in_a_pass = 22;
constexpr std::size_t device_bytes_per_range = 1'100'000;

struct Range {
  Word passes_seen = 0;  ///< One bit each.
  Word lowest_digest = 0, highest_digest = 0, lowest_grid = 0, highest_grid = 0;
  Observation last;
};

/// A counter data image starts with this. Its ranges follow.
struct Image {
  Word capacity = 0, used = 0, passes = 0;
  Range& operator[](std::size_t index) { return reinterpret_cast<Range*>(this + 1)[index]; }
};

Image& image_at(const std::uint8_t* bytes) {
  return *reinterpret_cast<Image*>(const_cast<std::uint8_t*>(bytes));
}

[[noreturn]] void crash(const char* why) {
  std::fprintf(stderr, "stand-in: CUPTI crashes because %s\n", why);
  std::abort();
}

/// Setting CUPTI up, and its kernel replay, take more stack than a small thread has.
[[gnu::noinline]] void use_much_stack() {
  std::array<volatile char, 128 << 10> frame;
  for (std::size_t at = frame.size(); at > 0; at -= 1024) frame[at - 1] = 0;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): CUPTI's headers declare these.
struct CUpti_Profiler_Host_Object : Object {
  std::size_t passes = 0;
};

struct CUpti_RangeProfiler_Object : Object {
  CUcontext context = nullptr;
  bool knows_size = false;
  std::size_t first_capacity = 0;
  CUpti_ProfilerReplayMode mode = CUPTI_Replay_INVALID;
  Image* image = nullptr;
  std::size_t passes = 0, pass = 0, next_range = 0;
  struct Sample {
    std::size_t range, pass;
    Word grid;
    Observation seen;
  };
  std::vector<Sample> undecoded;
};
// NOLINTEND(readability-identifier-naming)

namespace {

using Profiler = CUpti_RangeProfiler_Object;

/// Who has each GPU's counters: a profiler, from its first start until it is disabled, or a context
/// in which PC sampling is enabled.
std::array<const void*, device_count> holders{};

void take_counters(int device, const void* user) {
  require(holders[device] == nullptr || holders[device] == user, CUPTI_ERROR_HARDWARE_BUSY);
  holders[device] = user;
}

Profiler& profiler_of(const auto* p) {
  require(p->pRangeProfilerObject != nullptr && p->pRangeProfilerObject->alive);
  return *p->pRangeProfilerObject;
}

Profiler& sized_profiler_of(const auto* p) {
  if (!profiler_of(p).knows_size) crash("a new profiler was not asked for the size of its data");
  return profiler_of(p);
}

void run_pass(Profiler& profiler, const Launch& launch, std::size_t pass) {
  Observation seen;
  try {
    seen = run_kernel(profiler.context, launch);
  } catch (const Refusal& refusal) {
    profiler.context->error = static_cast<CUresult>(refusal.result);
  }
  // A profiler keeps the buffers of its first configuration, which hold twice what was asked for.
  // And CUPTI 12 measures nothing on a later driver. Neither gives an error.
  if (profiler.next_range < 2 * profiler.first_capacity && cupti_major() >= driver_version() / 1000)
    profiler.undecoded.push_back({profiler.next_range, pass, launch.grid[0], seen});
}

/// Kernel replay puts back all that the context can write, whoever has written it meanwhile.
void replay_kernel(Profiler& profiler, const Launch& launch) {
  use_much_stack();
  CUcontext context = profiler.context;
  finish(join(context));
  std::vector<std::pair<Block*, std::vector<std::byte>>> saved;
  for (auto& [address, block] : blocks()) {
    if (block.blank || !block.present) continue;
    if (block.place == Place::device && block.device != context->device) continue;
    saved.emplace_back(&block, std::vector(storage(address), storage(address) + block.bytes));
  }
  const Word heap = context->heap;
  for (std::size_t pass = 0; pass < profiler.passes; ++pass) {
    if (pass > 0) {
      usleep(200);
      for (const auto& [block, bytes] : saved) std::ranges::copy(bytes, storage(block->address));
      if (heap != 0) context->heap = heap;  // It breaks the heap in the launch that sets that up.
    }
    run_pass(profiler, launch, pass);
  }
}

double value_of(std::string_view name, const Range& range) {
  const auto has = [&](const char* part) { return name.find(part) != std::string_view::npos; };
  if (has("stand_in__input"))
    return double(has(".min") ? range.lowest_digest : range.highest_digest);
  if (has("stand_in__grid")) return double(has(".min") ? range.lowest_grid : range.highest_grid);
  if (has("aperture_sysmem")) {
    if (has("op_red") || has("op_atom")) return 0;
    return double((has("op_write") ? 0 : range.last.host_reads) +
                  (has("op_read") ? 0 : range.last.host_writes));
  }
  if (has("aperture_peer")) return 0;
  if (has("gpu__time_duration")) return double(range.last.duration_ns);
  return has("per_second") ? 1e9 : 10;
}

}  // namespace

CUPTI(cuptiProfilerInitialize, CUpti_Profiler_Initialize_Params*) { use_much_stack(); }
CUPTI(cuptiProfilerDeInitialize, CUpti_Profiler_DeInitialize_Params*) {}
CUPTI(cuptiDeviceGetChipName, CUpti_Device_GetChipName_Params* p) { p->pChipName = "GH100"; }
CUPTI(cuptiProfilerHostGetSupportedChips, CUpti_Profiler_Host_GetSupportedChips_Params* p) {
  static constexpr std::array chips = {"GH100"};
  p->ppChipNames = chips.data();
  p->numChips = chips.size();
}
// Two structs have grown since CUDA 13.0, and a CUPTI refuses a size that it does not know.
CUPTI(cuptiProfilerHostInitialize, CUpti_Profiler_Host_Initialize_Params* p) {
  require(p->structSize <=
          CUPTI_PROFILER_STRUCT_SIZE(CUpti_Profiler_Host_Initialize_Params, pHostObject));
  p->pHostObject = make<CUpti_Profiler_Host_Object>();
}
CUPTI(cuptiProfilerHostGetMetricProperties, CUpti_Profiler_Host_GetMetricProperties_Params* p) {
  require(p->structSize <=
          CUPTI_PROFILER_STRUCT_SIZE(CUpti_Profiler_Host_GetMetricProperties_Params, metricType));
  require(cupti_major() > 12 || std::strchr(p->pMetricName, '.') != nullptr);
  p->metricType = CUPTI_METRIC_TYPE_COUNTER;
}
CUPTI(cuptiProfilerHostDeinitialize, CUpti_Profiler_Host_Deinitialize_Params* p) {
  live(p->pHostObject).alive = false;
}
CUPTI(cuptiProfilerHostGetSubMetrics, CUpti_Profiler_Host_GetSubMetrics_Params* p) {
  static std::array suffixes = {".sum",
                                ".avg",
                                ".min",
                                ".max",
                                ".ratio",
                                ".pct",
                                ".avg.per_second",
                                ".sum.peak_sustained",
                                ".sum.peak_sustained_elapsed.per_second",
                                ".avg.pct_of_peak_sustained_active",
                                ".avg.pct_of_peak_sustained_elapsed"};
  p->ppSubMetrics = suffixes.data();
  p->numOfSubmetrics = suffixes.size();
}
CUPTI(cuptiProfilerHostConfigAddMetrics, CUpti_Profiler_Host_ConfigAddMetrics_Params* p) {
  // Counters that are added by separate calls do not share passes.
  live(p->pHostObject).passes += (p->numMetrics + counters_in_a_pass - 1) / counters_in_a_pass;
}
CUPTI(cuptiProfilerHostGetConfigImageSize, CUpti_Profiler_Host_GetConfigImageSize_Params* p) {
  p->configImageSize = 1;
}
CUPTI(cuptiProfilerHostGetConfigImage, CUpti_Profiler_Host_GetConfigImage_Params* p) {
  p->pConfigImage[0] = static_cast<std::uint8_t>(live(p->pHostObject).passes);
}
CUPTI(cuptiProfilerHostGetNumOfPasses, CUpti_Profiler_Host_GetNumOfPasses_Params* p) {
  p->numOfPasses = p->pConfigImage[0];
}
CUPTI(cuptiProfilerHostEvaluateToGpuValues, CUpti_Profiler_Host_EvaluateToGpuValues_Params* p) {
  Image& image = image_at(p->pCounterDataImage);
  require(p->rangeIndex < image.used);
  const Range& range = image[p->rangeIndex];
  const bool complete = Word(std::popcount(range.passes_seen)) == image.passes;
  for (std::size_t i = 0; i < p->numMetrics; ++i) {
    p->pMetricValues[i] = complete ? value_of(p->ppMetricNames[i], range) : NAN;
  }
}

CUPTI(cuptiRangeProfilerEnable, CUpti_RangeProfiler_Enable_Params* p) {
  use_much_stack();
  p->pRangeProfilerObject = make<Profiler>(&live(p->ctx));
}
CUPTI(cuptiRangeProfilerDisable, CUpti_RangeProfiler_Disable_Params* p) {
  Profiler& profiler = profiler_of(p);
  const int device = profiler.context->device;
  if (holders[device] == &profiler) {
    holders[device] = nullptr;
    profiler.context->in_pass = nullptr;
  }
  free_bytes(device) += profiler.first_capacity * device_bytes_per_range;
  profiler.alive = false;
}
CUPTI(cuptiRangeProfilerGetCounterDataSize, CUpti_RangeProfiler_GetCounterDataSize_Params* p) {
  profiler_of(p).knows_size = true;
  p->counterDataSize = sizeof(Image) + (p->maxNumOfRanges * sizeof(Range));
}
CUPTI(cuptiRangeProfilerCounterDataImageInitialize,
      CUpti_RangeProfiler_CounterDataImage_Initialize_Params* p) {
  sized_profiler_of(p);
  std::memset(p->pCounterData, 0, p->counterDataSize);
  image_at(p->pCounterData).capacity = (p->counterDataSize - sizeof(Image)) / sizeof(Range);
}
CUPTI(cuptiRangeProfilerSetConfig, CUpti_RangeProfiler_SetConfig_Params* p) {
  Profiler& profiler = sized_profiler_of(p);
  require(p->maxRangesPerPass > 0 && p->passIndex < p->pConfig[0]);
  if (profiler.first_capacity == 0) {
    const std::size_t bytes = p->maxRangesPerPass * device_bytes_per_range;
    require(bytes <= free_bytes(profiler.context->device), CUPTI_ERROR_OUT_OF_MEMORY);
    take_bytes(profiler.context->device, bytes);
    profiler.first_capacity = p->maxRangesPerPass;
    profiler.mode = p->replayMode;
  }
  require(p->replayMode == profiler.mode, CUPTI_ERROR_UNKNOWN);
  profiler.image = &image_at(p->pCounterDataImage);
  profiler.passes = p->pConfig[0];
  profiler.pass = p->passIndex;
}
CUPTI(cuptiRangeProfilerStart, CUpti_RangeProfiler_Start_Params* p) {
  Profiler& profiler = profiler_of(p);
  require(profiler.image != nullptr && !profiler.context->in_pass, CUPTI_ERROR_INVALID_OPERATION);
  take_counters(profiler.context->device, &profiler);
  profiler.next_range = 0;
  profiler.context->in_pass = [&profiler](const Launch& launch) {
    if (profiler.mode == CUPTI_KernelReplay) {
      replay_kernel(profiler, launch);
    } else {
      run_pass(profiler, launch, profiler.pass);
    }
    ++profiler.next_range;
  };
}
CUPTI(cuptiRangeProfilerStop, CUpti_RangeProfiler_Stop_Params* p) {
  Profiler& profiler = profiler_of(p);
  require(std::exchange(profiler.context->in_pass, nullptr) != nullptr,
          CUPTI_ERROR_INVALID_OPERATION);
  p->passIndex = profiler.pass = (profiler.pass + 1) % profiler.passes;
  p->isAllPassSubmitted = profiler.pass == 0 || profiler.mode == CUPTI_KernelReplay ? 1 : 0;
}
CUPTI(cuptiRangeProfilerDecodeData, CUpti_RangeProfiler_DecodeData_Params* p) {
  Profiler& profiler = profiler_of(p);
  require(profiler.image != nullptr, CUPTI_ERROR_INVALID_OPERATION);
  Image& image = *profiler.image;
  image.passes = profiler.passes;
  p->numOfRangeDropped = 0;
  for (const auto& [index, pass, grid, seen] : std::exchange(profiler.undecoded, {})) {
    if (index >= image.capacity) {
      p->numOfRangeDropped = std::max(p->numOfRangeDropped, index + 1 - image.capacity);
      continue;
    }
    Range& range = image[index];
    if (range.passes_seen == 0) range = {0, seen.digest, seen.digest, grid, grid};
    range = {
        range.passes_seen | (Word{1} << pass),       std::min(range.lowest_digest, seen.digest),
        std::max(range.highest_digest, seen.digest), std::min(range.lowest_grid, grid),
        std::max(range.highest_grid, grid),          seen};
    image.used = std::max(image.used, index + 1);
  }
}
CUPTI(cuptiRangeProfilerGetCounterDataInfo, CUpti_RangeProfiler_GetCounterDataInfo_Params* p) {
  p->numTotalRanges = image_at(p->pCounterDataImage).used;
}

// PC sampling takes the counters, but finds no samples.
CUPTI(cuptiPCSamplingEnable, CUpti_PCSamplingEnableParams* p) {
  take_counters(live(p->ctx).device, p->ctx);
}
CUPTI(cuptiPCSamplingDisable, CUpti_PCSamplingDisableParams* p) {
  require(holders[p->ctx->device] == p->ctx, CUPTI_ERROR_INVALID_OPERATION);
  holders[p->ctx->device] = nullptr;
}
CUPTI(cuptiPCSamplingGetNumStallReasons, CUpti_PCSamplingGetNumStallReasonsParams* p) {
  *p->numStallReasons = 0;
}
CUPTI(cuptiPCSamplingGetStallReasons, CUpti_PCSamplingGetStallReasonsParams*) {}
CUPTI(cuptiPCSamplingSetConfigurationAttribute, CUpti_PCSamplingConfigurationInfoParams*) {}
CUPTI(cuptiPCSamplingGetData, CUpti_PCSamplingGetDataParams*) {}

// So do the SASS metrics. A GPU takes only one configuration, and enabling twice fails.
CUPTI(cuptiSassMetricsGetProperties, CUpti_SassMetrics_GetProperties_Params*) {}
CUPTI(cuptiSassMetricsSetConfig, CUpti_SassMetricsSetConfig_Params* p) {
  static std::array<bool, device_count> configured{};
  if (std::exchange(configured.at(p->deviceIndex), true))
    crash("SASS metrics were configured again");
}
CUPTI(cuptiSassMetricsEnable, CUpti_SassMetricsEnable_Params* p) {
  if (holders[live(p->ctx).device] != nullptr) crash("SASS metrics began beside other profiling");
  take_counters(p->ctx->device, p);
}
CUPTI(cuptiSassMetricsDisable, CUpti_SassMetricsDisable_Params* p) {
  holders[p->ctx->device] = nullptr;
}
CUPTI(cuptiSassMetricsGetDataProperties, CUpti_SassMetricsGetDataProperties_Params*) {}

CUPTI(cuptiGetCubinCrc, CUpti_GetCubinCrcParams* p) { p->cubinCrc = p->cubinSize; }
