#pragma once

#include <cstdint>
#include <string_view>

namespace kanalyze::analysis {

/// What a function of the CUDA runtime or driver does with the host's time.
enum class CallKind {
  synchronize,
  blocking_copy,
  async_copy,  ///< Memsets too.
  launch,      ///< With the events and waits that order launches.
  release,     ///< Frees memory, for which it first waits for the GPU.
  setup,       ///< Allocates, loads, creates or destroys something.
  other,
};

/// A call that only queues work returns in some microseconds. One that took this long while the
/// GPU was busy was held up: by a full queue, pageable memory or the wait before a free.
inline constexpr std::int64_t held_up_ns = 100'000;
/// What tracing adds to a launch call, by bench/origins.py.
inline constexpr std::int64_t tracing_ns = 1900;

CallKind classify_call(std::string_view function);

}  // namespace kanalyze::analysis
