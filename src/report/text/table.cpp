#include <algorithm>
#include <numeric>
#include <ostream>
#include <utility>

#include "base/text.hpp"
#include "report/table_view.hpp"
#include "report/text/layout.hpp"

namespace kanalyze::report {
namespace {

using Row = std::vector<std::string>;
using Widths = std::vector<std::size_t>;
constexpr std::string_view gap = "  ";

Row headings(const Table& table) {
  Row row;
  for (const auto& column : table.columns) row.push_back(column.heading);
  return row;
}

/// Narrows the widest columns of words until the table fits. Empty when it cannot.
Widths fit_columns(const Table& table, std::size_t room) {
  constexpr std::size_t narrowest = 16;
  Widths widths(table.columns.size());
  const auto widen = [&](const Row& row) {
    for (std::size_t i = 0; i < std::min(row.size(), widths.size()); ++i) {
      widths[i] = std::max(widths[i], std::min(display_width(printable(row[i])), room));
    }
  };
  widen(headings(table));
  std::ranges::for_each(table.rows, widen);
  while (std::accumulate(widths.begin(), widths.end(), widths.size() * gap.size()) > room) {
    std::size_t* widest = nullptr;
    for (std::size_t i = 0; i < widths.size(); ++i) {
      const bool wraps = table.columns[i].align == Table::Align::left && widths[i] > narrowest;
      if (wraps && (widest == nullptr || widths[i] > *widest)) widest = &widths[i];
    }
    if (widest == nullptr) return {};
    --*widest;
  }
  return widths;
}

void write_row(std::ostream& out, const Table& table, const Row& row, const Widths& widths, Ink ink,
               const TextStyle& style) {
  std::vector<Row> cells(widths.size());
  std::size_t height = 1;
  for (std::size_t i = 0; i < std::min(row.size(), widths.size()); ++i) {
    cells[i] = wrap(row[i], widths[i]);
    height = std::max(height, cells[i].size());
  }
  for (std::size_t y = 0; y < height; ++y) {
    std::string line;
    for (std::size_t i = 0; i < widths.size(); ++i) {
      const std::string text = y < cells[i].size() ? cells[i][y] : "";
      const std::string padding(widths[i] - std::min(widths[i], display_width(text)), ' ');
      line += gap;
      line += table.columns[i].align == Table::Align::left ? text + padding : padding + text;
    }
    line.erase(line.find_last_not_of(' ') + 1);
    out << paint(line, ink, style) << '\n';
  }
}

void write_row_as_list(std::ostream& out, const Table& table, const Row& row,
                       const TextStyle& style) {
  if (row.empty()) return;
  std::string rest;
  for (std::size_t i = 1; i < std::min(row.size(), table.columns.size()); ++i) {
    if (row[i].empty()) continue;
    rest += (rest.empty() ? "" : "; ") + table.columns[i].heading + " " + row[i];
  }
  write_paragraph(out, "  ", row.front(), style);
  write_paragraph(out, "    ", rest, style);
}

}  // namespace

void write_text(std::ostream& out, const Table& table, const TextStyle& style) {
  write_paragraph(out, "", table.title, style, Ink::bold);
  const Widths widths = fit_columns(table, style.columns);
  if (!table.rows.empty() && !widths.empty()) {
    write_row(out, table, headings(table), widths, Ink::dim, style);
  }
  for (Row row : table.rows) {
    if (widths.empty()) {
      write_row_as_list(out, table, row, style);
    } else if (table.cut_names) {
      row.front() = elide(printable(row.front()), widths.front());
      write_row(out, table, row, widths, Ink::plain, style);
    } else if (row.size() > 1 && display_width(printable(row.front())) > widths.front()) {
      // A name stays in one piece, on a line of its own, so that it can be read and searched for.
      write_paragraph(out, gap, std::exchange(row.front(), ""), style);
      write_row(out, table, row, widths, Ink::plain, style);
    } else {
      write_row(out, table, row, widths, Ink::plain, style);
    }
  }
  for (const std::string& note : table.notes) write_paragraph(out, "  ", note, style);
}

}  // namespace kanalyze::report
