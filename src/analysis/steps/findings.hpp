// Flaws in how a program drives the GPU. Each gain comes from a replay with the flaw mended.
#pragma once

#include <string>
#include <vector>

#include "analysis/steps/excerpt.hpp"
#include "analysis/survey/groups.hpp"
#include "kanalyze/survey.hpp"

namespace kanalyze::analysis {

bool has_pytorch_kernels(const Survey& survey);
/// Tracing slows each launch, and that of a graph many times. No change would win that time.
Replay without_tracing(const Schedule& schedule, bool is_pytorch);

struct ProgramCase {
  const Excerpt& excerpt;
  const Survey& survey;
  const Grouping& grouping;
  std::size_t process;
  double duration_ns;  ///< Of a step, or else of the run.
  Number pcie_bytes_per_s;
  bool is_pytorch = has_pytorch_kernels(survey);
  Replay untraced = without_tracing(excerpt.schedule, is_pytorch);
  double tracing_cost_ns = excerpt.saved_ns(untraced);

  /// A replay to make a change in, and what that change saves.
  [[nodiscard]] Replay replay() const { return untraced; }
  [[nodiscard]] double saved_ns(const Replay& changed) const;

  /// "twice a step" for a sum over the excerpt's steps, or "twice" without steps.
  [[nodiscard]] std::string how_often(double sum) const;
  /// "1.2 ms a step" likewise.
  [[nodiscard]] std::string time(double sum_ns) const;
  [[nodiscard]] const std::string& function(const Request& request) const {
    return excerpt.process.functions[request.call.name];
  }
};

/// Sums up what a finding is about, and finds the place in the program that has most of it.
class Sites {
 public:
  explicit Sites(const Excerpt& excerpt) : excerpt_(excerpt) {}

  void add(const Request& request, double weight);
  [[nodiscard]] const Request& heaviest() const { return *top().example; }
  [[nodiscard]] std::optional<Origin> origin() const;
  /// " They come from 3 places.", or nothing for one.
  [[nodiscard]] std::string others() const;

  double count = 0, total = 0;

 private:
  struct Site {
    const Request* example = nullptr;
    const Origin* origin = nullptr;
    double weight = 0, largest = -1;
  };
  [[nodiscard]] const Site& top() const;

  const Excerpt& excerpt_;
  std::map<Place, Site> sites_;
};

using ProgramFindings = std::vector<ProgramFinding>;

void find_launch_bound(const ProgramCase& program, ProgramFindings& findings);
void find_waits(const ProgramCase& program, ProgramFindings& findings);
void find_allocations(const ProgramCase& program, ProgramFindings& findings);
void find_slow_copies(const ProgramCase& program, ProgramFindings& findings);
void find_fusable_chains(const ProgramCase& program, ProgramFindings& findings);

/// All that would save enough to matter, the largest gain first.
ProgramFindings program_findings(const ProgramCase& program);

}  // namespace kanalyze::analysis
