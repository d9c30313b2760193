#include "report/csv_view.hpp"

#include <fmt/format.h>

#include <ostream>

#include "kanalyze/error.hpp"
#include "model/regroup.hpp"
#include "model/stall_meaning.hpp"
#include "model/vocabulary.hpp"
#include "report/escape.hpp"
#include "report/json/number.hpp"
#include "report/wording/phrases.hpp"

namespace kanalyze::report {

CsvRows::Node& CsvRows::Node::operator[](std::string_view name) {
  for (std::size_t tried = 0; tried < children.size(); ++tried) {
    if (next >= children.size()) next = 0;
    Node& child = children[next++];
    if (child.key == name) return child;
  }
  next = 0;
  return children.emplace_back(Node{std::string(name)});
}

/// Walks a record's values into the cells of a row.
class CsvRows::Flattener {
 public:
  /// With `blank` set it only makes the columns exist.
  Flattener(std::vector<std::string>& cells, bool blank) : cells_(cells), blank_(blank) {}

  template <class T>
  void put(Node& node, const std::optional<T>& maybe) {
    if (maybe) return put(node, *maybe);
    if (blank_ || (node.children.empty() && !node.cell)) Flattener(cells_, true).put(node, T{});
  }

  void put(Node& node, const Dim3& shape) {
    put(node["x"], shape[0]);
    put(node["y"], shape[1]);
    put(node["z"], shape[2]);
  }

  void put(Node& node, const std::array<double, 2>& range) {
    put(node["low"], range[0]);
    put(node["high"], range[1]);
  }

  void put(Node& node, const GroupRow& row) {
    put(node["name"], row.name);
    put(node, row.sum);
  }

  void put(Node& node, const std::vector<std::string>& ranges) {
    Phrases path;
    for (const std::string& range : ranges) path.add(range);
    put(node, path.joined(" / "));
  }

  // Every stall, finding and source field has its column, so that these do not vary by program.

  void put(Node& node, const std::vector<Stall>& stalls) {
    if (node.children.empty()) {
      for (const auto& [reason, words] : stall_meanings) {
        if (reason != "selected") cell(node[reason]["share_pct"]);
      }
    }
    for (const Stall& stall : stalls) put(node[stall.reason]["share_pct"], stall.share_pct);
  }

  void put(Node& node, const std::vector<Finding>& findings) {
    if (node.children.empty()) {
      for (const auto& id : finding_ids) cell(node[id]["estimated_speedup"]);
    }
    Phrases ids;
    for (const Finding& finding : findings) {
      ids.add(finding.id);
      put(node[finding.id]["estimated_speedup"], finding.estimated_speedup);
    }
    put(node, ids.joined(" "));
  }

  void put(Node& node, const std::vector<SourceLine>& lines) {
    put(node, lines.empty() ? std::nullopt : std::optional(lines.front()));
  }

  /// Other lists are too long for a row.
  void put(Node& /*node*/, const Series& /*series*/) {}
  void put(Node& /*node*/, const Shortening& /*curve*/) {}
  template <class T>
  void put(Node& /*node*/, const std::vector<T>& /*list*/) {}

  template <class T>
  void put(Node& node, const T& value) {
    if constexpr (HasFields<T>) {
      for_each_field(value, [&](std::string_view name, const auto& member) {
        if (name != "unknown") put(node[name], member);
      });
    } else if constexpr (std::is_class_v<T> && !std::is_same_v<T, std::string>) {
      for (const auto& [name, item] : value) put(node[name], item);
    } else {
      std::string& text = cell(node);
      if (!blank_) fill(text, value);
    }
  }

 private:
  template <class T>
  static void fill(std::string& text, const T& value) {
    text.clear();
    if constexpr (std::is_same_v<T, std::string>) {
      text = csv_text(value);
    } else if constexpr (std::is_same_v<T, bool>) {
      text = value ? "true" : "false";
    } else if constexpr (std::is_integral_v<T>) {
      text = std::to_string(value);
    } else if (std::isfinite(value)) {
      append_number(text, value);
    }
  }

  std::string& cell(Node& node) {
    constexpr std::size_t most_columns = 16'384;  // What spreadsheets hold.
    if (node.cell) return cells_[*node.cell];
    if (cells_.size() == most_columns) {
      throw Error(fmt::format("CSV would need over {} columns. Use --format json.", most_columns));
    }
    node.cell = cells_.size();
    return cells_.emplace_back();
  }

  std::vector<std::string>& cells_;
  bool blank_;
};

template <class Record>
void CsvRows::add_row(const Record& record) {
  Flattener(cells_, false).put(root_, record);
  std::string& row = rows_.emplace_back();
  for (std::string& cell : cells_) {
    row.append(cell) += '\n';
    cell.clear();
  }
  row.shrink_to_fit();
}

void CsvRows::add(const Launch& launch) { add_row(launch); }

void CsvRows::list_columns(const Node& node, const std::string& path, std::string& header,
                           std::vector<std::size_t>& order) {
  if (node.cell) {
    header += csv_text(path) + ',';
    order.push_back(*node.cell);
  }
  for (const Node& child : node.children) {
    list_columns(child, path.empty() ? child.key : path + "." + child.key, header, order);
  }
}

void CsvRows::write(std::ostream& out) const {
  std::string line;
  std::vector<std::size_t> order;
  list_columns(root_, "", line, order);
  line.back() = '\n';
  out << line;
  std::vector<std::string_view> cells(order.size());
  for (std::string_view row : rows_) {
    for (std::string_view& cell : cells) {
      cell = row.substr(0, row.find('\n'));
      row.remove_prefix(std::min(cell.size() + 1, row.size()));
    }
    line.clear();
    for (const std::size_t index : order) line.append(cells[index]) += ',';
    line.back() = '\n';
    out << line;
  }
}

template <class Record>
void CsvRows::finish(std::ostream& out, const std::vector<Record>& more) {
  for (const Record& record : more) add_row(record);
  if (rows_.empty()) Flattener(cells_, true).put(root_, Record{});
  write(out);
}

template void CsvRows::finish(std::ostream&, const std::vector<Launch>&);
template void CsvRows::finish(std::ostream&, const std::vector<KernelSummary>&);
template void CsvRows::finish(std::ostream&, const std::vector<Unmeasured>&);
template void CsvRows::finish(std::ostream&, const std::vector<SurveyKernel>&);
template void CsvRows::finish(std::ostream&, const std::vector<SurveyGroup>&);
template void CsvRows::finish(std::ostream&, const std::vector<GpuSampling>&);
template void CsvRows::finish(std::ostream&, const std::vector<GroupRow>&);

}  // namespace kanalyze::report
