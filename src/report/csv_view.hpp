#pragma once

#include <cstddef>
#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

#include "kanalyze/report.hpp"

namespace kanalyze::report {

/// The list of the report that becomes the rows. `survey` means the survey's kernels.
enum class Rows { launches, kernels, unmeasured, survey, groups, sampling };

/// Flattens records of one type: one header row of dotted JSON paths, then numbers in base units.
/// Unknown values are empty. Rows wait as text, since a later one may add columns.
class CsvRows {
 public:
  void add(const Launch& launch);
  [[nodiscard]] bool empty() const { return rows_.empty(); }

  /// Writes the rows added so far and `more`: records of one of the lists of `Rows`.
  template <class Record>
  void finish(std::ostream& out, const std::vector<Record>& more);

 private:
  /// A node in the tree of dotted paths. A column is a node with a `cell`.
  struct Node {
    std::string key;
    std::vector<Node> children;
    std::optional<std::size_t> cell;  ///< Columns are numbered as they first appear.
    std::size_t next = 0;             ///< Rows repeat their keys in order, so a search starts here.

    Node& operator[](std::string_view name);
  };
  class Flattener;

  template <class Record>
  void add_row(const Record& record);
  static void list_columns(const Node& node, const std::string& path, std::string& header,
                           std::vector<std::size_t>& order);
  void write(std::ostream& out) const;

  Node root_;
  std::vector<std::string> cells_;  ///< Of the row being added.
  std::vector<std::string> rows_;   ///< Each cell ends with a line feed, which no cell holds.
};

}  // namespace kanalyze::report
