#pragma once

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

CallKind classify_call(std::string_view function);

}  // namespace kanalyze::analysis
