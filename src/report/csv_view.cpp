#include "report/csv_view.hpp"

#include <fmt/format.h>

#include <ostream>

#include "kanalyze/error.hpp"
#include "report/escape.hpp"
#include "report/json/number.hpp"
#include "report/wording/phrases.hpp"

namespace kanalyze::report {
namespace {

/// A node in the tree of dotted paths. Its leaves are the columns.
struct Column {
  std::string key;
  std::vector<Column> children;
  bool leaf = false;
  std::string cell;      ///< Of the row being written.
  std::size_t next = 0;  ///< Rows repeat their keys in order, so a search starts here.

  Column& operator[](std::string_view name) {
    constexpr std::size_t most_columns = 16'384;  // What spreadsheets hold.
    for (std::size_t tried = 0; tried < children.size(); ++tried) {
      Column& child = children[next++ % children.size()];
      if (child.key == name) return child;
    }
    if (children.size() == most_columns) {
      throw Error(
          fmt::format("the report has more than {} different {}, too many for CSV. Use "
                      "--format json.",
                      most_columns, key));
    }
    next = 0;
    return children.emplace_back(Column{std::string(name)});
  }
};

template <class Visit>
void for_each_leaf(Column& column, const Visit& visit) {
  if (column.leaf) visit(column);
  for (Column& child : column.children) for_each_leaf(child, visit);
}

void add_paths(std::string& header, const Column& column, const std::string& path) {
  if (column.leaf) header += csv_text(path) + ',';
  for (const Column& child : column.children) {
    add_paths(header, child, path.empty() ? child.key : path + "." + child.key);
  }
}

/// Walks a record's values into the columns. With `Fill` off it only makes the columns exist.
template <bool Fill>
struct Flatten {
  template <class T>
  static void put(Column& column, const std::optional<T>& maybe) {
    if (maybe) return put(column, *maybe);
    if constexpr (!Fill) put(column, T{});
  }

  static void put(Column& column, const Dim3& shape) {
    put(column["x"], shape[0]);
    put(column["y"], shape[1]);
    put(column["z"], shape[2]);
  }

  static void put(Column& column, const std::vector<std::string>& ranges) {
    Phrases path;
    for (const std::string& range : ranges) path.add(range);
    put(column, path.joined(" / "));
  }

  static void put(Column& column, const std::vector<Stall>& stalls) {
    for (const Stall& stall : stalls) put(column[stall.reason]["share_pct"], stall.share_pct);
  }

  static void put(Column& column, const std::vector<Finding>& findings) {
    Phrases ids;
    for (const Finding& finding : findings) {
      ids.add(finding.id);
      put(column[finding.id]["estimated_speedup"], finding.estimated_speedup);
    }
    put(column, ids.joined(" "));
  }

  static void put(Column& column, const std::vector<SourceLine>& lines) {
    if (!lines.empty()) put(column, lines.front());
  }

  /// Other lists are too long for a row.
  template <class T>
  static void put(Column& /*column*/, const std::vector<T>& /*list*/) {}

  template <class T>
  static void put(Column& column, const T& value) {
    if constexpr (HasFields<T>) {
      for_each_field(value, [&](std::string_view name, const auto& member) {
        if (name != "unknown") put(column[name], member);
      });
    } else if constexpr (std::is_class_v<T> && !std::is_same_v<T, std::string>) {
      for (const auto& [name, item] : value) put(column[name], item);
    } else if constexpr (!Fill) {
      column.leaf = true;
    } else if constexpr (std::is_same_v<T, std::string>) {
      column.cell = csv_text(value);
    } else if constexpr (std::is_same_v<T, bool>) {
      column.cell = value ? "true" : "false";
    } else if constexpr (std::is_integral_v<T>) {
      column.cell = std::to_string(value);
    } else if (std::isfinite(value)) {
      column.cell.clear();
      append_number(column.cell, value);
    }
  }
};

template <class Record>
void write_rows(std::ostream& out, const std::vector<Record>& records) {
  Column root;
  Flatten<false>::put(root, Record{});
  for (const Record& record : records) Flatten<false>::put(root, record);
  std::string line;
  add_paths(line, root, "");
  line.back() = '\n';
  out << line;
  for (const Record& record : records) {
    Flatten<true>::put(root, record);
    line.clear();
    for_each_leaf(root, [&](Column& column) {
      line.append(column.cell) += ',';
      column.cell.clear();
    });
    line.back() = '\n';
    out << line;
  }
}

}  // namespace

void write_csv(std::ostream& out, const Report& report, Rows rows) {
  switch (rows) {
    case Rows::launches:
      return write_rows(out, report.launches);
    case Rows::kernels:
      return write_rows(out, report.kernels);
    case Rows::unmeasured:
      return write_rows(out, report.unmeasured);
    case Rows::survey:
      if (!report.survey) throw Error("the report has no survey. Record one with kanalyze survey.");
      return write_rows(out, report.survey->kernels);
  }
}

}  // namespace kanalyze::report
