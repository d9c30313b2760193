#include "report/html/tree.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ostream>
#include <ranges>

#include "base/text.hpp"
#include "base/units.hpp"
#include "model/regroup.hpp"
#include "report/escape.hpp"

namespace kanalyze::report {
namespace {

constexpr std::size_t most_children = 200, deepest = 24;

struct Step {
  const char* kind;
  std::string name;
};

struct Node {
  Step step;
  double ns = 0;
  std::vector<Node> children;

  Node& child(const Step& wanted) {
    const auto is_it = [&](const Node& node) {
      return node.step.kind == wanted.kind && node.step.name == wanted.name;
    };
    auto found = std::ranges::find_if(children, is_it);
    if (found != children.end()) return *found;
    if (children.size() > most_children) return children.back();
    return children.emplace_back(
        Node{children.size() < most_children ? wanted : Step{"", "others"}});
  }
};

std::vector<Step> path_of(const SurveyGroup& group) {
  std::vector<Step> path;
  const Origin origin = group.origin.value_or(Origin{});
  path.reserve(origin.nvtx.size());
  for (const std::string& range : origin.nvtx) path.push_back({"range", range});
  for (const auto part :
       std::views::split(origin.module ? std::string_view(*origin.module) : "", '/')) {
    path.push_back({"module", std::string(part.begin(), part.end())});
  }
  if (path.size() > deepest) path.resize(deepest);
  if (const std::string line = line_text(origin); !line.empty()) path.push_back({"line", line});
  if (origin.operator_) path.push_back({"operator", operator_text(origin)});
  path.push_back({"kernel", group.label});
  return path;
}

void write_children(std::ostream& out, Node& parent, double total_ns) {
  std::ranges::stable_sort(parent.children, std::greater(), &Node::ns);
  for (Node& node : parent.children) {
    const double pct = 100 * node.ns / total_ns;
    const std::string row = fmt::format(
        R"(<span class="what">{} <span class="muted">{}</span></span><span class="number">{}</span>)"
        R"(<span class="meter"><span class="fill memory" style="width:{:.1f}%"></span></span>)",
        html_text(elide(node.step.name, 200)), node.step.kind, format_duration(node.ns), pct);
    if (node.children.empty()) {
      out << "<div class=\"leaf\">" << row << "</div>\n";
      continue;
    }
    out << (pct >= 25 ? "<details open>" : "<details>") << "<summary>" << row << "</summary>\n";
    write_children(out, node, total_ns);
    out << "</details>\n";
  }
}

}  // namespace

void write_tree(std::ostream& out, const Report& report) {
  const bool for_step = report.survey && report.survey->steps;
  Node root;
  bool has_origin = false;
  for (const SurveyGroup& group : groups_of(report)) {
    const double ns = for_step ? group.step_ns.value_or(0) : group.total_ns;
    if (ns <= 0) continue;
    const std::vector<Step> path = path_of(group);
    has_origin = has_origin || path.size() > 1;
    root.ns += ns;
    for (Node* node = &root; const Step& step : path) (node = &node->child(step))->ns += ns;
  }
  if (!has_origin) return;
  out << "<section id=\"tree\"><h2>Kernel time" << (for_step ? " of a step" : "")
      << " by range, module and line</h2>\n";
  write_children(out, root, root.ns);
  out << "</section>\n";
}

}  // namespace kanalyze::report
