#pragma once

#include <iosfwd>

#include "kanalyze/report.hpp"
#include "report/json/writer.hpp"

namespace kanalyze::report {

/// Writes a report whose launches need not all be in memory at once.
class ReportWriter {
 public:
  explicit ReportWriter(std::ostream& out) : json_(out) {}

  /// The first call writes `head` up to the end of its launches. A later one writes its last
  /// launch, which the caller may then drop.
  void write_launches(const Report& head);
  /// Writes whatever is left of the report.
  void finish(const Report& report);

 private:
  void start(const Report& head);

  JsonWriter json_;
  JsonWriter::Container root_{0}, launches_{1};
};

}  // namespace kanalyze::report
