// What the probes in a process share: CUPTI's one subscription, the journal, fork and exit.
#pragma once

#include <cupti_callbacks.h>
#include <unistd.h>

#include <atomic>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "inject/output.hpp"

namespace kanalyze::inject {

/// A newer CUPTI knows more of the driver's calls than our headers.
inline constexpr CUpti_CallbackId most_driver_calls = 2048;

class Sites;
class StepProbe;

/// One source of records. Only `start` may throw.
class Probe {
 public:
  virtual ~Probe() = default;

  /// Runs inside cuInit, on our own stack. `started` follows, even when it throws.
  virtual void start() = 0;
  virtual void started() {}
  /// Gets the callbacks that any probe has enabled.
  virtual void on_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) = 0;
  /// Hands over all records before _exit or exec, which a signal handler may call.
  virtual void flush() = 0;
  /// That exec has failed.
  virtual void resume() {}
  /// In each exit handler that `Core::add_exit_handler` has registered.
  virtual void finish() = 0;
  /// Whether the last flush or finish left nothing behind that the journal does not list.
  [[nodiscard]] virtual bool is_complete() const { return true; }
};

/// Never destroyed, nor are its probes: the program may launch kernels until its very end.
class Core {
 public:
  /// Null before `start`, and in a forked child, where CUDA does not work.
  static Core* current();

  explicit Core(Plan plan) : plan_(std::move(plan)), output_(plan_) {}
  void start(std::vector<std::unique_ptr<Probe>> probes);

  Sites* sites = nullptr;  ///< Set before the probes are made, when origins or a region are wanted.
  StepProbe* step = nullptr;  ///< Likewise, for --top.

  [[nodiscard]] const Plan& plan() const { return plan_; }
  Output& output() { return output_; }
  [[nodiscard]] const std::vector<std::unique_ptr<Probe>>& probes() const { return probes_; }
  /// Subscribes at the first call. Throws ApiError.
  CUpti_SubscriberHandle subscriber();
  /// Turns on the callbacks of the driver's calls that `wants` accepts, by their number and name.
  void follow_calls(const std::function<bool(CUpti_CallbackId, std::string_view)>& wants);
  /// Makes the probes finish before every exit handler that has been registered so far.
  static void add_exit_handler();

 private:
  /// False in a child, even one that ran no fork handlers. There, the two below do nothing.
  static bool is_own_process();
  static void tell_probes(void (Probe::*function)());
  static void end_journal();

  const Plan plan_;
  const pid_t pid_ = getpid();
  Output output_;
  std::vector<std::unique_ptr<Probe>> probes_;
  CUpti_SubscriberHandle subscriber_ = nullptr;
  std::atomic<bool> has_ended_ = false;
};

}  // namespace kanalyze::inject
