#pragma once

#include <string>
#include <vector>

namespace kanalyze::report {

/// Rows already worded for people. Each view lays them out and escapes them in its own way.
struct Table {
  enum class Align { left, right };
  struct Column {
    std::string heading;
    Align align = Align::left;
  };

  std::string title;
  std::vector<Column> columns;
  std::vector<std::vector<std::string>> rows;
  std::vector<std::string> notes;  ///< Sentences shown below the rows.
  /// In a terminal, a name in the first column that does not fit is cut, not given a line of its
  /// own.
  bool cut_names = false;
};

inline constexpr Table::Align right = Table::Align::right;

}  // namespace kanalyze::report
