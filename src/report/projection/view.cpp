#include "report/projection/view.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <ostream>

#include "base/units.hpp"
#include "report/escape.hpp"
#include "report/json/number.hpp"
#include "report/json/writer.hpp"
#include "report/table_view.hpp"

namespace kanalyze::report {
namespace {

struct RunPart {
  const char *key, *name;
  double measured_ns, estimated_ns;
};

std::array<RunPart, 6> parts_of(const ProjectedRun& run) {
  const TimeBreakdown &a = run.measured, &b = run.estimated;
  return {{{"kernels", "Kernels", a.kernels_ns, b.kernels_ns},
           {"transfers", "Transfers", a.transfers_ns, b.transfers_ns},
           {"launch_overhead", "Launch overhead", a.launch_overhead_ns, b.launch_overhead_ns},
           {"startup", "Allocation and start-up", a.startup_ns, b.startup_ns},
           {"host", "Host", a.host_ns, b.host_ns},
           {"wall", "Whole run", run.measured_wall_ns, run.estimated_wall_ns}}};
}

Number speedup_of(const RunPart& part) {
  return part.estimated_ns > 0 ? Number(part.measured_ns / part.estimated_ns) : std::nullopt;
}

std::string times(Number speedup) {
  if (!speedup) return std::string(unknown_text);
  return *speedup < 0.1 ? fmt::format("{:.2g}x", *speedup) : fmt::format("{:.2f}x", *speedup);
}

Table gains_table(const Projection& projection) {
  Table table{"Largest estimated gains", {{"Kernel"}, {"Saves", right}, {"Speed-up", right}}};
  for (const ProjectedKernel& kernel : projection.largest_gains) {
    table.rows.push_back({kernel.label, format_duration(kernel.estimated_saved_ns),
                          times(kernel.estimated_speedup)});
  }
  if (table.rows.empty()) table.notes.emplace_back("No kernel would be faster.");
  return table;
}

Table kernels_table(const Projection& projection) {
  Table table{"Estimated time of each kernel",
              {{"Kernel"},
               {"Launches", right},
               {"Measured", right},
               {"Estimated", right},
               {"Speed-up", right},
               {"Bound"},
               {"Secondary"}}};
  std::map<std::string, std::int64_t> left_out;
  for (const ProjectedKernel& kernel : projection.kernels) {
    if (kernel.unknown) {
      ++left_out[*kernel.unknown];
      continue;
    }
    table.rows.push_back({kernel.label, format_count(kernel.launches),
                          format_duration(kernel.measured_ns), format_duration(kernel.estimated_ns),
                          times(kernel.estimated_speedup), kernel.bound.value_or(""),
                          kernel.secondary.value_or("")});
  }
  table.notes.push_back(fmt::format("Together: {} measured, {} estimated, a speed-up of {}.",
                                    format_duration(projection.measured_ns),
                                    format_duration(projection.estimated_ns),
                                    times(projection.estimated_speedup)));
  for (const auto& [reason, count] : left_out) {
    table.notes.push_back(fmt::format("No estimate for {}: {}.", counted(count, "kernel"), reason));
  }
  return table;
}

Table run_table(const ProjectedRun& run) {
  Table table{"Estimated time of the run",
              {{"Part"}, {"Measured", right}, {"Estimated", right}, {"Speed-up", right}}};
  for (const RunPart& part : parts_of(run)) {
    table.rows.push_back({part.name, format_duration(part.measured_ns),
                          format_duration(part.estimated_ns), times(speedup_of(part))});
  }
  table.notes.push_back(fmt::format(
      "Estimates cover {} of kernel time; any rest, and the host, is taken as unchanged.",
      format_percent(run.covered_pct)));
  return table;
}

std::string cell(Number number) {
  std::string text;
  if (number && std::isfinite(*number)) append_number(text, *number);
  return text;
}

/// Base units, one row a kernel and then one for each part of the run.
void write_rows(std::ostream& out, const Projection& projection) {
  out << "source,target,kind,name,launches,measured_ns,estimated_ns,estimated_speedup,"
         "estimated_saved_ns,bound,secondary,unknown\n";
  const auto write = [&](const char* kind, const ProjectedKernel& row) {
    out << fmt::format("{},{},{},{},{},{},{},{},{},{},{},{}\n", csv_text(projection.source.name),
                       csv_text(projection.target.name), kind, csv_text(row.kernel),
                       row.launches > 0 ? std::to_string(row.launches) : "", cell(row.measured_ns),
                       cell(row.estimated_ns), cell(row.estimated_speedup),
                       cell(row.estimated_saved_ns), row.bound.value_or(""),
                       row.secondary.value_or(""), csv_text(row.unknown.value_or("")));
  };
  for (const ProjectedKernel& kernel : projection.kernels) write("kernel", kernel);
  if (!projection.run) return;
  for (const RunPart& part : parts_of(*projection.run)) {
    write("run", {.kernel = part.key,
                  .measured_ns = part.measured_ns,
                  .estimated_ns = part.estimated_ns,
                  .estimated_speedup = speedup_of(part),
                  .estimated_saved_ns = part.measured_ns - part.estimated_ns});
  }
}

}  // namespace

void write_projection(std::ostream& out, const Projection& projection, Format format,
                      const TextStyle& style) {
  if (format == Format::json) return JsonWriter(out).document(projection);
  if (format == Format::csv) return write_rows(out, projection);
  std::vector<Table> tables = {gains_table(projection), kernels_table(projection)};
  if (projection.run) tables.push_back(run_table(*projection.run));
  tables.push_back({.title = "How far to trust this", .notes = projection.caveats});
  write_page(out,
             fmt::format("Estimate for {}, from a run on {}", projection.target.name,
                         projection.source.name),
             tables, format, style);
}

}  // namespace kanalyze::report
