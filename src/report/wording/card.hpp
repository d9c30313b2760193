// One launch worded for people. The text, Markdown and HTML views only lay this out.
#pragma once

#include <string>
#include <vector>

#include "kanalyze/report.hpp"
#include "report/wording/source.hpp"

namespace kanalyze::report {

struct Bar {
  std::string label;
  Number pct;
  std::string value, note;
  bool limits = false;  ///< The verdict names this unit.
  KANALYZE_FIELDS(label, pct, value, note)
};

struct Fact {
  std::string label, text;
  KANALYZE_FIELDS(label, text)
};

struct Advice {
  std::string id, gain, summary, evidence, advice;
  std::string code;  ///< The text of the line that the evidence names.
  KANALYZE_FIELDS(id, gain, summary, evidence, advice, code)
};

struct Card {
  std::string title;
  std::vector<std::string> heading;  ///< Short phrases that say what ran and how it was measured.
  std::vector<Bar> bars;
  std::string verdict, reason;  ///< "MEMORY-BOUND", and why.
  std::vector<Fact> facts;
  std::vector<Bar> stalls;  ///< The largest first.
  std::vector<Bar> mix;     ///< Kinds of instructions, likewise.
  std::vector<Advice> findings;
  std::vector<HotLine> source;  ///< Not for the HTML view, which has all lines.
  std::vector<Fact> counters;
  KANALYZE_FIELDS(title, heading, bars, verdict, reason, facts, stalls, mix, findings, counters)
};

/// A percentage, marked with "~" when it is an estimate.
std::string percent_text(Number pct, bool estimated);
/// "memory (dram)".
std::string verdict_text(const Verdict& verdict, bool estimated);
/// Follows the verdict in a table where `replay_matched` is false. The footnote explains it.
inline constexpr const char* replay_mark = " *";
std::string replay_footnote();
/// "32x8", without trailing ones.
std::string shape_text(const Dim3& shape);
/// `amount` a second over the launch.
Number rate(const Launch& launch, Number amount);
Number dram_bytes(const Launch& launch);

/// What the launches of a report have in common, which their cards then leave out.
struct CardContext {
  bool many_processes = false, many_devices = false;
  bool every_counter = false;  ///< Otherwise only those that the user named.
};

/// Frees what no card shows, which is most of a launch.
void strip_to_card(Launch& launch, const Options& options, bool every_counter);

Card make_card(const Report& report, const Launch& launch, std::string title,
               const CardContext& context);

}  // namespace kanalyze::report
