#pragma once

#include <array>
#include <atomic>
#include <mutex>

#include "inject/core.hpp"
#include "inject/probes/step/repetition.hpp"
#include "journal/step_answer.hpp"

namespace kanalyze::inject {

class TraceProbe;

/// For --top: holds the program once it seems to repeat a step, until the launcher has said what to
/// measure. The holds and the measuring are marked as outside the survey's region. It must come
/// before the counters probe.
class StepProbe final : public Probe {
 public:
  StepProbe(Core& core, TraceProbe& trace) : core_(core), trace_(trace) {}

  void start() override;
  void on_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) override;
  void flush() override {}
  void finish() override;

  /// Null until the launcher has answered for good.
  [[nodiscard]] const journal::StepAnswer* answer() const { return answer_; }
  [[nodiscard]] bool is_measuring() const { return measuring_; }
  /// The counters have been given back, so the survey goes on.
  void measured();

 private:
  enum class Role : std::uint8_t { none, launch, extended_launch, wait, allocation, release };
  static Role role_of(std::string_view name);
  bool is_due(Role role, const CUpti_CallbackData& call);
  void hold();

  Core& core_;
  TraceProbe& trace_;
  std::array<Role, most_driver_calls> roles_{};
  std::mutex mutex_;
  Repetition repetition_;
  std::int64_t questions_ = 0;
  std::atomic<bool> holding_ = false, measuring_ = false;
  std::atomic<const journal::StepAnswer*> answer_ = nullptr;
};

}  // namespace kanalyze::inject
