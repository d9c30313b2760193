// Turns the samples and counts in journals into a launch's instructions and source lines.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "journal/reader.hpp"
#include "run/code/listing.hpp"

namespace kanalyze::run {

/// Searches as docs/source.md says. Empty when there is none.
std::filesystem::path find_nvdisasm(const std::filesystem::path& cupti);

class CodeResolver {
 public:
  /// Reads each cubin that the journals' launches ran, so their files must still be there.
  explicit CodeResolver(const journal::Journals& journals);

  /// `launch` must have its mangled name.
  void resolve(const journal::Measured& measured, Launch& launch) const;

 private:
  std::map<std::string, Listings> by_cubin_;
  std::string why_no_lines_ =
      "The kernel has no line information. Compile it with -lineinfo (Numba: lineinfo=True).";
};

}  // namespace kanalyze::run
