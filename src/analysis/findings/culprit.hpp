// Finds the source line that a finding is about.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "kanalyze/launch.hpp"
#include "model/instruction_kind.hpp"

namespace kanalyze::analysis::findings {

using Kind = InstructionKind;
/// How much of a flaw lies in an instruction, in any unit.
using Weight = std::function<double(const Instruction&)>;

Weight samples_in(std::vector<Kind> kinds);
Weight executions_of(std::vector<Kind> kinds);
double idle_threads(const Instruction& instruction);

/// Points the finding to the line whose instructions weigh most, unless it has a line. Where
/// nothing has weight, as without nvdisasm, it gets the hottest line and says so.
std::optional<Finding> at_line(const Launch& launch, const Weight& weight,
                               std::optional<Finding> finding);
/// Points it to the kernel's first line, for a flaw in how the kernel is launched.
std::optional<Finding> at_kernel(const Launch& launch, std::optional<Finding> finding);

/// Of the line whose accesses most exceed their ideal, the access that does so most.
struct Access {
  std::optional<SourcePlace> place;
  std::string_view noun;        ///< Such as "load".
  double taken = 0, ideal = 0;  ///< For a warp.
  int bytes = 0;                ///< For a thread.
  bool wasteful = false;        ///< Whether all the launch's accesses together are.

  /// "At a.cu:3, this load touches 16 sectors where 4 would do."
  [[nodiscard]] std::string sentence(std::string_view verb, std::string_view units) const;
};

/// Nothing when no instruction has that count.
std::optional<Access> worst_access(const Launch& launch, Number WorkCounts::* taken,
                                   Number WorkCounts::* ideal);

}  // namespace kanalyze::analysis::findings
