#include "inject/probes/trace/translator.hpp"

#include <cstring>

#include "base/clock.hpp"
#include "cupti/api.hpp"

namespace kanalyze::inject {
namespace {

using activity::Direction;
using activity::Event;
using activity::Kind;

// Each record is read as its oldest version since CUDA 12.1. Later ones only add fields at the
// end, so this also serves the CUPTI that a framework brings.
template <class Record>
const Record& as(const CUpti_Activity& record) {
  return reinterpret_cast<const Record&>(record);
}

template <class Record>
Event timed(Kind kind, const Record& record) {
  return {.kind = kind,
          .correlation = record.correlationId,
          .start_ns = static_cast<std::int64_t>(record.start),
          .end_ns = static_cast<std::int64_t>(record.end)};
}

template <class Record>
Event gpu_work(Kind kind, const Record& record) {
  Event event = timed(kind, record);
  event.device = static_cast<std::uint8_t>(record.deviceId);
  event.lane = record.streamId;
  return event;
}

Direction direction_of(std::uint8_t copy_kind) {
  switch (copy_kind) {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOA:
      return Direction::host_to_device;
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOH:
      return Direction::device_to_host;
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOH:
      return Direction::host_to_host;
    case CUPTI_ACTIVITY_MEMCPY_KIND_PTOP:
      return Direction::peer_to_peer;
    default:
      return Direction::device_to_device;
  }
}

template <class Record>
Event copy(const Record& record) {
  Event event = gpu_work(Kind::copy, record);
  event.amount = static_cast<std::int64_t>(record.bytes);
  if constexpr (std::is_same_v<Record, CUpti_ActivityMemset4>) {
    event.direction = Direction::memset;
  } else {
    event.direction = direction_of(record.copyKind);
    event.pageable = record.srcKind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE ||
                     record.dstKind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
  }
  return event;
}

std::optional<Event> memory(const CUpti_ActivityMemory3& record) {
  if (record.memoryKind != CUPTI_ACTIVITY_MEMORY_KIND_DEVICE &&
      record.memoryKind != CUPTI_ACTIVITY_MEMORY_KIND_ARRAY &&
      record.memoryKind != CUPTI_ACTIVITY_MEMORY_KIND_DEVICE_STATIC) {
    return std::nullopt;
  }
  const auto time = static_cast<std::int64_t>(record.timestamp);
  const auto bytes = static_cast<std::int64_t>(record.bytes);
  const bool frees = record.memoryOperationType == CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE;
  return Event{.kind = Kind::memory,
               .device = static_cast<std::uint8_t>(record.deviceId),
               .lane = record.isAsync != 0 ? 0 : record.contextId,  // Pools outlive contexts.
               .start_ns = time,
               .end_ns = time,
               .amount = frees ? -bytes : bytes};
}

/// In CUPTI 12.1 the record ends before its correlation, which 12.4 has.
CUpti_ActivityOverhead2 overhead(const CUpti_Activity& record) {
  static const std::size_t bytes = cupti::cupti_release() < cupti::Release{12, 4}
                                       ? sizeof(CUpti_ActivityOverhead)
                                       : sizeof(CUpti_ActivityOverhead2);
  CUpti_ActivityOverhead2 whole{};
  std::memcpy(&whole, &record, bytes);
  return whole;
}

std::optional<Event> loading(const CUpti_ActivityOverhead2& record) {
  switch (record.overheadKind) {
    case CUPTI_ACTIVITY_OVERHEAD_DRIVER_COMPILER:
    case CUPTI_ACTIVITY_OVERHEAD_RUNTIME_TRIGGERED_MODULE_LOADING:
    case CUPTI_ACTIVITY_OVERHEAD_LAZY_FUNCTION_LOADING:
      return timed(Kind::loading, record);
    default:
      return std::nullopt;
  }
}

std::optional<Order> order_of(CUpti_ActivitySynchronizationType type) {
  switch (type) {
    case CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_EVENT_SYNCHRONIZE:
      return Order::host_awaits_event;
    case CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_WAIT_EVENT:
      return Order::stream_awaits_event;
    case CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_SYNCHRONIZE:
      return Order::host_awaits_stream;
    case CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_CONTEXT_SYNCHRONIZE:
      return Order::host_awaits_all;
    default:
      return std::nullopt;
  }
}

std::optional<Order> order_of(CUpti_ActivityStreamFlag flag) {
  if (flag == CUPTI_ACTIVITY_STREAM_CREATE_FLAG_NULL) return Order::default_stream;
  if (flag == CUPTI_ACTIVITY_STREAM_CREATE_FLAG_DEFAULT) return Order::blocking_stream;
  return std::nullopt;
}

/// The name in the program's source: "cudaMemcpy" for "cudaMemcpy_ptds_v7000".
std::string_view source_name(std::string_view name) {
  for (const char* suffix : {"_v", "_ptsz", "_ptds"}) name = name.substr(0, name.find(suffix));
  return name;
}

}  // namespace

void enable_order_records() {
  // Without them the analysis infers the order from the times, so a refusal is no failure.
  CUPTI_TRY(cuptiActivityEnable, CUPTI_ACTIVITY_KIND_SYNCHRONIZATION);
  CUPTI_TRY(cuptiActivityEnable, CUPTI_ACTIVITY_KIND_STREAM);
  // From 12.8 on, CUPTI can time each recorded event on the GPU. Before 13.0 it always does.
  const cupti::Release release = cupti::cupti_release();
  if (release < cupti::Release{12, 8} || !(release < cupti::Release{13, 0})) {
    CUPTI_TRY(cuptiActivityEnable, CUPTI_ACTIVITY_KIND_CUDA_EVENT);
  }
}

std::optional<Event> Translator::translate(const CUpti_Activity& record) {
  switch (record.kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL: {
      const auto& kernel = as<CUpti_ActivityKernel9>(record);
      Event event = gpu_work(Kind::kernel, kernel);
      event.name = kernel_index(kernel.name);
      event.shape = shape_index({{kernel.gridX, kernel.gridY, kernel.gridZ},
                                 {kernel.blockX, kernel.blockY, kernel.blockZ},
                                 kernel.staticSharedMemory + kernel.dynamicSharedMemory,
                                 kernel.registersPerThread});
      return event;
    }
    case CUPTI_ACTIVITY_KIND_RUNTIME:
    case CUPTI_ACTIVITY_KIND_DRIVER: {
      const auto& call = as<CUpti_ActivityAPI>(record);
      Event event = timed(Kind::call, call);
      event.lane = call.threadId;
      event.name =
          function_index(record.kind == CUPTI_ACTIVITY_KIND_DRIVER ? CUPTI_CB_DOMAIN_DRIVER_API
                                                                   : CUPTI_CB_DOMAIN_RUNTIME_API,
                         call.cbid);
      last_call_ns_ = event.end_ns;
      return event;
    }
    case CUPTI_ACTIVITY_KIND_SYNCHRONIZATION: {
      const auto& wait = as<CUpti_ActivitySynchronization>(record);
      const auto what = order_of(wait.type);
      if (!what) return std::nullopt;
      return order(*what, wait.correlationId, wait.streamId, wait.cudaEventId);
    }
    case CUPTI_ACTIVITY_KIND_CUDA_EVENT: {
      const auto& mark = as<CUpti_ActivityCudaEvent>(record);
      return order(Order::event_recorded, mark.correlationId, mark.streamId, mark.eventId);
    }
    case CUPTI_ACTIVITY_KIND_STREAM: {
      const auto& stream = as<CUpti_ActivityStream>(record);
      const auto what = order_of(stream.flag);
      if (!what) return std::nullopt;
      return order(*what, stream.correlationId, stream.streamId, stream.contextId);
    }
    case CUPTI_ACTIVITY_KIND_MEMCPY:
      return copy(as<CUpti_ActivityMemcpy5>(record));
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
      return copy(as<CUpti_ActivityMemcpyPtoP4>(record));
    case CUPTI_ACTIVITY_KIND_MEMSET:
      return copy(as<CUpti_ActivityMemset4>(record));
    case CUPTI_ACTIVITY_KIND_MEMORY2:
      return memory(as<CUpti_ActivityMemory3>(record));
    case CUPTI_ACTIVITY_KIND_OVERHEAD:
      return loading(overhead(record));
    default:
      return std::nullopt;
  }
}

/// Some of these records have no time, so all take that of the call before them in the buffer.
Event Translator::order(Order what, std::uint32_t correlation, std::uint32_t stream,
                        std::uint32_t event) const {
  const std::int64_t time_ns = last_call_ns_ > 0 ? last_call_ns_ : now_ns();
  return {.kind = Kind::order,
          .name = static_cast<std::uint32_t>(what),
          .lane = stream,
          .correlation = correlation,
          .start_ns = time_ns,
          .end_ns = time_ns,
          .amount = event};
}

std::uint32_t Translator::kernel_index(const char* name) {
  const auto [entry, is_new] = kernels_.try_emplace(name != nullptr ? name : "", kernels_.size());
  if (is_new) journal_.write(journal::Block::kernel_name, entry->first);
  return entry->second;
}

std::uint32_t Translator::shape_index(const activity::Shape& shape) {
  const auto [entry, is_new] = shapes_.try_emplace(shape, shapes_.size() + 1);
  if (is_new) {
    journal_.write(journal::Block::shape, {reinterpret_cast<const char*>(&shape), sizeof shape});
  }
  return entry->second;
}

std::uint32_t Translator::function_index(CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  const auto [entry, is_new] = functions_.try_emplace({domain, id}, functions_.size());
  if (is_new) {
    const char* name = nullptr;
    CUPTI_TRY(cuptiGetCallbackName, domain, id, &name);
    journal_.write(journal::Block::function_name, source_name(name != nullptr ? name : "unknown"));
  }
  return entry->second;
}

}  // namespace kanalyze::inject
