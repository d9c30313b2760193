#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/compare/statistics.hpp"
#include "kanalyze/comparison.hpp"

namespace kanalyze::compare {

using Launches = std::vector<const Launch*>;

/// The launches of one kernel and shape in two reports. One side may be empty.
struct Match {
  std::string label;
  std::optional<Shape> shape;
  Launches before, after;
  /// For a match with one side: the kernel's shapes in the other report. Where that has any to
  /// itself, only those.
  std::vector<Shape> other_shapes;
  std::optional<Shape> old_shape;  ///< Set when `before` has another than `shape`.

  [[nodiscard]] const Launch& any() const { return *(after.empty() ? before : after).front(); }
  [[nodiscard]] bool paired() const { return !before.empty() && !after.empty(); }
};

/// Groups launches by name and shape, in the order in which they first ran in `after`, then in
/// `before`. The result points into both reports.
std::vector<Match> match_launches(const Report& before, const Report& after, bool ignore_shape);

/// Joins the two matches of a kernel that has one shape only in the old report, and one only in
/// the new.
void pair_changed_shapes(std::vector<Match>& matches);

/// What tells the kernel of a launch or a roll-up from the others in its report.
template <class Named>
std::string_view identity(const Named& named) {
  return named.mangled.empty() ? named.kernel : named.mangled;
}

/// The durations that are known.
Sample durations(const Launches& launches);

}  // namespace kanalyze::compare
