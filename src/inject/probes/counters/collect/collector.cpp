#include "inject/probes/counters/collect/collector.hpp"

#include "base/log.hpp"
#include "inject/probes/counters/held_signals.hpp"
#include "model/modes.hpp"
#include "replay/idle.hpp"
#include "replay/kernel_replay.hpp"

namespace kanalyze::inject {

using replay::Refusal;
using replay::Submission;

void skip(const Submission& submission, const Refusal& refusal, Output& output) {
  for (const auto& step : submission.steps) {
    if (step.sequence)
      output.write(journal::Skipped{*step.sequence, refusal.code(), refusal.what()});
  }
}

std::optional<Refusal> beyond_snapshots(const Submission& submission, const ProgramState& program,
                                        CUcontext context) {
  // Any kernel may be handed a surface or a pointer into the heap, in ways that cannot be seen.
  if (!program.surfaces.empty()) {
    return Refusal(replay::needs_kernel_replay,
                   "The program uses surfaces, which a window cannot save.");
  }
  if (program.device_heaps.contains(context) || uses_heap(submission)) {
    return Refusal(replay::needs_kernel_replay,
                   "The program's kernels call malloc, which a window cannot undo.");
  }
  if (program.unknown_memory) {
    return Refusal(replay::needs_kernel_replay,
                   "The program has memory of a kind that kanalyze does not know.");
  }
  return std::nullopt;
}

Collector::Collector(CUcontext context, device::DeviceSetup& setup, const Shared& shared)
    : context_(context),
      setup_(setup),
      shared_(shared),
      gpu_(
          context, setup.device().ordinal, [&setup] { return setup.is_shared(); }, shared.program,
          shared.watchdog),
      // Another process's turn lasts for a whole window, and several may be waiting.
      meter_(context, setup, gpu_, shared.program.modules, shared.counters, shared.output,
             10 * shared.settings.idle_deadline_s),
      recorder_(gpu_, meter_, shared.settings, shared.program.recent,
                [this](const journal::Record& record) { shared_.output.write(record); }),
      live_(shared.plan, shared.settings, gpu_, meter_, setup.schedule().passes, shared.output) {}

std::optional<Collector::Method> Collector::live_method(const Submission& submission) const {
  const Options& options = shared_.plan.options;
  if (submission.graph) return std::nullopt;  // CUPTI loses the work of a graph launched in a pass.
  if (replay_mode(options) == ReplayMode::kernel) return Method::kernel;
  if (replay_mode(options) == ReplayMode::application) return Method::application;
  const bool one_pass = setup_.schedule().passes == 1 && !options.source;
  if (replay_mode(options) == ReplayMode::automatic && one_pass && !recorder_.is_open())
    return Method::one_pass;
  return std::nullopt;
}

bool Collector::before(const Submission& submission, const std::string& identity) {
  if (!submission.graph && !submission.has_launch()) {
    return recorder_.is_open() && record(submission);
  }
  const auto method = live_method(submission);
  if (!method || live_.fullness() >= 1) live_.close();
  return method ? measure_live(submission, {.method = *method, .identity = identity})
                : record(submission);
}

bool Collector::measure_live(const Submission& submission, const LiveCollector::Request& request) {
  const replay::Step& step = submission.steps.front();
  if (!live_.is_open() && !step.sequence) return false;
  const auto& launch = std::get<replay::KernelLaunch>(step.operation);
  try {
    if (request.method == Method::kernel) {
      if (info_of(launch).allocates && !shared_.program.device_heaps.contains(context_)) {
        // After that launch under CUPTI's kernel replay, every malloc on the device fails.
        throw Refusal("device_heap",
                      "It sets up the heap for device-side malloc, which CUPTI's kernel replay "
                      "would break. Select a later launch with -s. Or use --set quick.");
      }
      // Copies into pinned memory that are under way are not a host thread's writes.
      replay::require_idle(gpu_, shared_.settings.idle_deadline_s);
      replay::require_safe_for_kernel_replay(launch, gpu_, shared_.settings,
                                             request.reason.has_value());
      warn_of_printf(submission);
    }
    if (!live_.is_open()) live_.open(request);
    live_.before(step);
  } catch (const std::exception& error) {
    live_.close();
    const Refusal refusal = Refusal::from(error);
    const std::string why = request.reason ? *request.reason + " " : "";
    skip(submission, {refusal.code(), why + refusal.what()}, shared_.output);
    return false;
  }
  ++shared_.program.interruptions;
  shared_.watchdog.arm(launch.kernel->key);  // In a pass, the launch call waits for the kernel.
  return true;
}

bool Collector::record(const Submission& submission) {
  auto refusal = beyond_snapshots(submission, shared_.program, context_);
  if (refusal) {
    close_window();
  } else {
    add_new_memory();
    refusal = recorder_.before(submission);
  }
  if (recorder_.recording()) {
    warn_of_printf(submission);
    return true;
  }
  if (!recorder_.is_open()) gpu_.free_copies();
  if (!refusal || !submission.has_selected()) return false;
  if (refusal->code() == replay::needs_kernel_replay) {
    if (submission.graph) {
      refusal =
          Refusal("graph_not_replayable", std::string(refusal->what()) +
                                              " Launch the kernel outside a graph to measure it.");
    } else if (replay_mode(shared_.plan.options) == ReplayMode::automatic) {
      return measure_live(submission, {.method = Method::kernel, .reason = refusal->what()});
    } else {
      refusal = Refusal(refusal->code(),
                        std::string(refusal->what()) + " Use --replay-mode auto or kernel.");
    }
  }
  skip(submission, *refusal, shared_.output);
  return false;
}

void Collector::warn_of_printf(const Submission& submission) {
  const auto prints_again = [](const replay::Step& step) {
    return step.sequence && std::get<replay::KernelLaunch>(step.operation).kernel->prints;
  };
  if (std::ranges::none_of(submission.steps, prints_again)) return;
  shared_.output.warn("device_printf",
                      "A selected kernel can call printf, and what it prints appears once more for "
                      "each pass. Use --set quick to keep the output exact.");
}

void Collector::after(Submission submission, bool succeeded) {
  if (recorder_.recording()) {
    if (succeeded && submission.has_launch()) gpu_.add_milestone(submission.stream);
    std::optional<HeldSignals> held;
    if (recorder_.closes_after_call()) held.emplace();
    recorder_.after(std::move(submission), succeeded);
    if (!recorder_.is_open()) gpu_.free_copies();
  } else {
    shared_.watchdog.disarm();
    live_.after(submission.steps.front(), succeeded);
  }
}

void Collector::add_new_memory() {
  if (!recorder_.is_open()) return;
  const auto regions = shared_.program.allocations.new_regions(context_, setup_.device().ordinal);
  if (!regions.empty()) recorder_.add(regions);
}

void Collector::make_room(std::size_t bytes) {
  if (!recorder_.is_open() && !live_.is_open() && !gpu_.holds_memory() && !meter_.has_turn()) {
    return;
  }
  if (replay::has_room(gpu_, shared_.settings, bytes)) return;
  close();
  // Freeing waits for the GPU with no deadline.
  if (!gpu_.wait_idle(shared_.settings.idle_deadline_s)) return;
  meter_.give_back();
  gpu_.give_back();
}

void Collector::release_counters(double patience_s) {
  if (meter_.has_turn() && gpu_.becomes_idle(patience_s)) meter_.give_back();
}

void Collector::close_window() {
  if (!recorder_.is_open()) return;
  const LoggedTime time("closing a window");
  const HeldSignals held;
  recorder_.close();
  gpu_.free_copies();
}

void Collector::close() {
  close_window();
  live_.close();
}

}  // namespace kanalyze::inject
