// The launcher's side of --top in one run.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "journal/reader.hpp"
#include "journal/step_answer.hpp"
#include "kanalyze/plan.hpp"
#include "kanalyze/survey.hpp"

namespace kanalyze::run {

/// Answers the processes that hold because they seem to repeat a step.
class StepChooser {
 public:
  explicit StepChooser(const Plan& plan) : plan_(plan) {}

  /// Call often. `make_way` frees the GPU's counters.
  void follow(const journal::Journals& journals, const std::function<void()>& make_way);

  /// When the run has launched all that was chosen, and that still has the bulk of the time that
  /// --top would choose now, makes those launches the survey's representatives. Returns their
  /// instances then, and nothing when the program has to run again.
  [[nodiscard]] std::map<std::string, std::vector<std::int64_t>> adopt(
      const journal::Journals& journals, Survey& survey) const;

 private:
  journal::StepAnswer decide(const journal::Journals& journals, std::size_t asker);
  bool has_seen_enough(const activity::Run& run);

  const Plan& plan_;
  std::map<std::filesystem::path, std::int64_t> answered_;
  std::size_t kernels_seen_ = 0;
  std::int64_t last_new_kernel_ns_ = 0;
  journal::StepAnswer chosen_;
  std::map<std::string, std::vector<Representative>> representatives_;
};

}  // namespace kanalyze::run
