#include "saved/ptx.hpp"

#include <algorithm>

namespace kanalyze::saved::ptx {
namespace {

constexpr auto none = std::string_view::npos;
constexpr std::string_view blanks = " \t\r\n";

/// Calls `visit(line, offset)` for each line, less its comment.
template <class Visit>
void for_each_line(std::string_view text, Visit visit) {
  for (std::size_t at = 0; at < text.size();) {
    const std::string_view line = text.substr(at, text.find('\n', at) - at);
    visit(line.substr(0, line.find("//")), at);
    at += line.size() + 1;
  }
}

/// Where a kernel lies in the text: from its first line, over its opening brace, to after its last.
struct Entry {
  std::string_view name;
  std::size_t start = 0, body = none, end = none;
};

std::vector<Entry> entries_of(std::string_view text) {
  std::vector<Entry> entries;
  Entry entry;
  int depth = 0;
  for_each_line(text, [&](std::string_view line, std::size_t offset) {
    constexpr std::string_view keyword = ".entry";
    if (const auto at = line.find(keyword); at != none && depth == 0 && line.find('"') == none) {
      std::string_view rest = line.substr(at + keyword.size());
      rest.remove_prefix(std::min(rest.size(), rest.find_first_not_of(blanks)));
      entry = {rest.substr(0, rest.find_first_of(" \t\r(")), offset};
    }
    if (entry.name.empty()) return;
    for (auto at = line.find_first_of("{};"); at != none; at = line.find_first_of("{};", at + 1)) {
      if (line[at] == '{' && depth++ == 0) entry.body = offset + at;
      if (line[at] == '}') --depth;
      if (depth > 0) continue;
      entry.end = offset + at + 1;
      if (entry.body != none) entries.push_back(entry);  // Else it is only declared.
      entry = {};
      depth = 0;
      return;
    }
  });
  return entries;
}

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  for (auto at = text.find(from); at != none; at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
}

}  // namespace

std::vector<std::string> kernels(std::string_view text) {
  std::vector<std::string> names;
  for (const Entry& entry : entries_of(text)) names.emplace_back(entry.name);
  return names;
}

std::vector<std::string> variables(std::string_view text) {
  std::vector<std::string> names;
  for_each_line(text, [&](std::string_view line, std::size_t) {
    line = line.substr(0, line.find_first_of("[=;"));
    line = line.substr(0, line.find_last_not_of(blanks) + 1);
    if (line.starts_with(".") && (line.find(".global ") != none || line.find(".const ") != none) &&
        line.find(".param") == none)
      names.emplace_back(line.substr(line.find_last_of(blanks) + 1));
  });
  return names;
}

std::string only(std::string_view text, std::string_view kernel) {
  const auto entries = entries_of(text);
  if (std::ranges::count(entries, kernel, &Entry::name) == 0) return "";
  // Debugging sections name labels in every kernel.
  const bool must_stay_whole = text.find(".debug_info") != none && entries.size() > 1;
  if (must_stay_whole) return "";
  std::string kept;
  std::size_t done = 0;
  for (const Entry& entry : entries) {
    if (entry.name == kernel) continue;
    kept += text.substr(done, entry.start - done);
    done = entry.end;
  }
  return kept.append(text.substr(done));
}

bool has_directive(std::string_view text, std::string_view directive) {
  const Entry entry = entries_of(text).at(0);
  return text.substr(entry.start, entry.body - entry.start).find(directive) != none;
}

std::string with_limits(std::string_view text, std::string_view directives) {
  const Entry entry = entries_of(text).at(0);
  std::string edited(text.substr(0, entry.start));
  for_each_line(
      text.substr(entry.start, entry.body - entry.start), [&](std::string_view line, std::size_t) {
        const auto first =
            std::min({line.find(".maxntid"), line.find(".minnctapersm"), line.find(".maxnreg")});
        edited.append(line.substr(0, first)).push_back('\n');
      });
  return edited.append(directives).append("\n").append(text.substr(entry.body));
}

std::string with_approximate_division(std::string_view text, bool fastest) {
  std::string edited(text);
  for (const std::string type : {".f32", ".ftz.f32"}) {
    replace_all(edited, "div.rn" + type, "div.full" + type);
    if (fastest) replace_all(edited, "div.full" + type, "div.approx" + type);
    replace_all(edited, "rcp.rn" + type, "rcp.approx" + type);
    replace_all(edited, "sqrt.rn" + type, "sqrt.approx" + type);
  }
  return edited;
}

}  // namespace kanalyze::saved::ptx
