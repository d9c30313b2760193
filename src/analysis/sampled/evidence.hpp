// The samples, and the launches beside them, from which each kernel's rates are solved.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "model/sample.hpp"

namespace kanalyze::analysis {

/// Launches that are taken to have the same rates: groups that differ only in their origin, or
/// copies of one direction.
struct Work {
  std::int64_t launches = 0;
  double total_ns = 0;
  /// The most of any unit's peak that a grid of this size can use, from 0 to 1.
  double reach = 1;
  [[nodiscard]] double mean_ns() const { return total_ns / static_cast<double>(launches); }
};

struct Piece {
  std::int64_t start_ns, end_ns;
  int work;
};

/// Consecutive samples of one length, and everything that ran during or near them, by start.
struct Stretch {
  std::vector<CounterSample> samples;
  std::vector<Piece> pieces;

  /// Calls `visit(sample, pieces)` with the pieces that overlap each sample.
  template <class Visit>
  void for_each_sample(const Visit& visit) const {
    std::vector<Piece> open;
    auto next = pieces.begin();
    for (const CounterSample& sample : samples) {
      for (; next != pieces.end() && next->start_ns < sample.end_ns; ++next) open.push_back(*next);
      std::erase_if(open, [&](const Piece& piece) { return piece.end_ns <= sample.start_ns; });
      visit(sample, open);
    }
  }
};

/// Keeps a bounded number of stretches: those with work that the others lack, spread over the run.
class Evidence {
 public:
  Evidence(std::int64_t start_ns, std::int64_t end_ns) : start_ns_(start_ns), end_ns_(end_ns) {}

  void add(Stretch stretch);
  [[nodiscard]] std::vector<Stretch> take() &&;

 private:
  struct Kept {
    Stretch stretch;
    std::map<int, double> work_ns;  ///< Negative numbers stand for parts of the run.
  };
  struct Shelf {
    std::vector<Kept> kept;
    std::map<int, double> work_ns;
  };

  std::int64_t start_ns_, end_ns_;
  std::map<std::int32_t, Shelf> shelves_;  ///< By the samples' length.
};

}  // namespace kanalyze::analysis
