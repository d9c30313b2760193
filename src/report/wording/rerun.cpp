#include "report/wording/rerun.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/units.hpp"
#include "report/wording/phrases.hpp"

namespace kanalyze::report {
namespace {

using Range = std::array<double, 2>;

std::string factor_text(double factor) {
  return fmt::format("{:.{}f}", factor, factor < 100 ? 2 : 0);
}

std::string gain_text(double speedup, const std::optional<Range>& range,
                      std::string_view word = "") {
  const std::string text = fmt::format("{}x{}", factor_text(speedup), word);
  return range ? fmt::format("{} ({} to {})", text, factor_text(range->front()),
                             factor_text(range->back()))
               : text;
}

std::string change_text(double speedup, const Range& range) {
  // Within a per cent, where code and data happen to lie decides.
  constexpr double least = 1.01;
  if (range.front() > least) return "is " + gain_text(speedup, range, " faster");
  if (range.back() < 1 / least && range.front() > 0)
    return "is " + gain_text(1 / speedup, Range{1 / range.back(), 1 / range.front()}, " slower");
  return "is as fast as before, " + gain_text(speedup, range);
}

std::string error_text(const ResultDifference& difference) {
  return fmt::format("{:.2g} as {}", difference.error.value_or(0), difference.type.value_or("?"));
}

bool is_guessed(const std::optional<ResultDifference>& difference) {
  return difference && difference->type_guessed;
}

std::string match_text(const Rerun& rerun) {
  if (!rerun.matches) return "but its results cannot be checked";
  if (!*rerun.matches) return "but its RESULTS DIFFER";
  if (!rerun.difference) return "and its results match exactly";
  return is_guessed(rerun.difference) ? "and its results match as closely as its own runs do"
                                      : "and its results match within the tolerance";
}

std::string difference_text(const ResultDifference& difference) {
  if (difference.bytes == 0) return "It wrote " + difference.place + ".";
  std::string text = counted(difference.bytes, "byte differs", "bytes differ") + ". ";
  if (!difference.type) return text + "The first is " + difference.place + ".";
  const auto value = [&](Number number) {
    if (!number) return std::string("NaN or infinite");
    return fmt::format("{:.{}g}", *number, difference.type == "f64" ? 17 : 9);
  };
  text += difference.error ? fmt::format("The largest relative error is {}", error_text(difference))
                           : "The worst as " + *difference.type + " is";
  return fmt::format("{}{}, at {}: {} where {} was saved.", text,
                     difference.type_guessed ? " (a guessed type)" : "", difference.place,
                     value(difference.found), value(difference.saved));
}

std::string results_cell(const RerunVariant& variant) {
  if (variant.failure) return *variant.failure;
  if (!variant.difference) return "same";
  if (!variant.matches) return "cannot be checked";
  const std::string error =
      variant.difference->error ? ", error " + error_text(*variant.difference) : "";
  return (*variant.matches ? "match" : "CHANGED") + error;
}

}  // namespace

std::optional<std::string> accepting_options(const std::optional<ResultDifference>& difference) {
  if (!difference || !difference->type || !difference->error) return std::nullopt;
  // A few units in the last place of the narrow types, and many of the others.
  const bool narrow = difference->type->ends_with("16");
  if (*difference->error > (narrow ? 0.1 : 1e-3)) return std::nullopt;
  const double error = std::max(*difference->error, 1e-16);
  return fmt::format("--as {} --tolerance {:g}", *difference->type,
                     std::pow(10, std::ceil(std::log10(error))));
}

std::string rerun_headline(const Rerun& rerun, const std::string& name) {
  const auto best = std::ranges::find_if(rerun.variants, &RerunVariant::recommended);
  if (best != rerun.variants.end()) {
    return fmt::format("{} can be {}, with {}.", name,
                       gain_text(best->speedup.value_or(1), best->speedup_range, " faster"),
                       best->name);
  }
  if (!rerun.variants.empty() && rerun.matches == true) {
    return fmt::format("None of {} makes {} faster with the same results.",
                       counted(std::ssize(rerun.variants), "variant"), name);
  }
  return fmt::format("{}{} {}, {}.", name, rerun.with ? " from " + *rerun.with : "",
                     rerun.speedup && rerun.speedup_range
                         ? change_text(*rerun.speedup, *rerun.speedup_range)
                         : "takes " + format_duration(rerun.duration_ns),
                     match_text(rerun));
}

std::vector<Fact> rerun_facts(const Rerun& rerun, const std::string& cache) {
  const bool changed = rerun.speedup && rerun.variants.empty();
  const char* state = cache == "cold" ? "cold" : "warm";
  std::vector<Fact> facts = {
      {"Timing", changed ? fmt::format("{} to {}: medians of {} runs each, in turns, {} cache",
                                       format_duration(rerun.saved_duration_ns),
                                       format_duration(rerun.duration_ns), rerun.runs, state)
                         : fmt::format("{} as saved: the median of {} runs, {} cache",
                                       format_duration(rerun.duration_ns), rerun.runs, state)}};
  constexpr std::size_t most_reasons = 4;
  Phrases reasons;
  for (std::size_t i = 0; i < std::min(rerun.reasons.size(), most_reasons); ++i)
    reasons.add(rerun.reasons[i]);
  if (!rerun.reasons.empty()) facts.push_back({"Why", reasons.joined("; ")});
  Phrases results;
  if (rerun.difference) results.add(difference_text(*rerun.difference));
  if (rerun.saved_varies) {
    results.add("The saved kernel differs from itself from run to run, as with atomics.");
    if (!rerun.matches)
      results.add("That is more than rounding, so no limit tells right from wrong.");
  } else if (rerun.varies) {
    results.add(
        "The new kernel differs from itself from run to run, and the saved one does not: "
        "it has atomics or a race.");
  }
  if (const std::string text = results.joined(" "); !text.empty())
    facts.push_back({"Results", text});
  return facts;
}

std::vector<Fact> variant_facts(const Rerun& rerun) {
  std::vector<Fact> facts;
  constexpr std::size_t most_edits = 3;
  // Those that keep the results come first, since they can be taken as they are.
  std::vector<RerunVariant> variants = rerun.variants;
  std::ranges::stable_partition(variants, &RerunVariant::recommended);
  for (const RerunVariant& variant : variants) {
    if (!variant.faster || !variant.speedup) continue;
    if (variant.recommended && facts.size() == most_edits) continue;
    const auto options = accepting_options(variant.difference);
    if (!variant.recommended && !options) continue;
    facts.push_back(
        {factor_text(*variant.speedup) + "x",
         variant.edit.value_or(variant.name) +
             (variant.recommended ? ""
                                  : fmt::format("  (changes the results by {}; {} accepts that)",
                                                error_text(*variant.difference), *options))});
  }
  return facts;
}

Table variant_table(const Rerun& rerun, bool all) {
  Table table{
      "", {{"Variant"}, {"Time", right}, {"Speed-up", right}, {"Registers", right}, {"Results"}}};
  constexpr std::size_t least_rows = 6;
  std::int64_t same = 0;
  std::int64_t changed = 0;
  std::int64_t failed = 0;
  for (const RerunVariant& variant : rerun.variants) {
    const bool few = rerun.variants.size() <= least_rows;
    // A shape that leaves out some of the work is fast, and of no interest.
    const bool sound = variant.matches == true || accepting_options(variant.difference);
    if (all || few || (sound && (variant.faster || table.rows.size() < least_rows))) {
      table.rows.push_back({variant.name, format_duration(variant.duration_ns),
                            variant.speedup ? gain_text(*variant.speedup, variant.speedup_range)
                                            : std::string(unknown_text),
                            variant.registers_per_thread
                                ? format_count(*variant.registers_per_thread)
                                : std::string(unknown_text),
                            results_cell(variant)});
    } else if (variant.failure) {
      ++failed;
    } else {
      ++(variant.matches == true ? same : changed);
    }
  }
  Phrases others;
  if (same > 0) others.add(fmt::format("{} gained nothing", same));
  if (changed > 0) others.add(fmt::format("{} changed the results", changed));
  if (failed > 0) others.add(fmt::format("{} could not run", failed));
  if (same + changed + failed > 0)
    table.notes.push_back("Of the others, " + others.joined() + ". --all lists them.");
  return table;
}

}  // namespace kanalyze::report
