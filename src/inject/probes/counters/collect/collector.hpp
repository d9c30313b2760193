#pragma once

#include "inject/output.hpp"
#include "inject/probes/counters/collect/live_collector.hpp"
#include "replay/recorder.hpp"

namespace kanalyze::inject {

/// Measures launches on one context, each by the method that is safe for it. At most one window or
/// live pass is open. The context must be current; functions throw only replay::Corruption.
class Collector {
 public:
  struct Shared {
    const Plan& plan;
    const replay::Settings& settings;
    ProgramState& program;
    Watchdog& watchdog;
    device::CounterOwner& counters;
    Output& output;
  };

  /// Throws ApiError.
  Collector(CUcontext context, device::DeviceSetup& setup, const Shared& shared);

  /// Call before a launch, copy or memset. When true, call `after` before any other call is made.
  /// `identity` names a selected launch for application replay.
  bool before(const replay::Submission& submission, const std::string& identity);
  void after(replay::Submission submission, bool succeeded);
  /// Tells an open window of memory that has come into being.
  void add_new_memory();
  /// Gives up device memory unless an allocation of `bytes` leaves plenty.
  void make_room(std::size_t bytes);
  void close_window();
  void close();
  /// Lets other processes and contexts have the counters, if the GPU becomes idle in time.
  /// No live pass may be open.
  void release_counters(double patience_s);

  [[nodiscard]] CUcontext context() const { return context_; }
  [[nodiscard]] int device() const { return setup_.device().ordinal; }
  [[nodiscard]] bool has_window() const { return recorder_.is_open(); }
  [[nodiscard]] bool closes_in_a_call() const { return recorder_.closes_in_a_call(); }
  [[nodiscard]] bool has_live_pass() const { return live_.is_open(); }
  [[nodiscard]] double fullness() const { return std::max(recorder_.fullness(), live_.fullness()); }
  [[nodiscard]] bool has_counters() const { return meter_.has_turn(); }
  [[nodiscard]] bool counters_wanted() const { return meter_.is_wanted(); }
  bool gpu_is_idle() { return gpu_.becomes_idle(0); }

 private:
  using Method = LiveCollector::Method;

  [[nodiscard]] std::optional<Method> live_method(const replay::Submission& submission) const;
  bool measure_live(const replay::Submission& submission, const LiveCollector::Request& request);
  bool record(const replay::Submission& submission);
  void warn_of_printf(const replay::Submission& submission);

  CUcontext context_;
  device::DeviceSetup& setup_;
  Shared shared_;
  CudaGpu gpu_;
  device::CuptiMeter meter_;
  replay::Recorder recorder_;
  LiveCollector live_;
};

/// Why a window could not undo `submission`, if the program has state that no snapshot holds.
std::optional<replay::Refusal> beyond_snapshots(const replay::Submission& submission,
                                                const ProgramState& program, CUcontext context);

/// Reports each selected launch in `submission` as unmeasured.
void skip(const replay::Submission& submission, const replay::Refusal& refusal, Output& output);

}  // namespace kanalyze::inject
