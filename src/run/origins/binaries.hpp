// From return addresses to functions and lines.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "journal/reader.hpp"

namespace kanalyze::run {

struct CodePlace {
  std::string function;  ///< Mangled, but for some that were inlined. Empty when unknown.
  std::string file;
  std::int64_t line = 0;  ///< Zero when unknown.
};

struct Binary {
  enum class Kind : std::uint8_t { users, library, torch, python };
  Kind kind = Kind::library;
  /// By return address: the functions that were inlined there, innermost first.
  std::map<std::uint64_t, std::vector<CodePlace>> places;
  std::string no_lines_reason;
};

/// The executables and libraries on the stacks of a run. Each is read when it is first asked for.
class Binaries {
 public:
  explicit Binaries(const journal::Journals& journals);

  const Binary& at(const std::string& path);

 private:
  std::map<std::string, std::set<std::uint64_t>> addresses_;
  std::map<std::string, Binary> read_;
};

}  // namespace kanalyze::run
