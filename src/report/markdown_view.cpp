#include "report/markdown_view.hpp"

#include <fmt/format.h>

#include <ostream>

#include "base/text.hpp"
#include "report/escape.hpp"
#include "report/table_view.hpp"
#include "report/wording/outline.hpp"
#include "report/wording/phrases.hpp"

namespace kanalyze::report {
namespace {

std::string sentence(std::string_view text) {
  constexpr std::size_t max_bytes = 4000;  // It may quote a name of any length.
  return markdown_text(elide(text, max_bytes));
}

void write_findings(std::ostream& out, const Card& card) {
  int number = 0;
  for (const Advice& finding : card.findings) {
    const std::string gain = finding.gain.empty() ? "" : ", " + finding.gain;
    out << fmt::format("{}. **{}:** {} {} {}\n", ++number, sentence(finding.id + gain),
                       sentence(finding.summary), sentence(finding.evidence),
                       sentence(finding.advice));
  }
  if (!card.findings.empty()) out << '\n';
}

void write_details(std::ostream& out, const Card& card) {
  Table stalls{"", {{"Stall"}, {"Share", right}}};
  for (const Bar& stall : card.stalls) stalls.rows.push_back({stall.note, stall.value});
  Table mix{"", {{"Instructions"}, {"Share", right}}};
  for (const Bar& kind : card.mix) mix.rows.push_back({kind.note, kind.value});
  Table source{"", {{"Line"}, {"Samples", right}, {"Main stall"}, {"Text"}}};
  for (const HotLine& line : card.source) {
    source.rows.push_back({line.place, line.samples, line.stall, line.text});
  }
  Table counters{"", {{"Counter"}, {"Value", right}}};
  for (const Fact& counter : card.counters) counters.rows.push_back({counter.label, counter.text});
  for (const Table* table : {&stalls, &mix, &source, &counters}) write_markdown(out, *table);
}

void write_card(std::ostream& out, const Card& card) {
  Phrases heading;
  for (const std::string& phrase : card.heading) heading.add(phrase);
  out << "### " << sentence(card.title) << "\n\n" << sentence(heading.joined("; ")) << "\n\n";
  Table bars{"", {{"Unit"}, {"Of peak", right}, {"Rate"}}};
  for (const Bar& bar : card.bars) bars.rows.push_back({bar.label, bar.value, bar.note});
  write_markdown(out, bars);
  out << "**" << sentence(card.verdict) << ":** " << sentence(card.reason) << "\n\n";
  write_findings(out, card);
  for (const Fact& fact : card.facts) {
    out << "- **" << fact.label << ":** " << sentence(fact.text) << '\n';
  }
  if (!card.facts.empty()) out << '\n';
  write_details(out, card);
}

}  // namespace

void write_markdown(std::ostream& out, const Report& report, const TextStyle& style) {
  const Outline outline(report, style.every_counter);
  const bool all = style.every_launch;
  out << "## " << sentence(report_title(report)) << "\n\n"
      << sentence(report_subtitle(report)) << "\n\n";
  if (const std::string loss = report_loss(report); !loss.empty()) {
    out << "> **" << sentence(loss) << "**\n\n";
  }
  for (const Warning& warning : report.warnings) {
    out << "> **Warning (" << sentence(warning.code) << "):** " << sentence(warning.message)
        << "\n\n";
  }
  for (const Table& table : outline.leading_tables(all)) write_markdown(out, table);
  for (const Launch* launch : outline.shown_launches(all)) write_card(out, outline.card(*launch));
  for (const Table& table : outline.trailing_tables(all)) write_markdown(out, table);
  for (const std::string& hint : outline.hints(outline.shown_launches(all).size()))
    out << sentence(hint) << "\n\n";
}

}  // namespace kanalyze::report
