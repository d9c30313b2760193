#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <iostream>

#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/arguments.hpp"
#include "cli/command.hpp"
#include "cli/other_profilers.hpp"
#include "cupti/chip.hpp"
#include "cupti/devices.hpp"
#include "cupti/libraries.hpp"
#include "kanalyze/error.hpp"
#include "metrics/sets.hpp"

namespace kanalyze::cli {
namespace {

constexpr const char* metrics_summary =
    "list counter sets with their passes, and search the counters";

std::string upper(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char c) { return std::toupper(c); });
  return text;
}

std::string named_chip(const std::string& name) {
  const auto chips = cupti::supported_chips();
  const auto found = std::ranges::find(chips, upper(name), upper);
  if (found != chips.end()) return *found;
  // An H100 has the chip GH100. Any other near miss is another chip.
  const std::string of_card = "G" + upper(name);
  throw Error(
      fmt::format("unknown chip '{}'.{} This CUPTI knows {}.", name,
                  std::ranges::count(chips, of_card) > 0 ? " Did you mean '" + of_card + "'?" : "",
                  fmt::join(chips, ", ")));
}

cupti::Chip open_chip(const std::string& name) try {
  return cupti::Chip(name);
} catch (const cupti::ApiError& error) {
  if (error.code() != "cupti_error") throw;
  throw Error(
      fmt::format("this CUPTI has no counters for {} (error {}). Choose another with --chip.", name,
                  error.result()));
}

std::optional<std::string> local_chip() try {
  return cupti::device_count() > 0 ? std::optional(cupti::chip_name(0)) : std::nullopt;
} catch (const cupti::ApiError&) {
  return std::nullopt;
}

void list_sets(const cupti::Chip& chip) {
  std::cout << "Sets (--set NAME):\n";
  for (const auto& set : metrics::builtin_sets()) {
    std::cout << fmt::format("  {:<6} {:<10} {}\n", set.name,
                             counted(chip.schedule(set).passes, "pass", "passes"), set.description);
  }
}

void describe_set(const cupti::Chip& chip, const CounterSet& set) {
  const auto schedule = chip.schedule(set);
  std::cout << fmt::format("Set {}: {} in {}\n", printable(set.name),
                           counted(std::ssize(schedule.counters), "counter"),
                           counted(schedule.passes, "pass", "passes"));
  for (const auto& counter : schedule.counters) std::cout << "  " << counter << '\n';
  if (!schedule.missing.empty()) std::cout << "Not collected:\n";
  for (const auto& [name, reason] : schedule.missing)
    std::cout << "  " << printable(name) << ": " << reason << '\n';
}

void list_counters(const cupti::Chip& chip, const std::string& text) {
  // A complete name, with its suffix, finds its counter too.
  const std::string wanted =
      upper(text.find("__") != std::string::npos ? text.substr(0, text.find('.')) : text);
  std::vector<std::string> names;
  std::string found;
  for (const auto& counter : chip.counters()) {
    names.push_back(counter.name);
    if (upper(counter.name + " " + counter.description).find(wanted) == std::string::npos) continue;
    found += fmt::format("  {}\n      {}\n", counter.name, counter.description);
    if (upper(counter.name) == wanted) {
      found += fmt::format("      Suffixes: {}\n", fmt::join(chip.suffixes(counter.name), " "));
    }
  }
  if (const auto ours = replacement_for_metric(text)) {
    std::cout << *ours << '\n';
    if (found.empty()) return;
  }
  if (found.empty()) {
    throw Error(fmt::format("no counter of {} mentions '{}'.{}", chip.name(), elide(text, 200),
                            did_you_mean(text, names)));
  }
  std::cout << "Counters (--metrics NAME.SUFFIX; search for a whole name to see its suffixes):\n"
            << found;
}

int list_metrics(const std::vector<std::string>& words) {
  const Arguments arguments(
      {"kanalyze metrics",
       "[options] [TEXT]",
       "Lists the counter sets, or the counters whose name or description has TEXT. Needs no GPU.",
       {{"chip", "NAME", "The chip, such as GA100 (default: that of GPU 0, else GH100)"},
        {"set", "NAME", "Show how a set, or your own file, is collected on the chip"},
        {"all", "", "List every counter"}}},
      words);
  const auto text = arguments.operands(0, 1);
  const auto set = arguments.has("set") ? std::optional(metrics::load_set(*arguments.text("set")))
                                        : std::nullopt;
  const auto name = arguments.has("chip") ? named_chip(*arguments.text("chip")) : local_chip();
  const cupti::Chip chip = open_chip(name.value_or("GH100"));
  std::cout << "Chip " << chip.name() << (name ? "" : " (no GPU here; choose another with --chip)")
            << "\n\n";

  const bool wants_counters = !text.empty() || arguments.has("all");
  if (set) describe_set(chip, *set);
  if (wants_counters) list_counters(chip, text.empty() ? "" : text.front());
  if (!set && !wants_counters) {
    list_sets(chip);
    std::cout << fmt::format(
        "\nIt has {} counters: 'kanalyze metrics TEXT' searches them, and --all lists them.\n",
        chip.counters().size());
  }
  return exit_status::ok;
}

const Registration metrics_registration({"metrics", metrics_summary, list_metrics});

}  // namespace
}  // namespace kanalyze::cli
