// Where a process was when it called CUDA, unresolved. Each Block::origins continues these tables.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "kanalyze/fields.hpp"

namespace kanalyze::journal {

/// An entry of a table, counted from 1. Zero is none.
using Entry = std::uint32_t;

/// Whether a binary is CPython, such as "python3.12" or "libpython3.9.so.1.0". A native stack ends
/// there.
inline bool is_python(std::string_view path) {
  std::string_view name = path.substr(path.rfind('/') + 1);
  if (name.starts_with("lib")) name.remove_prefix(3);
  return name.starts_with("python") &&
         name.find_first_not_of("0123456789.dmtso", 6) == std::string_view::npos;
}

struct NativeFrame {
  Entry binary = 0;
  std::uint64_t address = 0;  ///< To return to, as the binary's file numbers it.
  KANALYZE_FIELDS(binary, address)
  auto operator<=>(const NativeFrame&) const = default;
};

struct PythonFrame {
  std::string file, function;
  std::int64_t line = 0;
  std::string module;  ///< The class of the torch.nn.Module that this frame calls.
  KANALYZE_FIELDS(file, function, line, module)
  auto operator<=>(const PythonFrame&) const = default;
};

/// What events and selected launches refer to.
struct Site {
  Entry native_stack = 0, python_stack = 0, range_list = 0;
  /// In PyTorch's backward pass: the running node's mangled type, and the sites of the calls
  /// before and after its creation.
  Entry node_type = 0, before_node = 0, after_node = 0;
  bool outside = false;  ///< Of the region that the user chose.
  KANALYZE_FIELDS(native_stack, python_stack, range_list, node_type, before_node, after_node,
                  outside)
  auto operator<=>(const Site&) const = default;
};

/// The host enters or leaves the region. A time of zero is the start of the run.
struct RegionMark {
  std::int64_t time_ns = 0;
  bool inside = false;
  KANALYZE_FIELDS(time_ns, inside)
};

struct OriginTables {
  std::vector<std::string> binaries, node_types;
  std::vector<NativeFrame> native_frames;
  std::vector<PythonFrame> python_frames;
  std::vector<std::vector<Entry>> native_stacks, python_stacks;  ///< Innermost first.
  std::vector<std::vector<std::string>> range_lists;             ///< Outermost first.
  std::vector<std::string> reopened_ranges;  ///< Those that were open more than once.
  std::vector<Site> sites;
  std::vector<RegionMark> region_marks;
  std::vector<std::string> python_problems;  ///< Why Python's stacks are not read.
  KANALYZE_FIELDS(binaries, node_types, native_frames, python_frames, native_stacks, python_stacks,
                  range_lists, reopened_ranges, sites, region_marks, python_problems)
};

}  // namespace kanalyze::journal
