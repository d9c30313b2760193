// Who asked for a piece of GPU work.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "kanalyze/fields.hpp"

namespace kanalyze {

struct Origin {
  std::vector<std::string> nvtx;  ///< Open ranges, outermost first, as "name" or "domain@name".
  std::optional<std::string> operator_, module;  ///< PyTorch's.
  /// The innermost line of the user's own code. For a backward kernel, that of its forward
  /// operator.
  std::optional<std::string> file;
  std::optional<std::int64_t> line;
  std::optional<std::string> function;
  bool backward = false;
  /// Why a field is null, by its name.
  std::map<std::string, std::string> unknown;

  KANALYZE_FIELDS(nvtx, operator_, module, file, line, function, backward, unknown)
  auto operator<=>(const Origin&) const = default;
};

}  // namespace kanalyze
