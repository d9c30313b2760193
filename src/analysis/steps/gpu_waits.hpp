// Where the host was while the GPU had nothing to do.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/steps/excerpt.hpp"
#include "kanalyze/steps.hpp"

namespace kanalyze::analysis {

/// The label of each kernel by its mangled name.
using Labels = std::map<std::string_view, std::string_view>;

class GpuWaits {
 public:
  /// The labels must outlive it.
  explicit GpuWaits(const Labels& labels) : labels_(labels) {}

  /// Adds to the figures of a step or of the run, as the excerpt is of steps or not. What a step
  /// takes beyond `step_ns`, the median, is taken off its longest waits.
  void add(const Excerpt& excerpt, double step_ns = 0);
  /// The longest, by their time in a step if there are steps.
  [[nodiscard]] std::vector<GpuWait> longest() const;

 private:
  struct Site {
    GpuWait wait;
    std::int64_t longest_ns = 0;
  };

  struct Gap {
    const Schedule::Task* next = nullptr;
    std::int64_t from_ns = 0, counted_ns = 0;
  };

  void add_gap(const Excerpt& excerpt, const Gap& gap);

  const Labels& labels_;
  /// By the call, its place, the place before, and where there is no place the work that came next.
  std::map<std::tuple<std::string_view, Place, Place, std::string_view>, Site> sites_;
  bool has_steps_ = false;
};

}  // namespace kanalyze::analysis
