// Sorts a run's launches into groups that do the same work.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <tuple>
#include <vector>

#include "kanalyze/activity.hpp"
#include "kanalyze/survey.hpp"

namespace kanalyze::analysis {

class Grouping {
 public:
  /// Reads the run's events once. `survey` has its kernels, and gets its groups.
  Grouping(const activity::Run& run, Survey& survey);

  /// The index into the survey's groups for one of the run's kernel events.
  [[nodiscard]] int of(std::size_t process, const activity::Event& kernel) const;

 private:
  /// Launches of nearly the same duration.
  struct Band {
    std::int64_t launches = 0;
    double total_ns = 0;
    int group = 0;
  };
  /// A kernel with one shape and one origin on one GPU. Processes share it.
  struct Site {
    SurveyGroup description;
    std::map<int, Band> bands;
  };
  /// A site as the events of one process name it: process, device, kernel, shape and origin.
  using Key = std::tuple<std::size_t, std::uint8_t, std::uint32_t, std::uint32_t, std::uint32_t>;

  static Key key_of(std::size_t process, const activity::Event& kernel);
  void tally(const activity::Run& run);
  static void split(Site& site, std::vector<SurveyGroup>& groups);

  std::vector<Site> sites_;
  std::map<Key, std::size_t> site_indices_;
};

}  // namespace kanalyze::analysis
