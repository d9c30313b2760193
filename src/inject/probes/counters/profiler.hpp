#pragma once

#include "inject/probes/counters/calls.hpp"
#include "inject/probes/counters/collect/collectors.hpp"

namespace kanalyze::inject {

class Sites;
class StepProbe;

/// Decides what each of the program's driver calls means for measuring. Used by one thread at a
/// time. Its functions throw replay::Corruption, and other errors only when the program is
/// unharmed.
class Profiler {
 public:
  Profiler(const Plan& plan, Output& output, Sites* sites = nullptr, StepProbe* step = nullptr);

  /// When true, no other call may begin before `after`.
  bool before(const CallType& type, Call call);
  void after(const CallType& type, Call call, bool followed);
  /// Whether `after` has work even for a call that is not followed and needs no bookkeeping.
  [[nodiscard]] bool wants_after() const;

  /// Call now and then from another thread.
  void tidy();
  /// From now on, each launch is measured before its call returns.
  void exiting();
  /// The driver has destroyed a context.
  void forget(CUcontext context);

  ProgramState& program() { return program_; }
  Collectors& collectors() { return collectors_; }
  device::CounterOwner& counters() { return counters_; }
  [[nodiscard]] const Watchdog& watchdog() const { return watchdog_; }
  Output& output() { return output_; }

 private:
  bool before_launch(device::LaunchCall launch, CUcontext current);
  bool before_graph(const Call& call);
  bool before_transfer(const CallType& type, const Call& call, bool green);
  bool only_count(CUgraphExec graph);
  void pass_over_graph(const GraphSteps& graph);
  std::string announce(journal::Selected selected, replay::Step& step, CUcontext context,
                       std::uint32_t captured_at = 0);
  bool submit(replay::Submission submission, CUcontext context, const std::string& identity = "");
  CUcontext context_of(void* stream, CUcontext current) const;
  bool ask_launcher(const std::string& mangled);

  const Plan& plan_;
  replay::Settings settings_;
  Output& output_;
  Sites* sites_;
  StepProbe* step_;
  Watchdog watchdog_;
  device::CounterOwner counters_;
  ProgramState program_;
  Collectors collectors_{{plan_, settings_, program_, watchdog_, counters_, output_}};
  std::uint32_t correlation_ = 0;  ///< Of the call that `before` looks at.
  std::optional<replay::Submission> followed_;
  bool undescribed_ = false;  ///< The followed launch has a handle that means nothing to us.
  bool exiting_ = false;
};

}  // namespace kanalyze::inject
