// Pinned host memory in a replay. Host threads write it without any CUDA call, so it is never
// restored wholesale.
#pragma once

#include <chrono>
#include <functional>
#include <vector>

#include "replay/store.hpp"

namespace kanalyze::replay {

/// The words of pinned memory that one launch changed.
class PinnedWords {
 public:
  PinnedWords(Store& store, const Settings& settings) : store_(store), settings_(settings) {}

  /// Call before the launch, with the GPU idle.
  void save(Span region);
  [[nodiscard]] bool holds(Address region) const;
  /// Call after it. Throws Refusal when a host thread is using the same memory, or may be.
  void find_changes();

  /// Throws Refusal once a word that was taken for the launch's has turned out to be a host
  /// thread's.
  void require_own_words() const;
  /// Call these right around a replay, since host threads see the old words in between.
  void rewind();
  /// Whether the replay had left the words as the program's own launch did.
  bool put_back();

 private:
  struct Saved {
    Span span;
    std::byte *start, *present;
    std::vector<std::size_t> changed;  ///< Offsets, in order.
    bool host_writes = false;
  };

  Store& store_;
  const Settings& settings_;
  std::vector<Saved> regions_;
  std::chrono::steady_clock::time_point saved_at_;
  bool rewound_ = false, misattributed_ = false;
};

/// Catches replays that update pinned memory through a pointer that no scan can see.
class PinnedWatch {
 public:
  /// Copies the smaller of `regions`, which no recorded launch is known to reach.
  PinnedWatch(std::vector<Span> regions, const Settings& settings);

  /// Waits a moment, and tells whether none of them has changed.
  bool stays_quiet();

  /// Finds the regions that change whenever `replay` runs and never otherwise, puts them back as
  /// they were, and returns them.
  std::vector<Address> undo_hidden_writes(const std::function<void()>& replay);

 private:
  struct Watched {
    Span span;
    std::vector<std::byte> original, latest;
    bool changed();
  };

  const Settings& settings_;
  std::vector<Watched> regions_;
};

}  // namespace kanalyze::replay
