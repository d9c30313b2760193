#include <fmt/format.h>

#include <algorithm>
#include <ostream>
#include <span>
#include <sstream>
#include <utility>

#include "base/text.hpp"
#include "report/table_view.hpp"
#include "report/text/layout.hpp"
#include "report/text_view.hpp"
#include "report/wording/outline.hpp"
#include "report/wording/phrases.hpp"

namespace kanalyze::report {
namespace {

constexpr std::size_t most_stalls = 3, most_kinds = 4, most_lines = 5;
constexpr std::string_view fact_indent = "             ";

template <class Item>
std::span<const Item> first(const std::vector<Item>& items, std::size_t most,
                            const TextStyle& style) {
  return {items.data(), style.every_launch ? items.size() : std::min(items.size(), most)};
}

std::string fact_lead(std::string_view label) { return fmt::format("  {:<9}  ", label); }

void write_heading(std::ostream& out, const Card& card, const TextStyle& style) {
  Phrases phrases;
  for (const std::string& phrase : card.heading) phrases.add(phrase);
  const std::string title = printable(card.title);
  const std::string rest = phrases.joined("   ");
  if (display_width(title) + 2 + rest.size() <= static_cast<std::size_t>(style.columns)) {
    out << paint(title, Ink::bold, style) << "  " << rest << '\n';
  } else {
    write_paragraph(out, "", title, style, Ink::bold);
    write_paragraph(out, "  ", rest, style);
  }
}

void write_bar(std::ostream& out, const Bar& row, const TextStyle& style) {
  constexpr int label_cells = 8, value_cells = 8, bar_cells = 20;
  const std::string_view gap = "      ";
  const int cells = std::clamp(style.columns - label_cells - value_cells, 0, bar_cells);
  out << fmt::format("  {:<6}{}{:>8}", row.label,
                     paint(bar(row.pct, cells, style), row.limits ? Ink::yellow : Ink::cyan, style),
                     row.value);
  const std::size_t end = label_cells + cells + value_cells + gap.size() + row.note.size();
  if (!row.note.empty() && end <= static_cast<std::size_t>(style.columns)) {
    out << gap << row.note << '\n';
  } else {
    out << '\n';
    write_paragraph(out, std::string(label_cells, ' '), row.note, style);
  }
}

void write_stalls(std::ostream& out, const Card& card, const TextStyle& style) {
  std::string_view label = "Stalls";
  for (const Bar& stall : first(card.stalls, most_stalls, style)) {
    write_paragraph(out, fact_lead(label), fmt::format("{:>6}  {}", stall.value, stall.note),
                    style);
    label = "";
  }
}

void write_mix(std::ostream& out, const Card& card, const TextStyle& style) {
  Phrases kinds;
  for (const Bar& kind : first(card.mix, most_kinds, style))
    kinds.add(kind.note + " " + kind.value);
  if (!card.mix.empty()) write_paragraph(out, fact_lead("Mix"), kinds.joined(), style);
}

void write_source(std::ostream& out, const Card& card, const TextStyle& style) {
  std::string_view label = "Source";
  for (const HotLine& line : first(card.source, most_lines, style)) {
    write_paragraph(out, fact_lead(label),
                    fmt::format("{}  {}, {}", line.place, line.samples, line.stall), style);
    write_paragraph(out, std::string(fact_indent) + "  ", line.text, style, Ink::cyan);
    label = "";
  }
}

void write_findings(std::ostream& out, const Card& card, const TextStyle& style) {
  int number = 0;
  for (const Advice& finding : card.findings) {
    const std::string gain = finding.gain.empty() ? "" : ", " + finding.gain;
    write_paragraph(out, fmt::format("  {}. ", ++number),
                    fmt::format("{}{}: {}", finding.id, gain, finding.summary), style, Ink::bold);
    write_paragraph(out, "     ", finding.evidence, style);
    write_paragraph(out, "       ", finding.code, style, Ink::cyan);
    write_paragraph(out, "     ", finding.advice, style, Ink::green);
  }
}

void write_card(std::ostream& out, const Card& card, const TextStyle& style) {
  write_heading(out, card, style);
  for (const Bar& row : card.bars) write_bar(out, row, style);
  write_paragraph(out, "  ", card.verdict + (card.reason.empty() ? "" : ": " + card.reason), style);
  for (const Fact& fact : card.facts) write_paragraph(out, fact_lead(fact.label), fact.text, style);
  write_stalls(out, card, style);
  write_mix(out, card, style);
  write_source(out, card, style);
  write_findings(out, card, style);
  if (card.counters.empty()) return;
  Table counters{"", {{"Counter"}, {"Value", Table::Align::right}}};
  for (const Fact& counter : card.counters) counters.rows.push_back({counter.label, counter.text});
  write_text(out, counters, style);
}

void write_summary(std::ostream& out, const Report& report, const Outline& outline,
                   std::span<const Launch* const> shown, const TextStyle& style) {
  const bool all = style.every_launch;
  bool started = false;
  const auto block = [&]() -> std::ostream& {
    return std::exchange(started, true) ? out << '\n' : out;
  };
  if (const std::string loss = report_loss(report); !loss.empty()) {
    write_paragraph(block(), "", loss, style, Ink::yellow);
  }
  for (const Table& table : outline.leading_tables(all)) write_text(block(), table, style);
  for (const Launch* launch : shown) {
    write_card(block(), outline.card(*launch), style);
  }
  for (const Table& table : outline.trailing_tables(all)) write_text(block(), table, style);
  if (!report.warnings.empty()) block();
  for (const Warning& warning : report.warnings) {
    write_paragraph(out, "warning: ", fmt::format("{} [{}]", warning.message, warning.code), style,
                    Ink::yellow);
  }
  const std::vector<std::string> hints = outline.hints(shown.size());
  if (!hints.empty()) block();
  for (const std::string& hint : hints) write_paragraph(out, "", hint, style, Ink::dim);
}

}  // namespace

void write_introduction(std::ostream& out, const Report& report, const TextStyle& style) {
  write_paragraph(out, "", report_title(report), style, Ink::bold);
  write_paragraph(out, "", report_subtitle(report), style, Ink::dim);
  out << '\n';
}

void write_text(std::ostream& out, const Report& report, const TextStyle& style) {
  const Outline outline(report, style.every_counter);
  std::vector<const Launch*> shown = outline.shown_launches(style.every_launch);
  // --top keeps to a screen, with as many cards as fit. Two more lines name the report.
  constexpr std::ptrdiff_t most_lines_of_top = 58;
  for (; report.options.top && !style.every_launch && !shown.empty(); shown.pop_back()) {
    std::ostringstream trial;
    write_summary(trial, report, outline, shown, style);
    if (std::ranges::count(trial.view(), '\n') <= most_lines_of_top) break;
  }
  write_summary(out, report, outline, shown, style);
}

}  // namespace kanalyze::report
