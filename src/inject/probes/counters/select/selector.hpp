#pragma once

#include <functional>
#include <optional>
#include <string>
#include <unordered_map>

#include "inject/probes/counters/select/range_filter.hpp"
#include "journal/step_answer.hpp"
#include "kanalyze/journal.hpp"
#include "kanalyze/plan.hpp"

namespace kanalyze::inject {

/// Counts a process's launches and picks those that the plan asks for.
class Selector {
 public:
  /// One kernel's counts, over all its modules and contexts.
  struct Tally {
    std::int64_t key = 0;
    std::string_view mangled;
    bool name_matches = false;
    std::int64_t launches = 0, matches = 0;
    const std::vector<std::int64_t>* instances = nullptr;
  };
  struct Environment {
    std::function<bool(const std::string& mangled)> name_matches;
    std::function<std::vector<NvtxRange>()> open_ranges;
    std::function<void(const journal::Record&)> write;
    RangeFilter::Matcher range_matches;
  };

  Selector(const Plan& plan, Environment environment);

  /// The result lives as long as the selector.
  Tally& tally(const std::string& mangled);
  /// Counts a launch. For a selected one, starts its record. A graph's has its `capture`.
  std::optional<journal::Selected> consider(
      Tally& kernel, int device, const std::function<std::optional<Scope>()>& capture = {});
  /// cudaProfilerStart and cudaProfilerStop.
  void set_profiling(bool on);
  /// Whether the launcher has yet to choose, during the run.
  [[nodiscard]] bool is_waiting() const { return plan_.await_instances && !answer_; }
  /// Takes its answer, if there is one.
  void choose(const journal::StepAnswer* answer);
  /// Whether no further launch can be selected.
  [[nodiscard]] bool exhausted() const { return limit_ && selected_ >= *limit_; }

 private:
  bool is_due(const Tally& kernel);

  const Plan& plan_;
  Environment environment_;
  RangeFilter filter_{plan_.options, environment_.range_matches};
  std::unordered_map<std::string, Tally> tallies_;
  std::optional<std::int64_t> limit_;
  std::optional<journal::StepAnswer> answer_;  ///< What is left of it.
  bool profiling_;
  std::int64_t matches_ = 0, selected_ = 0;
};

}  // namespace kanalyze::inject
