#pragma once

#include <iosfwd>
#include <optional>

#include "kanalyze/report.hpp"
#include "model/regroup.hpp"
#include "report/csv_view.hpp"
#include "report/format.hpp"
#include "report/json/report_writer.hpp"
#include "report/text_view.hpp"

namespace kanalyze::report {

/// Shows a report in any format. Fed from `read_streaming`, it holds only what the format needs
/// of each launch.
class View {
 public:
  /// By default CSV has the launches, or the survey of a report that has nothing else.
  View(std::ostream& out, Format format, const TextStyle& style, std::optional<Rows> rows = {});

  /// A LaunchHook.
  bool take(Launch& launch, const Report* head);
  /// Ends the output. `report` holds the launches that `take` kept, or never saw.
  void finish(const Report& report);

 private:
  void finish_csv(const Report& report);

  std::ostream& out_;
  Format format_;
  TextStyle style_;
  std::optional<Rows> rows_;
  CsvRows csv_;
  ReportWriter json_;
};

/// One table of the report's launches, regrouped. Not for JSON.
void write_grouped(std::ostream& out, const Report& report, GroupBy by, Format format,
                   const TextStyle& style);

}  // namespace kanalyze::report
