// What --source records: a launch's work and waits by instruction and by source line.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "kanalyze/counters.hpp"
#include "kanalyze/fields.hpp"

namespace kanalyze {

/// What instructions did, counted by patching the kernel.
struct WorkCounts {
  Number executed;                      ///< Once for each warp.
  Number threads;                       ///< Once for each thread that took part.
  Number sectors, ideal_sectors;        ///< Of global memory.
  Number wavefronts, ideal_wavefronts;  ///< Of shared memory.
  KANALYZE_FIELDS(executed, threads, sectors, ideal_sectors, wavefronts, ideal_wavefronts)
};

struct SourceLine {
  std::string file;
  std::int64_t line = 0;
  std::int64_t samples = 0;
  std::string stall;  ///< The most frequent reason, by the hardware's name.
  std::optional<std::string> text;
  std::optional<WorkCounts> counts;
  KANALYZE_FIELDS(file, line, samples, stall, text, counts)
};

/// The line that a finding is about.
struct SourcePlace {
  std::string file;
  std::int64_t line = 0;
  std::optional<std::string> text;
  KANALYZE_FIELDS(file, line, text)
};

struct Instruction {
  /// The function or compiler's subroutine that holds it, unless that is the kernel.
  std::optional<std::string> function;
  std::int64_t offset = 0;
  std::optional<std::string> text;
  std::optional<std::int64_t> source_index;  ///< Into the launch's `source`.
  /// Samples by stall reason. A report has them at the instruction that caused the wait.
  std::map<std::string, std::int64_t> stalls;
  std::optional<WorkCounts> counts;
  KANALYZE_FIELDS(function, offset, text, source_index, stalls, counts)
};

/// One kind of instruction, as a share of all that were executed.
struct InstructionShare {
  std::string kind;
  double share_pct = 0;
  KANALYZE_FIELDS(kind, share_pct)
};

}  // namespace kanalyze
