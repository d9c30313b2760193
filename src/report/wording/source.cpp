#include "report/wording/source.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/text.hpp"
#include "base/units.hpp"
#include "model/instruction_kind.hpp"
#include "model/names.hpp"
#include "model/stall_meaning.hpp"
#include "report/wording/phrases.hpp"

namespace kanalyze::report {
namespace {

constexpr std::size_t most_hot_lines = 20, max_bytes = 200;

/// "4 times the sectors needed", where accesses take notably more than their ideal.
std::string waste_text(const std::optional<WorkCounts>& counts) {
  if (!counts) return "";
  Phrases parts;
  const auto add = [&](Number taken, Number ideal, const char* what) {
    constexpr double notable_from = 1.1;
    if (ideal > 0 && taken >= notable_from * *ideal)
      parts.add(fmt::format("{} times the {} needed", format_number(*taken / *ideal), what));
  };
  add(counts->sectors, counts->ideal_sectors, "sectors");
  add(counts->wavefronts, counts->ideal_wavefronts, "shared-memory steps");
  return parts.joined();
}

CodeRow row_of(std::int64_t samples, double all_samples, std::string_view stall,
               const std::optional<WorkCounts>& counts) {
  CodeRow row{.waste = waste_text(counts)};
  if (samples > 0) {
    row.pct = std::round(1000 * static_cast<double>(samples) / all_samples) / 10;
    row.share = format_percent(row.pct);
    if (row.pct >= 1) row.stall = stall_meaning(stall);
  }
  if (counts && counts->executed > 0) {
    row.executed = format_number(counts->executed);
    if (counts->threads) row.threads = format_number(*counts->threads / *counts->executed);
  }
  return row;
}

CodeRow instruction_row(const Instruction& instruction, double all_samples) {
  const auto main =
      std::ranges::max_element(instruction.stalls, {}, [](auto& s) { return s.second; });
  CodeRow row = row_of(samples_of(instruction), all_samples,
                       main != instruction.stalls.end() ? main->first : "", instruction.counts);
  row.place = fmt::format("{:04x}", instruction.offset);
  row.text = code_text(instruction.text);
  if (instruction.function) row.text += "  in " + elide(*instruction.function, max_bytes);
  row.is_instruction = true;
  return row;
}

}  // namespace

std::string code_text(const std::optional<std::string>& text) {
  std::string shown = text.value_or("");
  std::ranges::replace(shown, '\t', ' ');
  shown.erase(shown.find_last_not_of(" \r\n") + 1).erase(0, shown.find_first_not_of(' '));
  return elide(shown, max_bytes);
}

std::vector<HotLine> hot_lines(const Launch& launch) {
  std::vector<HotLine> lines;
  for (const SourceLine& line : launch.source) {
    if (lines.size() == most_hot_lines || line.samples == 0) break;
    Phrases notes;
    notes.add(std::string(stall_meaning(line.stall)));
    notes.add(waste_text(line.counts));
    lines.push_back({place_name(line.file, line.line), counted(line.samples, "sample"),
                     notes.joined("; "), code_text(line.text)});
  }
  return lines;
}

void strip_to_hot_lines(Launch& launch) {
  launch.instructions = std::vector<Instruction>();
  launch.source.resize(std::min(launch.source.size(), most_hot_lines));
  launch.source.shrink_to_fit();
}

std::vector<CodeRow> annotated_source(const Launch& launch) {
  const std::vector<SourceLine>& lines = launch.source;
  // The last group has the instructions with no line.
  std::vector<std::vector<const Instruction*>> groups(lines.size() + 1);
  double all_samples = 0;
  std::int64_t unplaced = 0;
  for (const SourceLine& line : lines) all_samples += static_cast<double>(line.samples);
  for (const Instruction& instruction : launch.instructions) {
    const auto index =
        std::min(static_cast<std::size_t>(instruction.source_index.value_or(-1)), lines.size());
    groups[index].push_back(&instruction);
    if (index == lines.size()) unplaced += samples_of(instruction);
  }
  all_samples += static_cast<double>(unplaced);

  std::vector<std::size_t> order(lines.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {},
                    [&](std::size_t i) { return std::tie(lines[i].file, lines[i].line); });
  std::vector<CodeRow> rows;
  const auto add_instructions = [&](std::size_t group) {
    for (const Instruction* one : groups[group]) rows.push_back(instruction_row(*one, all_samples));
  };
  for (const std::size_t index : order) {
    const SourceLine& line = lines[index];
    CodeRow& row = rows.emplace_back(row_of(line.samples, all_samples, line.stall, line.counts));
    row.place = place_name(line.file, line.line);
    row.text = code_text(line.text);
    Phrases ids;
    for (const Finding& finding : launch.findings) {
      if (finding.source && finding.source->file == line.file && finding.source->line == line.line)
        ids.add(finding.id);
    }
    row.findings = ids.joined();
    add_instructions(index);
  }
  if (!groups.back().empty()) {
    rows.emplace_back(row_of(unplaced, all_samples, "", std::nullopt)).place = "no line";
    add_instructions(lines.size());
  }
  return rows;
}

}  // namespace kanalyze::report
