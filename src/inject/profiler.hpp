#pragma once

#include <chrono>
#include <map>
#include <memory>

#include "inject/calls.hpp"
#include "inject/collect/collector.hpp"

namespace kanalyze::inject {

/// Decides what each of the program's driver calls means for measuring. Used by one thread at a
/// time. Its functions throw replay::Corruption, and other errors only when the program is
/// unharmed.
class Profiler {
 public:
  explicit Profiler(Plan plan);

  /// When true, the call is being measured or recorded: no other may begin before `after`.
  bool before(const CallType& type, const Call& call);
  void after(const CallType& type, const Call& call, bool followed);
  /// Closes what has been open for long while the program does something else.
  void tidy();
  /// Closes what is open and lets go of the counters, before the program may wait for a peer.
  void withdraw();
  /// From now on, each launch is measured before its call returns.
  void exiting();
  /// The driver has destroyed a context.
  void forget(CUcontext context);

  /// Whether `after` has work even for a call that is not followed and needs no bookkeeping.
  [[nodiscard]] bool wants_after() const {
    return plan_.options.kill && program_.selector.exhausted();
  }

  Program& program() { return program_; }
  SamplingStandby& standby() { return standby_; }
  Output& output() { return output_; }
  /// Counts the windows and passes opened so far.
  [[nodiscard]] std::size_t openings() const { return openings_; }

 private:
  using Clock = std::chrono::steady_clock;

  bool before_launch(const LaunchCall& launch, CUcontext context);
  bool before_graph(const Call& call);
  bool before_transfer(const CallType& type, const Call& call);
  std::string announce(capture::Selected selected, replay::Step& step);
  bool submit(replay::Submission submission, CUcontext context, const std::string& identity);
  Collector& collector(CUcontext context);
  void make_room(std::size_t bytes);
  void release_contexts();
  void close();
  void close_if_due();
  void release_counters(double patience_s, const Collector* except = nullptr);
  void note_activity(Collector& collector);
  bool ask_launcher(const std::string& mangled);

  Plan plan_;
  replay::Settings settings_;
  Output output_;
  Watchdog watchdog_;
  SamplingStandby standby_;
  Program program_;
  std::map<int, std::unique_ptr<DeviceSetup>> devices_;
  std::map<int, replay::Refusal> broken_devices_;
  std::map<CUcontext, std::unique_ptr<Collector>> collectors_;
  Collector* open_ = nullptr;  ///< The one with a window or a live pass.
  Collector* following_ = nullptr;
  replay::Submission pending_;
  Clock::time_point opened_at_, closed_at_, selected_at_;
  std::size_t openings_ = 0;
  bool exiting_ = false;
};

}  // namespace kanalyze::inject
