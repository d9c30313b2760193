#include <algorithm>
#include <functional>
#include <map>

#include "analysis/steps.hpp"
#include "model/instruction_kind.hpp"

namespace kanalyze::analysis {

void derive_instruction_mix(const Subject& subject) {
  Launch& launch = subject.launch;
  std::map<InstructionKind, double> counts;
  double all = 0;
  for (const Instruction& instruction : launch.instructions) {
    if (!instruction.text) return;  // `unknown` has the reason, under instructions.text.
    const double executed = count_of(instruction, &WorkCounts::executed);
    counts[kind_of(instruction)] += executed;
    all += executed;
  }
  for (const auto& [kind, count] : counts) {
    if (count > 0)
      launch.instruction_mix.push_back({std::string(kind_name(kind)), 100 * count / all});
  }
  std::ranges::stable_sort(launch.instruction_mix, std::greater(), &InstructionShare::share_pct);
}

}  // namespace kanalyze::analysis
