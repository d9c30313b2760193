#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "kanalyze/origin.hpp"
#include "run/origins/binaries.hpp"

namespace kanalyze::run {

/// Turns the sites of one process into origins.
class SiteResolver {
 public:
  SiteResolver(const journal::OriginTables& tables, Binaries& binaries);

  /// Nothing for a site that the tables lack, or that has no stack.
  std::optional<Origin> resolve(journal::Entry site);

 private:
  struct Line {
    std::optional<std::string> file;
    std::optional<std::int64_t> line;
    std::optional<std::string> function;
  };
  struct Native {
    Line line;  ///< The user's, inside the innermost Python.
    std::string no_line_reason;
    std::vector<std::string> overloads;  ///< PyTorch's operators, innermost first.
    bool has_python = false, has_torch = false, has_autograd_engine = false;
  };
  struct Python {
    Line line;
    std::optional<std::string> module;
    bool in_custom_function = false;
  };

  const Native& native(journal::Entry stack);
  const Python& python(journal::Entry stack, bool backward);
  Origin own_origin(const journal::Site& site);
  void add_forward(const journal::Site& site, Origin& origin);
  [[nodiscard]] std::string no_line_reason(const Native& stack, bool has_frames) const;
  void find_counting_ranges();

  const journal::OriginTables& tables_;
  Binaries& binaries_;
  std::map<journal::Entry, Native> natives_;
  std::map<std::pair<journal::Entry, bool>, Python> pythons_;
  std::map<journal::Entry, std::string> node_names_;
  std::set<std::string> counting_;  ///< The families of ranges whose numbers are left out.
};

}  // namespace kanalyze::run
