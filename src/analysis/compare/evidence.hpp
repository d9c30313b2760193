// Gathers what a rule is judged on, and finds out when that cannot be trusted.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "analysis/compare/rules.hpp"

namespace kanalyze::compare {

struct Evidence {
  Values values;
  /// Why the rule cannot be judged, such as "is null in 2 of 10 launches (...)".
  std::optional<std::string> gap;
};

/// One report, as rules read it.
class EvidenceSource {
 public:
  explicit EvidenceSource(const Report& report);

  /// `launches` are some of the report's; a field of the report as a whole ignores them.
  [[nodiscard]] Evidence gather(const Rule& rule, const Launches& launches) const;

 private:
  const Report* report_;
  std::map<std::string_view, const KernelSummary*> summaries_;  ///< By identity.
};

}  // namespace kanalyze::compare
