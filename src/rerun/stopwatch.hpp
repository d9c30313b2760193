// Times kernels on the GPU through CUPTI's activity records, which need no permission. Unlike CUDA
// events, they leave out the microseconds that it takes to start a kernel.
#pragma once

#include <vector>

namespace kanalyze::rerun {

/// At most one may exist at a time.
class Stopwatch {
 public:
  Stopwatch();
  Stopwatch(const Stopwatch&) = delete;
  Stopwatch& operator=(const Stopwatch&) = delete;
  ~Stopwatch();

  /// The nanoseconds of the kernels since the last call, in order. They must have finished, and
  /// there must have been `count`.
  std::vector<double> take(std::size_t count);
};

}  // namespace kanalyze::rerun
