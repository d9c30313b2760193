// The file in which one process records what it did: a header, then a row of blocks.
#pragma once

#include <array>
#include <cstdint>

#include "kanalyze/activity.hpp"
#include "kanalyze/journal.hpp"

namespace kanalyze::journal {

inline constexpr const char* extension = ".journal";

struct FileHeader {
  std::array<char, 8> magic = {'K', 'A', 'N', 'A', 'L', 'Y', 'Z', 'E'};
  std::uint64_t version = format_version;
  /// The file's length, raised after each block, written or not. It tells a file that was cut short
  /// from the whole file of a process that was killed, since neither has an end block.
  std::uint64_t bytes = 0;
};

/// A reader skips the types that it does not know.
enum class Block : std::uint32_t {
  record = 1,     ///< A Record, as a line of JSON.
  kernel_name,    ///< The next of the kernels that events refer to.
  function_name,  ///< The next of their functions.
  events,         ///< In any order. Their names come in earlier blocks.
  end,            ///< One event of Kind::finish: the process leaves, and has handed over all.
  resumed,        ///< The same, to take back the end before it: an exec failed.
  shape,          ///< The next of the activity::Shapes that events refer to.
  origins,        ///< More of the OriginTables, as JSON. An event's `origin` is one of their sites.
  question,       ///< Empty. The process holds until it has a StepAnswer.
};

struct BlockHeader {
  Block type;
  std::uint32_t bytes;
};
static_assert(sizeof(activity::Event) == 48, "recorded journals depend on this layout");

}  // namespace kanalyze::journal
