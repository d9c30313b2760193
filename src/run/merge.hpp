#pragma once

#include <set>
#include <string>
#include <tuple>

#include "kanalyze/report.hpp"
#include "run/merge_surveys.hpp"

namespace kanalyze::run {

/// Joins the reports of several processes, such as the ranks of a job, one at a time.
class Merger {
 public:
  /// `name` is what messages call the report. Throws Error when its launches are here already.
  void add(Report report, const std::string& name);
  /// Ordered by rank, and not yet analysed.
  Report finish() &&;

 private:
  void refuse_repeats(const Report& report, const std::string& name);
  void compare_with_first(const Report& report, const std::string& name);

  /// A process by host, pid and rank, with the duration that tells its run from another's.
  using Fingerprint = std::tuple<std::string, std::int64_t, std::optional<int>, Number>;

  Report merged_;
  std::vector<SurveyPart> surveys_;
  bool lacks_survey_ = false;  ///< One of the reports does.
  std::string first_name_;
  std::set<Fingerprint> seen_;
};

}  // namespace kanalyze::run
