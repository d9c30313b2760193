#include "report/html/html_view.hpp"

#include <fmt/format.h>

#include <ostream>

#include "base/text.hpp"
#include "base/units.hpp"
#include "report/escape.hpp"
#include "report/html/data.hpp"
#include "report/html/page.hpp"
#include "report/html/timeline.hpp"
#include "report/html/tree.hpp"
#include "report/table_view.hpp"
#include "report/wording/outline.hpp"
#include "report/wording/phrases.hpp"
#include "report/wording/tables.hpp"

namespace kanalyze::report {
namespace {

constexpr std::size_t max_text_bytes = 4000;

/// A level of the memory hierarchy, with the traffic between it and the level above.
struct Level {
  std::string name, hits;
  std::vector<std::string> traffic;
  Number bytes, flops_per_byte, peak_bytes_per_s;
  KANALYZE_FIELDS(name, hits, traffic, bytes, flops_per_byte, peak_bytes_per_s)
};

struct Arithmetic {
  std::string precision, why_unknown;
  Number flops_per_s, peak_flops_per_s;
  KANALYZE_FIELDS(precision, why_unknown, flops_per_s, peak_flops_per_s)
};

struct LaunchData {
  std::int64_t id = 0;
  Number duration_ns;
  std::string bound, range;
  Card card;
  std::vector<Level> levels;
  Arithmetic arithmetic;
  std::string why_no_stalls;
  std::vector<CodeRow> code;
  KANALYZE_FIELDS(id, duration_ns, bound, range, card, levels, arithmetic, why_no_stalls, code)
};

/// A row of the kernel table, and the kernel's dot on the roofline chart.
struct KernelData {
  std::string name, finding;
  std::vector<std::string> cells;
  std::vector<Number> keys;  ///< What each cell sorts by; null sorts by its text.
  Arithmetic arithmetic;
  Number dram_flops_per_byte;
  std::int64_t line = 0, launches = 0;  ///< Of its typical launch, and how many lines follow it.
  std::int64_t typical = 0;             ///< Which of those it is.
  KANALYZE_FIELDS(name, finding, cells, keys, arithmetic, dram_flops_per_byte, line, launches,
                  typical)
};

/// Charts need no more than five digits, and the page is smaller without the rest.
Number rounded(Number value) {
  if (!value) return value;
  const std::string text = fmt::format("{:.5g}", *value);
  std::from_chars(text.data(), text.data() + text.size(), *value);
  return value;
}

Arithmetic arithmetic(const Launch& launch) {
  if (!launch.roofline) {
    const auto reason = launch.unknown.find("roofline");
    return {"", reason != launch.unknown.end() ? reason->second : ""};
  }
  return {unit_name(launch.roofline->precision.value_or("")), "",
          rounded(launch.roofline->flops_per_s), rounded(launch.roofline->peak_flops_per_s)};
}

std::vector<Level> levels(const Launch& launch) {
  const auto traffic = [&](Number bytes, const char* verb) {
    if (!bytes) return fmt::format("{}{}", unknown_text, verb);
    return fmt::format("{}{} at {}", format_bytes(bytes), verb,
                       format_bandwidth(rate(launch, bytes)));
  };
  const auto hits = [](Number pct) { return pct ? format_percent(pct) + " hits" : ""; };
  const Bytes& bytes = launch.bytes;
  const Efficiency efficiency = launch.efficiency.value_or(Efficiency{});
  const Roofline roofline = launch.roofline.value_or(Roofline{});
  return {{"L1",
           hits(efficiency.l1_hit_pct),
           {traffic(bytes.l1, "")},
           rounded(bytes.l1),
           rounded(roofline.l1_flops_per_byte),
           rounded(launch.peak.l1_bytes_per_s)},
          {"L2",
           efficiency.l2_read_hit_pct ? format_percent(efficiency.l2_read_hit_pct) + " read hits"
                                      : hits(efficiency.l2_hit_pct),
           {traffic(bytes.l2, "")},
           rounded(bytes.l2),
           rounded(roofline.l2_flops_per_byte),
           rounded(launch.peak.l2_bytes_per_s)},
          {"DRAM",
           "",
           {traffic(bytes.dram_read, " read"), traffic(bytes.dram_write, " written")},
           rounded(dram_bytes(launch)),
           rounded(roofline.dram_flops_per_byte),
           rounded(launch.peak.dram_bytes_per_s)}};
}

LaunchData launch_data(const Outline& outline, const Launch& launch) {
  LaunchData data{launch.id,
                  launch.duration_ns,
                  verdict_text(launch.verdict, launch.estimated) +
                      (launch.replay_matched == false ? replay_mark : ""),
                  launch.nvtx.empty() ? "" : elide(launch.nvtx.back(), max_range_bytes),
                  outline.card(launch),
                  levels(launch),
                  arithmetic(launch)};
  if (const auto why = launch.unknown.find("stalls"); why != launch.unknown.end()) {
    data.why_no_stalls = why->second;
  }
  data.code = annotated_source(launch);
  for (auto* bars : {&data.card.bars, &data.card.stalls, &data.card.mix}) {
    for (Bar& bar : *bars) bar.pct = rounded(bar.pct);
  }
  return data;
}

KernelData kernel_data(const KernelGroup& group, std::int64_t line) {
  const KernelSummary kernel = summary_of(group);
  const Launch& typical = *group.typical;
  return {elide(typical.kernel, max_text_bytes),
          kernel.findings.empty() ? "" : kernel.findings.front().id,
          kernel_row(group),
          {{},
           static_cast<double>(kernel.launches),
           kernel.total_duration_ns,
           kernel.median_duration_ns,
           kernel.duration_spread_pct,
           kernel.speed_of_light.sm_pct,
           kernel.speed_of_light.memory_pct,
           {}},
          arithmetic(typical),
          typical.roofline ? rounded(typical.roofline->dram_flops_per_byte) : Number(),
          line,
          std::ssize(group.launches),
          std::ranges::find(group.launches, &typical) - group.launches.begin()};
}

/// Launches take a line each, so that the page parses only those it shows. The first line is the
/// base of each kernel's typical launch, and that one is the base of the launches after it.
void write_data(std::ostream& out, const Outline& outline) {
  PageData data;
  std::int64_t lines = 0;
  const auto add_line = [&](const LaunchData& launch, const LaunchData* base) {
    data.add(launch, base);
    data.add_raw("\n");
    data.flush(out);
    return lines++;
  };
  data.add_raw(R"(<script type="application/jsonl" id="launch-lines">)");
  const LaunchData base = launch_data(outline, *outline.kernels().front().typical);
  add_line(base, nullptr);
  std::vector<KernelData> kernels;
  for (const KernelGroup& group : outline.kernels()) {
    const LaunchData typical = launch_data(outline, *group.typical);
    kernels.push_back(kernel_data(group, add_line(typical, &base)));
    for (const Launch* launch : group.launches) add_line(launch_data(outline, *launch), &typical);
  }
  data.add_raw("</script>\n");
  data.add_raw(R"(<script type="application/json" id="kernel-list">)");
  data.add(kernels);
  data.add_raw("</script>\n");
  data.flush(out);
}

void write_scripts(std::ostream& out, const Report& report) {
  out << "<!--\n" << asset("LICENSE") << "-->\n";
  out << "<script>" << asset("chart.min.js") << "</script>\n<script>\n\"use strict\";\n"
      << asset("dom.js");
  if (!report.sampling.empty()) out << asset("timeline.js");
  if (!report.launches.empty()) {
    for (const char* name : {"table.js", "roofline.js", "source.js", "launch.js", "report.js"})
      out << asset(name);
  }
  out << "</script>\n";
}

}  // namespace

void write_html(std::ostream& out, const Report& report, const TextStyle& style) {
  const Outline outline(report, style.every_counter);
  begin_page(out, report_title(report));
  out << "<p class=\"muted\">" << html_text(report_subtitle(report)) << "</p>\n";
  if (const std::string loss = report_loss(report); !loss.empty()) {
    out << "<p class=\"warning\"><b>" << html_text(loss) << "</b></p>\n";
  }
  for (const Warning& warning : report.warnings) {
    out << "<p class=\"warning\"><b>Warning (" << html_text(warning.code) << "):</b> "
        << html_text(elide(warning.message, max_text_bytes)) << "</p>\n";
  }
  for (const Table& table : outline.survey_tables(style.every_launch)) write_html(out, table);
  if (!report.sampling.empty()) write_timeline(out, report);
  if (!report.launches.empty()) out << asset("report.html");
  write_tree(out, report);
  if (std::ranges::any_of(outline.kernels(), &KernelGroup::replay_differed)) {
    out << "<p class=\"muted\">" << html_text(replay_footnote()) << "</p>\n";
  }
  const Table ranks = ranks_table(outline.kernels(), true);
  if (!ranks.rows.empty()) write_html(out, ranks);
  for (const Table& table : outline.trailing_tables(true)) write_html(out, table);
  for (const std::string& hint : outline.hints(report.launches.size())) {
    out << "<p class=\"muted\">" << html_text(hint) << "</p>\n";
  }
  if (!report.launches.empty()) write_data(out, outline);
  if (!report.launches.empty() || !report.sampling.empty()) write_scripts(out, report);
  end_page(out);
}

}  // namespace kanalyze::report
