#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "kanalyze/source.hpp"

struct CUctx_st;

namespace kanalyze::cupti {

/// The counts of one function's instructions, by offset.
struct FunctionCounts {
  std::uint32_t cubin = 0;  ///< The low half of cubin_checksum.
  std::map<std::int64_t, WorkCounts> instructions;
};

/// Counts the work of each instruction, by patching every kernel that runs on a context while it
/// lives (CUPTI's SASS metrics). It cannot be used with PC sampling or the range profiler.
class InstructionCounter {
 public:
  /// Profiling must have been started. For one thread at a time.
  InstructionCounter(CUctx_st* context, int ordinal, const std::string& chip);
  InstructionCounter(const InstructionCounter&) = delete;
  InstructionCounter& operator=(const InstructionCounter&) = delete;
  ~InstructionCounter();

  /// What has run since the last call, by function. The kernels must have finished.
  std::map<std::string, FunctionCounts> take();

 private:
  CUctx_st* context_;
  std::map<std::uint64_t, Number WorkCounts::*> members_;  ///< By CUPTI's id of the metric.
};

}  // namespace kanalyze::cupti
