#include "analysis/compare/matching.hpp"

#include <map>
#include <set>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "base/text.hpp"
#include "model/names.hpp"

namespace kanalyze::compare {
namespace {

/// Everything that shares one demangled name.
struct Family {
  std::size_t number = 0;
  std::set<std::string_view> mangled_before, mangled_after;

  [[nodiscard]] bool overloaded() const {
    return mangled_before.size() > 1 || mangled_after.size() > 1;
  }

  /// Overloads share a name, so they go by their mangled names. Those change with the parameter
  /// list and with the path of an anonymous namespace's file, so any that only one report has are
  /// compared with each other.
  [[nodiscard]] std::string_view overload(const Launch& launch) const {
    const bool in_both =
        mangled_before.contains(launch.mangled) && mangled_after.contains(launch.mangled);
    return in_both ? launch.mangled : std::string_view();
  }
};

struct Families {
  std::unordered_map<std::string_view, Family> by_name;
  std::vector<std::string> names;

  Family& add(const Launch& launch) {
    const auto [entry, is_new] = by_name.try_emplace(launch.kernel, Family{names.size()});
    if (is_new) names.push_back(launch.kernel);
    return entry->second;
  }
};

/// The reports' own labels, which know of NVTX ranges, unless two kernels would then share one.
std::vector<std::string> labels_of(const Families& families, const Report& before,
                                   const Report& after) {
  const std::vector<std::string> plain = short_names(families.names);
  std::vector<std::string> labels = plain;
  for (const Report* report : {&before, &after}) {
    for (const auto& row : report->kernels) {
      const auto found = families.by_name.find(row.kernel);
      if (found == families.by_name.end() || found->second.overloaded() || row.label.empty())
        continue;
      labels[found->second.number] = printable(elide(row.label, 200));
    }
  }
  return std::set(labels.begin(), labels.end()).size() == labels.size() ? labels : plain;
}

std::string label_of(const Family& family, const Launch& launch, const std::string& short_name) {
  if (!family.overloaded()) return short_name;
  return short_name + " [" + printable(elide(launch.mangled, 48)) + "]";
}

void note_other_shapes(std::vector<Match>& matches) {
  constexpr std::size_t most_shapes = 3;
  std::map<std::pair<std::string_view, bool>, std::vector<Shape>> lone;
  std::map<std::string_view, std::vector<Shape>> in_both;
  for (const auto& match : matches) {
    if (!match.shape) continue;
    auto& shapes = match.paired() ? in_both[match.label] : lone[{match.label, match.after.empty()}];
    if (shapes.size() < most_shapes) shapes.push_back(*match.shape);
  }
  for (auto& match : matches) {
    if (match.paired()) continue;
    match.other_shapes = lone[{match.label, !match.after.empty()}];
    if (match.other_shapes.empty()) match.other_shapes = in_both[match.label];
  }
}

}  // namespace

std::vector<Match> match_launches(const Report& before, const Report& after, bool ignore_shape) {
  Families families;
  for (const auto& launch : after.launches)
    families.add(launch).mangled_after.insert(launch.mangled);
  for (const auto& launch : before.launches) {
    families.add(launch).mangled_before.insert(launch.mangled);
  }
  const auto labels = labels_of(families, before, after);

  using Key = std::tuple<std::size_t, std::string_view, Dim3, Dim3, Dim3>;
  std::map<Key, std::size_t> index;
  std::vector<Match> matches;
  const auto match_of = [&](const Launch& launch) -> Match& {
    const Family& family = families.by_name.at(launch.kernel);
    const Shape shape = ignore_shape ? Shape{} : Shape{launch.grid, launch.block, launch.cluster};
    const Key key = {family.number, family.overload(launch), shape.grid, shape.block,
                     shape.cluster.value_or(Dim3{1, 1, 1})};
    const auto [entry, is_new] = index.try_emplace(key, matches.size());
    if (is_new) {
      matches.push_back({label_of(family, launch, labels[family.number]),
                         ignore_shape ? std::nullopt : std::optional(shape)});
    }
    return matches[entry->second];
  };
  for (const auto& launch : after.launches) match_of(launch).after.push_back(&launch);
  for (const auto& launch : before.launches) match_of(launch).before.push_back(&launch);
  note_other_shapes(matches);
  return matches;
}

void pair_changed_shapes(std::vector<Match>& matches) {
  struct Lone {
    std::vector<Match*> before, after;
  };
  std::map<std::string_view, Lone> by_label;
  for (Match& match : matches) {
    if (match.paired() || !match.shape) continue;
    Lone& lone = by_label[match.label];
    (match.after.empty() ? lone.before : lone.after).push_back(&match);
  }
  for (const auto& [label, lone] : by_label) {
    if (lone.before.size() != 1 || lone.after.size() != 1) continue;
    lone.after.front()->before = std::exchange(lone.before.front()->before, {});
    lone.after.front()->old_shape = lone.before.front()->shape;
  }
  std::erase_if(matches,
                [](const Match& match) { return match.before.empty() && match.after.empty(); });
}

Sample durations(const Launches& launches) {
  Sample known;
  for (const Launch* launch : launches) {
    if (launch->duration_ns) known.push_back(*launch->duration_ns);
  }
  return known;
}

}  // namespace kanalyze::compare
