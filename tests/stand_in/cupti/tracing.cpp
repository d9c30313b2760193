// CUPTI's callbacks and activity records.
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <bitset>
#include <chrono>
#include <cstring>
#include <deque>

#include "stand_in/cupti/release.hpp"
#include "stand_in/driver/calls.hpp"

using namespace stand_in;

namespace {

/// Every record takes this much of a buffer.
using Record = std::array<std::uint8_t, 320>;

struct State {
  CUpti_CallbackFunc subscriber = nullptr;
  void* user = nullptr;
  std::array<std::atomic<bool>, 2048> driver_callbacks{}, resource_callbacks{}, untraced_calls{};

  std::mutex mutex;  ///< For what follows: calls are traced without the GPU's lock.
  std::bitset<256> kinds;
  CUpti_TimestampCallbackFunc clock = nullptr;
  CUpti_BuffersCallbackRequestFunc request = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete = nullptr;
  std::deque<Record> records;
};
State& state = *new State;

std::uint64_t now_ns() {
  if (state.clock != nullptr) return state.clock();
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

void add(const auto& record) {
  static_assert(sizeof record <= sizeof(Record));
  const std::scoped_lock lock(state.mutex);
  if (state.kinds[record.kind])
    std::memcpy(state.records.emplace_back().data(), &record, sizeof record);
}

template <class Activity>
Activity on_gpu(const Trace& trace, std::uint64_t duration_ns) {
  Activity record{};
  record.kind = trace.kind;
  record.start = now_ns();
  record.end = record.start + duration_ns;
  record.deviceId = trace.context->device;
  record.contextId = trace.context->id;
  record.streamId = (trace.context->id * 1000) + trace.stream->id;
  record.correlationId = trace.correlation;
  // It takes as long as its record says.
  while (state.kinds[trace.kind] && now_ns() < record.end) {
  }
  return record;
}

CUpti_ActivityMemoryKind memory_kind(Place place) {
  constexpr std::array kinds = {
      CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE, CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
      CUPTI_ACTIVITY_MEMORY_KIND_PINNED, CUPTI_ACTIVITY_MEMORY_KIND_MANAGED};
  return kinds.at(static_cast<std::size_t>(place));
}

void on_work(const Trace& trace) {
  if (trace.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
    auto kernel = on_gpu<CUpti_ActivityKernel9>(trace, trace.amount);
    kernel.name = trace.name;
    if (trace.node != nullptr) {
      kernel.gridX = static_cast<std::int32_t>(trace.node->launch.grid[0]);
      kernel.graphNodeId = reinterpret_cast<std::uintptr_t>(trace.node->in_graph);
    }
    add(kernel);
    kernel.kind = CUPTI_ACTIVITY_KIND_KERNEL;
    add(kernel);
  } else if (trace.kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
    const auto on_host = [](Place place) {
      return place == Place::pageable || place == Place::host;
    };
    constexpr std::array directions = {
        CUPTI_ACTIVITY_MEMCPY_KIND_DTOD, CUPTI_ACTIVITY_MEMCPY_KIND_DTOH,
        CUPTI_ACTIVITY_MEMCPY_KIND_HTOD, CUPTI_ACTIVITY_MEMCPY_KIND_HTOH};
    auto copy = on_gpu<CUpti_ActivityMemcpy5>(trace, 500);
    copy.copyKind = directions.at((on_host(trace.from) ? 2 : 0) + (on_host(trace.to) ? 1 : 0));
    copy.srcKind = memory_kind(trace.from);
    copy.dstKind = memory_kind(trace.to);
    copy.bytes = trace.amount;
    add(copy);
  } else if (trace.kind == CUPTI_ACTIVITY_KIND_MEMSET) {
    auto fill = on_gpu<CUpti_ActivityMemset4>(trace, 500);
    fill.bytes = trace.amount;
    add(fill);
  } else if (trace.kind == CUPTI_ACTIVITY_KIND_MEMORY2) {
    CUpti_ActivityMemory3 memory{};
    memory.kind = trace.kind;
    memory.memoryOperationType = trace.amount > 0 ? CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION
                                                  : CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE;
    memory.memoryKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
    memory.bytes = std::abs(trace.amount);
    memory.timestamp = now_ns();
    memory.deviceId = trace.context->device;
    memory.contextId = trace.context->id;
    add(memory);
  }
}

void on_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  const bool is_call = domain == CUPTI_CB_DOMAIN_DRIVER_API;
  if ((is_call ? state.driver_callbacks : state.resource_callbacks).at(id))
    state.subscriber(state.user, domain, id, data);
  if (!is_call || state.untraced_calls.at(id)) return;
  const auto& call = *static_cast<const CUpti_CallbackData*>(data);
  thread_local std::array<std::uint64_t, 16> starts;
  thread_local std::size_t depth = 0;
  if (call.callbackSite == CUPTI_API_ENTER) {
    starts.at(depth++) = now_ns();
    return;
  }
  add(CUpti_ActivityAPI{.kind = CUPTI_ACTIVITY_KIND_DRIVER,
                        .cbid = id,
                        .start = starts.at(--depth),
                        .end = now_ns(),
                        .processId = static_cast<std::uint32_t>(getpid()),
                        .threadId = static_cast<std::uint32_t>(syscall(SYS_gettid)),
                        .correlationId = call.correlationId});
}

void flush() {
  std::unique_lock lock(state.mutex);
  auto records = std::exchange(state.records, {});
  lock.unlock();
  while (!records.empty()) {
    std::uint8_t* buffer = nullptr;
    std::size_t size = 0;
    std::size_t most_records = 0;
    state.request(&buffer, &size, &most_records);
    std::size_t used = 0;
    for (; !records.empty() && used + sizeof(Record) <= size; records.pop_front()) {
      std::memcpy(buffer + used, records.front().data(), sizeof(Record));
      used += sizeof(Record);
    }
    state.complete(nullptr, 0, buffer, size, used);
  }
}

}  // namespace

CUPTI(cuptiGetVersion, std::uint32_t* version) { *version = cupti_major() == 12 ? 28 : 130001; }
CUPTI(cuptiGetDeviceId, CUcontext context, std::uint32_t* id) { *id = live(context).device; }
CUPTI(cuptiGetContextId, CUcontext context, std::uint32_t* id) { *id = live(context).id; }
CUPTI(cuptiGetGraphNodeId, CUgraphNode node, std::uint64_t* id) {
  *id = reinterpret_cast<std::uintptr_t>(node);  // No address is used twice.
}
CUPTI(cuptiGetCallbackName, CUpti_CallbackDomain domain, std::uint32_t id, const char** name) {
  // Each unknown number would cost an exception, so those of no call get a harmless name.
  require(domain == CUPTI_CB_DOMAIN_DRIVER_API);
  *name = call_names().contains(id) ? call_names()[id] : "cuGetNothing";
}
CUPTI(cuptiSubscribe, CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback, void* user) {
  require(tool().callback == nullptr, CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED);
  state.subscriber = callback;
  state.user = user;
  tool() = {on_callback, on_work};
  *handle = reinterpret_cast<CUpti_SubscriberHandle>(&state);
}
CUPTI(cuptiUnsubscribe, CUpti_SubscriberHandle) {
  for (auto& enabled : state.driver_callbacks) enabled = false;
  tool().callback = nullptr;
}
CUPTI(cuptiEnableCallback, std::uint32_t enable, CUpti_SubscriberHandle,
      CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  require(domain == CUPTI_CB_DOMAIN_DRIVER_API || domain == CUPTI_CB_DOMAIN_RESOURCE);
  (domain == CUPTI_CB_DOMAIN_RESOURCE ? state.resource_callbacks : state.driver_callbacks).at(id) =
      enable != 0;
}

CUPTI(cuptiSetThreadIdType, CUpti_ActivityThreadIdType type) {
  require(type == CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
}
CUPTI(cuptiActivityRegisterTimestampCallback, CUpti_TimestampCallbackFunc clock) {
  state.clock = clock;
}
CUPTI(cuptiActivityRegisterCallbacks, CUpti_BuffersCallbackRequestFunc request,
      CUpti_BuffersCallbackCompleteFunc complete) {
  state.request = request;
  state.complete = complete;
}
CUPTI(cuptiActivityEnable, CUpti_ActivityKind kind) {
  const std::scoped_lock lock(state.mutex);
  state.kinds.set(kind);
  tool().trace = on_work;
}
CUPTI(cuptiActivityDisable, CUpti_ActivityKind kind) {
  const std::scoped_lock lock(state.mutex);
  state.kinds.reset(kind);
}
CUPTI(cuptiActivityEnableRuntimeApi, CUpti_CallbackId, std::uint8_t) {}
CUPTI(cuptiActivityEnableDriverApi, CUpti_CallbackId id, std::uint8_t enable) {
  state.untraced_calls.at(id) = enable == 0;
}
CUPTI(cuptiActivityFlushAll, std::uint32_t) { unlocked(flush); }
CUPTI(cuptiActivityGetNumDroppedRecords, CUcontext, std::uint32_t, std::size_t* dropped) {
  *dropped = 0;
}
CUPTI(cuptiActivityGetNextRecord, std::uint8_t* buffer, std::size_t bytes,
      CUpti_Activity** record) {
  auto* next =
      *record != nullptr ? reinterpret_cast<std::uint8_t*>(*record) + sizeof(Record) : buffer;
  require(next < buffer + bytes, CUPTI_ERROR_MAX_LIMIT_REACHED);
  *record = reinterpret_cast<CUpti_Activity*>(next);
}
