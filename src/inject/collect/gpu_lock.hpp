#pragma once

#include <filesystem>

#include "common/descriptor.hpp"

namespace kanalyze::inject {

/// One process's turn at a GPU's counters, among all processes on the machine.
///
/// It is a POSIX record lock: the kernel drops it when the holder dies, and unlike flock's, a
/// forked child does not keep it alive.
class GpuLock {
 public:
  /// Waits for the turn. Throws replay::Refusal after `patience_s`.
  GpuLock(const std::filesystem::path& file, double patience_s);

  /// Whether another process is waiting for its turn.
  [[nodiscard]] bool is_wanted() const;
  [[nodiscard]] bool had_to_wait() const { return had_to_wait_; }

 private:
  Descriptor file_;
  bool had_to_wait_ = false;
};

}  // namespace kanalyze::inject
