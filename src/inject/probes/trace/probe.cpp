#include "inject/probes/trace/probe.hpp"

#include <cupti.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <vector>

#include "base/threads.hpp"
#include "cupti/api.hpp"
#include "cupti/devices.hpp"
#include "inject/probes/origins/graph_nodes.hpp"
#include "inject/probes/origins/sites.hpp"

namespace kanalyze::inject {
namespace {

using activity::Event;
using activity::Kind;

// About 500 launches. CUPTI keeps a buffer until all its work has ended, so a crash loses it.
constexpr std::size_t buffer_bytes = std::size_t{128} << 10;
// The period bounds both what a crash loses and the buffers that CUPTI holds.
constexpr std::int64_t collect_period_ns = 200'000'000;
constexpr std::int64_t finish_deadline_ns = 10'000'000'000;
constexpr std::array work_records{CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
                                  CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_MEMSET,
                                  CUPTI_ACTIVITY_KIND_MEMORY2};

void wait_for(sem_t& semaphore, std::int64_t ns) {
  timespec until{};
  clock_gettime(CLOCK_REALTIME, &until);
  ns += until.tv_nsec;
  until = {until.tv_sec + ns / 1'000'000'000, ns % 1'000'000'000};
  while (sem_timedwait(&semaphore, &until) != 0 && errno == EINTR) {
  }
}

void CUPTIAPI give_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* most_records) {
  // With no memory, CUPTI drops the records and counts them.
  *buffer = static_cast<std::uint8_t*>(std::malloc(buffer_bytes));
  *size = *buffer != nullptr ? buffer_bytes : 0;
  *most_records = 0;
}

std::uint8_t device_of(CUcontext context) {
  std::uint32_t device = 0;
  CUPTI_TRY(cuptiGetDeviceId, context, &device);
  return static_cast<std::uint8_t>(device);
}

/// Frameworks make several of these queries a launch, and tracing one costs more than it takes.
void leave_out_queries() {
  // Both came with CUPTI 12.5. Before that, the queries are traced too.
  if (!cupti::cupti_has("cuptiActivityEnableRuntimeApi") ||
      !cupti::cupti_has("cuptiActivityEnableDriverApi")) {
    return;
  }
  for (const auto id : {CUPTI_RUNTIME_TRACE_CBID_cudaGetDevice_v3020,
                        CUPTI_RUNTIME_TRACE_CBID_cudaGetLastError_v3020,
                        CUPTI_RUNTIME_TRACE_CBID_cudaPeekAtLastError_v3020,
                        CUPTI_RUNTIME_TRACE_CBID_cudaStreamIsCapturing_v10000}) {
    CUPTI_TRY(cuptiActivityEnableRuntimeApi, id, 0);
  }
  for (const auto id :
       {CUPTI_DRIVER_TRACE_CBID_cuCtxGetCurrent, CUPTI_DRIVER_TRACE_CBID_cuCtxGetDevice,
        CUPTI_DRIVER_TRACE_CBID_cuDevicePrimaryCtxGetState,
        CUPTI_DRIVER_TRACE_CBID_cuKernelGetName}) {
    CUPTI_TRY(cuptiActivityEnableDriverApi, id, 0);
  }
}

}  // namespace

TraceProbe::TraceProbe(Core& core)
    : core_(core), journal_(core.output().writer()), translator_(journal_) {
  sem_init(&wake_, 0, 0);
  sem_init(&finished_, 0, 0);
}

template <class Work>
void TraceProbe::guarded(const Work& work) noexcept {
  try {
    work();
  } catch (const std::exception& error) {
    core_.output().fail(error);
  }
}

void TraceProbe::start() {
  // Subscribing also makes a profiler inside the program stand back, not take our buffers.
  CUpti_SubscriberHandle subscriber = core_.subscriber();
  for (const auto id :
       {CUPTI_CBID_RESOURCE_CONTEXT_CREATED, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING}) {
    CUPTI_CALL(cuptiEnableCallback, 1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, id);
  }
  for (const auto id : {CUPTI_DRIVER_TRACE_CBID_cuMemMap, CUPTI_DRIVER_TRACE_CBID_cuMemUnmap}) {
    CUPTI_CALL(cuptiEnableCallback, 1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id);
  }
  enable_records();
  started_ = true;
  quiet_thread([this] {
    own_thread_ = static_cast<std::uint32_t>(thread_id());
    guarded([this] { collect(); });
    stopped_ = true;
    sem_post(&finished_);
  }).detach();
  Core::add_exit_handler();
}

void TraceProbe::enable_records() {
  static TraceProbe* probe = nullptr;
  probe = this;
  const auto on_buffer = [](CUcontext, std::uint32_t, std::uint8_t* buffer, std::size_t,
                            std::size_t bytes) {
    if (Core::current() != nullptr) probe->guarded([&] { probe->take_buffer({buffer, bytes}); });
    std::free(buffer);
  };
  CUPTI_CALL(cuptiSetThreadIdType, CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
  CUPTI_CALL(cuptiActivityRegisterTimestampCallback,
             [] { return static_cast<std::uint64_t>(now_ns()); });
  CUPTI_CALL(cuptiActivityRegisterCallbacks, give_buffer, on_buffer);
  for (const auto kind : work_records) CUPTI_CALL(cuptiActivityEnable, kind);
  for (const auto kind :
       {CUPTI_ACTIVITY_KIND_RUNTIME, CUPTI_ACTIVITY_KIND_DRIVER, CUPTI_ACTIVITY_KIND_OVERHEAD}) {
    CUPTI_CALL(cuptiActivityEnable, kind);
  }
  enable_order_records();
  leave_out_queries();
}

void TraceProbe::on_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  if (!started_) return;  // A GPU that is marked as used would seem to have been idle.
  guarded([&] {
    if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
      on_context(id, static_cast<const CUpti_ResourceData*>(data)->context);
    } else if (id == CUPTI_DRIVER_TRACE_CBID_cuMemMap || id == CUPTI_DRIVER_TRACE_CBID_cuMemUnmap) {
      on_mapping(id, *static_cast<const CUpti_CallbackData*>(data));
    }
  });
}

void TraceProbe::flush() {
  flushed_ = false;
  if (stopped_ || (core_.sites != nullptr && core_.sites->is_stuck())) return;
  finishing_ = true;
  sem_post(&wake_);
  wait_for(finished_, finish_deadline_ns);
}

void TraceProbe::catch_up() {
  const std::int64_t deadline_ns = now_ns() + finish_deadline_ns;
  std::optional<std::uint32_t> woken_in;
  // The round that is under way may have begun too early.
  for (const std::uint32_t first = rounds_;
       rounds_ - first < 2 && !stopped_ && !flushed_ && now_ns() < deadline_ns;) {
    if (const std::uint32_t round = rounds_; std::exchange(woken_in, round) != round)
      sem_post(&wake_);
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

void TraceProbe::set_tracing(bool on) {
  tracing_ = on;
  for (const auto kind : work_records) {
    on ? CUPTI_CALL(cuptiActivityEnable, kind) : CUPTI_CALL(cuptiActivityDisable, kind);
  }
}

void TraceProbe::collect() {
  for (;;) {
    wait_for(wake_, collect_period_ns);
    const bool last = finishing_.exchange(false);
    describe_new_devices();
    CUPTI_CALL(cuptiActivityFlushAll, last ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0);
    std::size_t dropped = 0;
    CUPTI_TRY(cuptiActivityGetNumDroppedRecords, nullptr, 0, &dropped);
    if (dropped > 0) mark({.kind = Kind::dropped, .amount = static_cast<std::int64_t>(dropped)});
    if (core_.sites != nullptr) core_.sites->write();
    ++rounds_;
    if (!last) continue;
    flushed_ = true;
    sem_post(&finished_);
    // Rest, so as not to call CUPTI while it is torn down. `resume` ends that.
    while (sem_wait(&wake_) != 0) {
    }
    sem_post(&wake_);
  }
}

void TraceProbe::take_buffer(std::span<std::uint8_t> buffer) {
  const std::scoped_lock lock(translating_);
  std::vector<Event> events;
  std::vector<std::uint64_t> nodes;
  std::int64_t untimed = 0;
  CUpti_Activity* record = nullptr;
  while (CUPTI_TRY(cuptiActivityGetNextRecord, buffer.data(), buffer.size(), &record) ==
         CUPTI_SUCCESS) {
    const std::optional<Event> event = translator_.translate(*record);
    if (!event || (event->kind == Kind::call && event->lane == own_thread_)) continue;
    // Work that was still on the GPU at the last flush has no times.
    if (event->start_ns <= 0 || event->end_ns < event->start_ns) {
      ++untimed;
      continue;
    }
    events.push_back(*event);
    nodes.resize(events.size());
    nodes.back() = node_number(*record);
    if (event->kind != Kind::memory) continue;
    if (const auto undoing = context_memory_.add(*event)) events.push_back(*undoing);
  }
  nodes.resize(events.size());
  if (core_.sites != nullptr) core_.sites->annotate(events, nodes);
  journal_.write(events);
  if (untimed > 0) mark({.kind = Kind::dropped, .amount = untimed});
}

void TraceProbe::on_context(CUpti_CallbackId id, CUcontext context) {
  if (id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED) {
    const std::uint8_t device = device_of(context);
    mark({.kind = Kind::context, .device = device});
    const std::scoped_lock lock(devices_mutex_);
    used_devices_.set(device);
    sem_post(&wake_);
  } else if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) {
    std::uint32_t number = 0;
    CUPTI_CALL(cuptiGetContextId, context, &number);
    const std::int64_t time_ns = now_ns();
    mark({.kind = Kind::memory,
          .device = device_of(context),
          .amount = -context_memory_.end(number, time_ns)},
         time_ns);
  }
}

/// CUPTI's memory records leave out the ranges that allocators map themselves.
void TraceProbe::on_mapping(CUpti_CallbackId id, const CUpti_CallbackData& call) {
  if (!tracing_ || call.callbackSite != CUPTI_API_EXIT ||
      *static_cast<const CUresult*>(call.functionReturnValue) != CUDA_SUCCESS) {
    return;
  }
  const bool maps = id == CUPTI_DRIVER_TRACE_CBID_cuMemMap;
  const auto bytes = static_cast<std::int64_t>(
      maps ? static_cast<const cuMemMap_params*>(call.functionParams)->size
           : static_cast<const cuMemUnmap_params*>(call.functionParams)->size);
  mark({.kind = Kind::memory, .device = device_of(call.context), .amount = maps ? bytes : -bytes});
}

/// On our own thread, because CUPTI's callbacks must not call the driver.
void TraceProbe::describe_new_devices() {
  std::unique_lock lock(devices_mutex_);
  const auto fresh = used_devices_ & ~described_devices_;
  described_devices_ |= fresh;
  lock.unlock();
  for (std::size_t device = 0; device < fresh.size(); ++device) {
    if (!fresh[device]) continue;
    guarded(
        [&] { journal_.write(journal::Gpu{cupti::describe_device(static_cast<int>(device))}); });
  }
}

void TraceProbe::mark(Event event, std::int64_t time_ns) {
  event.start_ns = event.end_ns = time_ns;
  journal_.write(std::span(&event, 1));
}

}  // namespace kanalyze::inject
