#pragma once

#include <set>
#include <vector>

#include "kanalyze/capture.hpp"
#include "replay/pinned.hpp"
#include "replay/reach.hpp"

namespace kanalyze::replay {

/// A stretch of the program's own execution, recorded with all that is needed to run it again.
class Window {
 public:
  /// Opens on an idle GPU. `learned` holds regions that launches wrote through hidden pointers;
  /// they are always saved, and the window adds those that it finds.
  Window(Gpu& gpu, const Settings& settings, std::set<Address>& learned);

  /// Gets ready for a call that the program is about to make. False when the call needs an empty
  /// window or no window. Throws Refusal.
  bool prepare(const Submission& submission);
  /// Records the prepared call, once it has succeeded.
  void record(Submission submission);
  /// Takes in memory that came into being since the window opened.
  void add(const std::vector<Region>& regions);
  /// Sets the memory that the launches before the window left in L2.
  void follow(const std::vector<Launch>& earlier);

  /// Whether it has to close before the program's call returns.
  [[nodiscard]] bool involves_host() const { return involves_host_; }
  /// Whether a copy only reads, as far as the window is concerned.
  [[nodiscard]] bool ignores(const Submission& submission) const;
  [[nodiscard]] const std::vector<Step>& steps() const { return steps_; }

  /// Measures the selected launches and puts the program's memory back. Needs an idle GPU.
  /// Throws Corruption, or anything else when the program is unharmed.
  std::vector<capture::Measured> replay(Meter& meter);

 private:
  struct Needs {
    std::vector<Address> written;
    std::vector<Span> pinned;
    bool involves_host = false;
    void add_learned(const std::set<Address>& learned, const MemoryMap& map);
  };

  [[nodiscard]] const Region* device_region(Address address) const;
  [[nodiscard]] bool ignores(const Step& step) const;
  /// Whether the step copies from outside the snapshot, so that its data has to be kept.
  [[nodiscard]] bool needs_payload(const Step& step) const;
  Needs needs_of(const Submission& submission);
  void link_copied_pointers(const Copy& copy, const Region& target);
  void check_payloads();

  Gpu& gpu_;
  const Settings& settings_;
  std::set<Address>& learned_;
  MemoryMap map_;
  Store store_;
  Snapshot snapshot_;
  PinnedWords pinned_;
  PointerGraph pointers_;
  std::vector<Step> steps_;
  bool involves_host_ = false;
  std::vector<Span> left_in_l2_;
  bool unconsidered_ = false;  ///< There are regions that save_what_fits has not seen.

  std::vector<Address> reserved_;      ///< Room for the payloads of the prepared call.
  std::vector<Span> payloads_;         ///< Payloads taken in stream order.
  std::vector<Copy> late_payloads_;    ///< A graph's payloads that its host nodes produce.
  bool doubtful_payload_ = false;      ///< One of those may have been overwritten when it is read.
  std::set<const Region*> announced_;  ///< Regions that payloads were seen to point into.
};

}  // namespace kanalyze::replay
