#include "report/wording/outline.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "base/text.hpp"
#include "base/units.hpp"
#include "model/names.hpp"
#include "report/sampled/limits.hpp"
#include "report/survey/tables.hpp"
#include "report/wording/phrases.hpp"
#include "report/wording/tables.hpp"

namespace kanalyze::report {
namespace {

constexpr std::size_t most_cards = 6;
constexpr std::size_t max_label_bytes = 200;

const Launch* typical_launch(std::vector<const Launch*> launches, double total_ns) {
  std::ranges::stable_sort(launches, {}, &Launch::duration_ns);
  double ns = 0;
  for (const Launch* launch : launches) {
    ns += launch->duration_ns.value_or(0);
    if (ns >= total_ns / 2) return launch;
  }
  return launches.back();
}

std::vector<KernelGroup> group_launches(const Report& report) {
  std::unordered_map<std::string_view, const KernelSummary*> by_mangled, by_name;
  for (const KernelSummary& summary : report.kernels) {
    if (!summary.mangled.empty()) by_mangled.emplace(summary.mangled, &summary);
    by_name.emplace(summary.kernel, &summary);
  }
  std::vector<KernelGroup> groups;
  std::unordered_map<const KernelSummary*, std::unordered_map<std::string_view, std::size_t>> index;
  for (const Launch& launch : report.launches) {
    const auto exact = by_mangled.find(launch.mangled);
    const KernelSummary* summary = exact != by_mangled.end() ? exact->second : nullptr;
    if (summary == nullptr) summary = by_name[launch.kernel];
    const auto [entry, added] = index[summary].try_emplace(launch.kernel, groups.size());
    if (added) groups.push_back({summary});
    groups[entry->second].launches.push_back(&launch);
    groups[entry->second].total_ns += launch.duration_ns.value_or(0);
    groups[entry->second].replay_differed |= launch.replay_matched == false;
  }
  return groups;
}

void name_groups(std::vector<KernelGroup>& groups) {
  std::vector<KernelGroup*> unlabelled;
  std::vector<std::string> names;
  for (KernelGroup& group : groups) {
    if (group.summary != nullptr) group.label = elide(group.summary->label, max_label_bytes);
    if (!group.label.empty()) continue;
    unlabelled.push_back(&group);
    names.push_back(group.launches.front()->kernel);
  }
  names = short_names(names);
  for (std::size_t i = 0; i < names.size(); ++i) unlabelled[i]->label = names[i];
}

/// The rules that another counter set could judge, as a sentence.
std::string unchecked_rules(const Launch& launch, const std::string& set_in_use) {
  constexpr std::string_view prefix = "findings.";
  Phrases rules;
  std::string_view set;
  for (const auto& [path, reason] : launch.unknown) {
    if (!path.starts_with(prefix) || !reason.starts_with("needs --set")) continue;
    if (set_in_use == "full" || reason == "needs --set " + set_in_use) continue;
    rules.add(path.substr(prefix.size()));
    if (!set.ends_with("full")) set = reason;
  }
  return set.empty() ? "" : fmt::format("Not checked ({}): {}.", set, rules.joined());
}

std::string after_survey(const Report& report) {
  const bool tried = std::ranges::count(report.warnings, "no_samples", &Warning::code) > 0;
  return report.sampling.empty() && !tried
             ? "Next: 'kanalyze survey --counters' shows how close each kernel is to the GPU's "
               "limits."
             : "Next: 'kanalyze --top 5' says why the heaviest kernels are slow.";
}

/// Which option would tell more than this report can.
std::string next_step(const Report& report) {
  const auto any = [&](auto holds) { return std::ranges::any_of(report.launches, holds); };
  const std::string& set = report.options.set;
  if (any([](const Launch& launch) { return launch.estimated; })) {
    std::string mark = "~ marks estimates: one pass gives only lower bounds.";
    if (set == "sol" || set == "full") return mark;
    return mark + " --set sol measures them, and --set full adds stalls and more findings.";
  }
  std::string unchecked = unchecked_rules(report.launches.front(), set);
  if (!unchecked.empty()) return unchecked;
  if (set != "full" && !any([](const Launch& launch) { return !launch.stalls.empty(); })) {
    return "--set full adds stalls, memory efficiency and more findings.";
  }
  if (!report.options.source && any([](const Launch& launch) { return !launch.verdict.at_roof; })) {
    return "--source shows the line of each finding, and checks for expensive arithmetic.";
  }
  return "";
}

}  // namespace

Outline::Outline(const Report& report, bool every_counter)
    : report_(report), kernels_(group_launches(report)), kernel_of_launch_(report.launches.size()) {
  name_groups(kernels_);
  std::ranges::stable_sort(kernels_, std::greater(), &KernelGroup::total_ns);
  context_.every_counter = every_counter;
  for (std::size_t i = 0; i < kernels_.size(); ++i) {
    kernels_[i].typical = typical_launch(kernels_[i].launches, kernels_[i].total_ns);
    for (const Launch* launch : kernels_[i].launches) {
      kernel_of_launch_[launch - report.launches.data()] = i;
      context_.many_processes |= launch->pid != report.launches.front().pid;
      context_.many_devices |= launch->device != report.launches.front().device;
    }
  }
}

Card Outline::card(const Launch& launch) const {
  const KernelGroup& group = kernels_[kernel_of_launch_[&launch - report_.launches.data()]];
  return make_card(report_, launch, group.label, context_);
}

std::vector<const Launch*> Outline::shown_launches(bool all) const {
  std::vector<const Launch*> shown;
  if (all || (report_.launches.size() <= most_cards && !report_.options.top)) {
    for (const Launch& launch : report_.launches) shown.push_back(&launch);
    return shown;
  }
  for (std::size_t i = 0; i < std::min(kernels_.size(), most_cards); ++i) {
    shown.push_back(kernels_[i].typical);
  }
  return shown;
}

std::vector<Table> Outline::survey_tables(bool all) const {
  if (report_.survey) return report::survey_tables(report_, all);
  return report_.sampling.empty() ? std::vector<Table>() : std::vector{limits_table(report_, all)};
}

std::vector<Table> Outline::leading_tables(bool all) const {
  std::vector<Table> tables = survey_tables(all);
  if (report_.launches.size() <= 1 && !report_.options.top) return tables;
  for (const Table& table : {kernels_table(kernels_, all, report_.options.top.has_value()),
                             ranks_table(kernels_, all)}) {
    if (!table.rows.empty()) tables.push_back(table);
  }
  return tables;
}

std::vector<Table> Outline::trailing_tables(bool all) const {
  return unmeasured_tables(report_.unmeasured, all);
}

std::vector<std::string> Outline::hints(std::size_t shown) const {
  std::vector<std::string> list;
  if (report_.launches.empty()) {
    if (report_.survey) {
      if (!report_.survey->kernels.empty()) list.push_back(after_survey(report_));
    } else if (report_.sampling.empty()) {
      list.emplace_back("No launch was measured.");
    }
    return list;
  }

  if (shown == 0) {
    list.emplace_back("'kanalyze report FILE --all' shows each measured launch with its findings.");
  } else if (shown < report_.launches.size()) {
    list.push_back(fmt::format(
        "Shown: a typical launch of {}. 'kanalyze report FILE --all' shows all {} launches.",
        shown == kernels_.size() ? "each kernel"
        : shown == 1             ? "the heaviest kernel"
                                 : fmt::format("the {} heaviest kernels", shown),
        format_count(std::ssize(report_.launches))));
  }
  if (std::string step = next_step(report_); !step.empty()) list.push_back(std::move(step));
  return list;
}

std::string report_loss(const Report& report) {
  const std::int64_t missing = std::ssize(report.unmeasured);
  const std::int64_t selected = missing + std::ssize(report.launches);
  if (10 * missing <= selected) return "";
  std::map<std::string_view, std::int64_t> codes;
  for (const Unmeasured& launch : report.unmeasured) ++codes[launch.code];
  const auto most = std::ranges::max_element(codes, {}, [](auto& entry) { return entry.second; });
  return fmt::format("{} of {} ({}) went unmeasured{}. See \"Not measured ({})\" below.",
                     format_count(missing),
                     counted(selected, "selected launch", "selected launches"),
                     format_percent(100.0 * missing / selected),
                     missing < selected ? ", and the counters here cover only the rest" : "",
                     elide(most->first, max_label_bytes));
}

std::string report_title(const Report& report) {
  Phrases words;
  for (const std::string& word : report.command) words.add(word);
  return report.command.empty() ? "kanalyze report" : elide(words.joined(" "), max_label_bytes);
}

std::string report_subtitle(const Report& report) {
  std::map<std::string, int> gpus;
  for (const Device& device : report.devices) ++gpus[device.name];
  Phrases parts;
  for (const auto& [name, count] : gpus) {
    parts.add(count > 1 ? fmt::format("{} x {}", count, name) : name);
  }
  if (!report.launches.empty()) {
    parts.add(counted(std::ssize(report.launches), "launch", "launches"));
    parts.add("set " + report.options.set);
  }
  if (report.exit_code.value_or(0) != 0) {
    parts.add(fmt::format("the program ended with status {}", *report.exit_code));
  }
  return parts.joined();
}

}  // namespace kanalyze::report
