#pragma once

#include <cstdint>

namespace kanalyze {

/// The `name` of an event of Kind::order. Its `lane` is the stream and its `amount` the CUDA event.
/// It belongs to the call with the same correlation, and its own time is only near that call's.
enum class Order : std::uint32_t {
  none,
  event_recorded,
  stream_awaits_event,
  host_awaits_event,
  host_awaits_stream,
  host_awaits_all,
  /// These two describe a new stream, with its context in `amount`. The default stream of a context
  /// and its blocking streams wait for each other.
  default_stream,
  blocking_stream,
};

}  // namespace kanalyze
