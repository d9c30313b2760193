// Source lines and instructions, worded for people.
#pragma once

#include <string>
#include <vector>

#include "kanalyze/launch.hpp"

namespace kanalyze::report {

struct HotLine {
  std::string place, samples, stall, text;
  KANALYZE_FIELDS(place, samples, stall, text)
};

/// The lines that a card lists, hottest first.
std::vector<HotLine> hot_lines(const Launch& launch);
/// Frees the lines that `hot_lines` leaves out, and the instructions.
void strip_to_hot_lines(Launch& launch);

/// A source line's text, on one line and of a length that can be shown.
std::string code_text(const std::optional<std::string>& text);

/// One row of the annotated source: a line, or an instruction of the line before it.
struct CodeRow {
  std::string place, text;
  Number pct;  ///< Of the launch's samples.
  std::string share, stall, executed, threads, waste;
  std::string findings;  ///< The ids of those that name this line.
  bool is_instruction = false;
  KANALYZE_FIELDS(place, text, pct, share, stall, executed, threads, waste, findings,
                  is_instruction)
};

/// Every line that ran, in the order of its file, each followed by its instructions.
std::vector<CodeRow> annotated_source(const Launch& launch);

}  // namespace kanalyze::report
