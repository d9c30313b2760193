#pragma once

#include <chrono>
#include <map>
#include <memory>

#include "inject/probes/counters/collect/collector.hpp"
#include "inject/probes/counters/collect/saver.hpp"

namespace kanalyze::inject {

/// The collectors of all contexts. At most one has a window or a live pass open, and this decides
/// when that closes and when the counters are given back.
class Collectors {
 public:
  explicit Collectors(const Collector::Shared& shared);

  /// As Collector's. Selected launches that cannot be measured are
  /// reported.
  bool before(const replay::Submission& submission, CUcontext context, const std::string& identity);
  void after(replay::Submission submission, bool succeeded);

  [[nodiscard]] bool is_open() const { return open_ != nullptr; }
  [[nodiscard]] bool has_window() const { return open_ != nullptr && open_->has_window(); }
  /// Counts the windows and passes opened so far.
  [[nodiscard]] std::size_t openings() const { return openings_; }

  void close();
  /// Closes what is full, or all once no further launch can be selected.
  void close_if_due();
  /// Closes and lets go of the counters, before the program may wait for a peer.
  void withdraw();
  /// Closes what has been open for long while the program does something else.
  void tidy();
  void make_room(std::size_t bytes);
  /// Frees all that belongs to any context, since one is about to be destroyed.
  void clear();
  /// The driver has destroyed a context.
  void forget(CUcontext context);

 private:
  using Clock = std::chrono::steady_clock;

  bool save(const replay::Submission& submission, CUcontext context);
  Collector& collector(CUcontext context);
  void note_activity(Collector& collector);
  template <class Predicate>
  void release_counters(double patience_s, Predicate applies);

  Collector::Shared shared_;
  std::map<int, std::unique_ptr<device::DeviceSetup>> devices_;
  std::map<int, replay::Refusal> broken_devices_;
  std::map<CUcontext, std::unique_ptr<Collector>> collectors_;
  std::unique_ptr<Saver> saver_;  ///< During the call of the launch that is saved.
  Collector* open_ = nullptr;
  Collector* following_ = nullptr;
  Clock::time_point opened_at_, closed_at_, selected_at_;
  std::size_t openings_ = 0;
};

}  // namespace kanalyze::inject
