// What a summary of a whole report says, and in which order.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "kanalyze/report.hpp"
#include "report/table.hpp"
#include "report/wording/card.hpp"

namespace kanalyze::report {

/// A kernel and its launches.
struct KernelGroup {
  const KernelSummary* summary = nullptr;  ///< Null in a report that has no roll-up.
  std::string label;
  std::vector<const Launch*> launches;
  double total_ns = 0;
  bool replay_differed = false;  ///< For any of its launches.
  /// Half of the kernel's time is in launches no longer than this one.
  const Launch* typical = nullptr;
};

/// Holds pointers into the report, which must outlive it.
class Outline {
 public:
  Outline(const Report& report, bool every_counter);

  /// The heaviest first.
  [[nodiscard]] const std::vector<KernelGroup>& kernels() const { return kernels_; }
  [[nodiscard]] Card card(const Launch& launch) const;

  /// The launches that get a card: all of a short report, else one each of the heaviest kernels.
  [[nodiscard]] std::vector<const Launch*> shown_launches(bool all) const;
  [[nodiscard]] std::vector<Table> survey_tables(bool all) const;
  /// What comes before the cards: the survey, the kernels and their spread over ranks.
  [[nodiscard]] std::vector<Table> leading_tables(bool all) const;
  /// What follows them: unmeasured launches, grouped.
  [[nodiscard]] std::vector<Table> trailing_tables(bool all) const;
  /// Closing sentences after `shown` cards: what was left out, and which option would answer more.
  [[nodiscard]] std::vector<std::string> hints(std::size_t shown) const;

 private:
  const Report& report_;
  CardContext context_;
  std::vector<KernelGroup> kernels_;
  std::vector<std::size_t> kernel_of_launch_;
};

/// What a summary opens with when over a tenth of the selected launches is missing; else empty.
std::string report_loss(const Report& report);
/// The command that was profiled.
std::string report_title(const Report& report);
/// The GPUs, the counter set and how the program ended.
std::string report_subtitle(const Report& report);

}  // namespace kanalyze::report
