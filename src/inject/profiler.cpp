#include "inject/profiler.hpp"

#include <cupti.h>
#include <unistd.h>

#include <limits>
#include <utility>

#include "capture/name_service.hpp"
#include "inject/host_memory.hpp"
#include "inject/log.hpp"

namespace kanalyze::inject {
namespace {

using namespace std::chrono_literals;
using replay::Refusal;
using replay::Submission;

bool uses_windows(const Options& options) {
  return options.replay_mode == "auto" || options.replay_mode == "window";
}

replay::Settings settings_for(const Options& options) {
  return {.cold_cache = options.cache_control == "all",
          .source = options.source,
          .spill_limit_bytes = options.spill_limit_bytes
                                   ? static_cast<std::size_t>(*options.spill_limit_bytes)
                                   : available_host_bytes() / 2,
          .idle_deadline_s = options.replay_timeout_s};
}

}  // namespace

Profiler::Profiler(Plan plan)
    : plan_(std::move(plan)),
      settings_(settings_for(plan_.options)),
      output_(plan_.capture_directory),
      watchdog_(output_, plan_.options.replay_timeout_s),
      standby_(plan_.options.source && uses_windows(plan_.options)),
      program_(plan_,
               {.name_matches = [this](const std::string& name) { return ask_launcher(name); },
                .open_ranges = [] { return nvtx_ranges().around(gettid(), getpid()); },
                .write = [this](const capture::Record& record) { output_.write(record); }}) {}

bool Profiler::ask_launcher(const std::string& mangled) {
  try {
    return capture::name_matches(plan_.capture_directory, mangled);
  } catch (const Error& error) {
    output_.fail("no_launcher", error.what());
    return false;
  }
}

bool Profiler::before(const CallType& type, const Call& call) {
  bool follow = false;
  switch (type.effect) {
    case Effect::none:
    case Effect::reads:
      break;
    case Effect::launch:
      follow = before_launch(type.launch(call), call.context);
      break;
    case Effect::graph_launch:
      follow = before_graph(call);
      break;
    case Effect::transfer:
      follow = before_transfer(type, call);
      break;
    case Effect::allocates:
      make_room(type.bytes(call));
      break;
    case Effect::ends_window:
      if (open_ != nullptr && open_->has_window()) close();
      break;
    case Effect::ends_all:
      withdraw();
      break;
    case Effect::ends_context:
      release_contexts();
      break;
  }
  if (type.before != nullptr) type.before(program_, call);
  return follow;
}

void Profiler::after(const CallType& type, const Call& call, bool followed) {
  if (followed) {
    following_->after(std::move(pending_), call.succeeded);
    note_activity(*following_);
  }
  if (type.after != nullptr) type.after(program_, call);
  if (std::exchange(program_.timing_disturbed, false)) {
    output_.warn("timing_disturbed",
                 "The program timed work with CUDA events while kanalyze held up the GPU, so the "
                 "times that it sees "
                 "are too long, and an autotuner may have chosen another kernel. Skip the tuning "
                 "with -s or an NVTX range.");
  }
  close_if_due();
}

bool Profiler::before_launch(const LaunchCall& launch, CUcontext context) {
  if (open_ == nullptr && program_.selector.exhausted()) return false;
  if (context == nullptr || program_.captures.includes(launch.config.hStream)) return false;
  const auto& kernel = program_.kernels.find(context, launch.function);
  if (!kernel) {
    close();
    return false;
  }
  program_.uses_device_heap |= kernel->uses_runtime;
  auto selected = program_.selector.consider(*kernel->tally, kernel->device);
  if (!selected && open_ == nullptr && settings_.cold_cache) return false;

  Submission submission{.steps = {{to_launch(launch, kernel)}}, .stream = launch.config.hStream};
  const std::string identity = selected ? announce(std::move(*selected), submission.steps[0]) : "";
  return submit(std::move(submission), context, identity);
}

bool Profiler::before_graph(const Call& call) {
  const auto& params = call.as<cuGraphLaunch_params>();
  if (open_ == nullptr && program_.selector.exhausted()) return false;
  if (program_.captures.includes(call.stream(params.hStream))) return false;
  auto [submission, obstacle] = program_.graphs.steps(params.hGraph, call.context);
  for (replay::Step& step : submission.steps) {
    const auto* launch = std::get_if<replay::Launch>(&step.operation);
    if (launch == nullptr) continue;
    const KernelInfo& kernel = info_of(*launch);
    program_.uses_device_heap |= kernel.uses_runtime;
    if (auto selected = program_.selector.consider(*kernel.tally, kernel.device)) {
      selected->from_graph = true;
      announce(std::move(*selected), step);
    }
  }
  const std::string& mode = plan_.options.replay_mode;
  const bool needs_window = !uses_windows(plan_.options);
  if (!obstacle && !needs_window) return submit(std::move(submission), call.context, "");

  make_room(std::numeric_limits<std::size_t>::max());  // Its nodes may allocate.
  const std::string reason =
      obstacle ? "Its graph has " + *obstacle +
                     ", so it ran untouched. Launch the kernel outside that graph to measure it."
               : "Its graph ran untouched, since only window replay measures graphs. Use "
                 "--replay-mode auto.";
  skip(submission, {"graph_not_replayable", reason}, output_);
  if (!program_.selector.exhausted() || submission.has_selected()) {
    output_.warn("graph_unmeasured",
                 needs_window ? "CUDA graphs ran untouched under --replay-mode " + mode +
                                    ". Use --replay-mode auto to measure their kernels."
                              : "A CUDA graph with " + *obstacle +
                                    " ran untouched, and its kernels were not measured.");
  }
  return false;
}

bool Profiler::before_transfer(const CallType& type, const Call& call) {
  if (open_ == nullptr || !open_->has_window()) return false;
  auto submission = type.transfer(call);
  if (submission) return submit(std::move(*submission), call.context, "");
  close();
  return false;
}

std::string Profiler::announce(capture::Selected selected, replay::Step& step) {
  const auto& launch = std::get<replay::Launch>(step.operation);
  describe_launch(launch, selected);
  step.sequence = selected.sequence;
  selected_at_ = Clock::now();
  output_.write(selected);
  return plan_.options.replay_mode == "application"
             ? PassStore::identity(info_of(launch).tally->mangled, selected)
             : "";
}

bool Profiler::submit(Submission submission, CUcontext context, const std::string& identity) {
  if (open_ != nullptr && open_->context() != context) close();
  Collector* target = open_;
  try {
    if (submission.any_launch([](const auto& launch) { return info_of(launch).collective; })) {
      throw Refusal("collective",
                    "It is a collective (NCCL or NVSHMEM) or shares a graph with one, and would "
                    "hang if it were repeated or "
                    "held up. Use 'kanalyze survey' for its duration.");
    }
    if (program_.captures.any()) {
      throw Refusal(
          "stream_capture",
          "Another stream was being captured, and measuring would have broken that capture.");
    }
    if (submission.has_selected()) {
      target = &collector(context);
      release_counters(settings_.host_deadline_s, target);
    }
  } catch (const std::exception& error) {
    withdraw();
    skip(submission, Refusal::from(error), output_);
    return false;
  }
  const bool follow = target != nullptr && target->before(submission, identity);
  if (!settings_.cold_cache) program_.recent.add(submission);
  if (target != nullptr) note_activity(*target);
  if (follow) {
    following_ = target;
    pending_ = std::move(submission);
  }
  return follow;
}

Collector& Profiler::collector(CUcontext context) {
  if (const auto known = collectors_.find(context); known != collectors_.end())
    return *known->second;
  CUdevice device = 0;
  CU_CALL(cuCtxGetDevice, &device);
  if (const auto broken = broken_devices_.find(device); broken != broken_devices_.end())
    throw Refusal(broken->second);
  try {
    const LoggedTime time("setting up");
    auto& setup = devices_[device];
    if (!setup) setup = std::make_unique<DeviceSetup>(device, plan_.set, output_);
    auto made = std::make_unique<Collector>(
        context, *setup,
        Collector::Shared{plan_, settings_, program_, watchdog_, standby_, output_});
    return *(collectors_[context] = std::move(made));
  } catch (const cupti::ApiError& error) {
    output_.fail(error.code(), error.what());
    broken_devices_.emplace(device, Refusal(error.code(), error.what()));
    throw Refusal(error.code(), error.what());
  }
}

void Profiler::note_activity(Collector& collector) {
  const bool is_open = collector.has_window() || collector.has_live_pass();
  if (is_open && open_ == nullptr) {
    opened_at_ = Clock::now();
    ++openings_;
  }
  if (!is_open) closed_at_ = Clock::now();
  open_ = is_open ? &collector : nullptr;
}

void Profiler::make_room(std::size_t bytes) {
  if (program_.captures.any()) return;  // Freeing memory would break it.
  for (auto& [context, collector] : collectors_) {
    const CurrentContext current(context);
    collector->make_room(bytes);
    if (collector.get() == open_) note_activity(*collector);
  }
}

void Profiler::release_contexts() {
  close();
  if (program_.captures.any()) return;
  // Which context will go, if any, is not known yet. Collectors are quickly made again.
  while (!collectors_.empty()) {
    const CurrentContext current(collectors_.begin()->first);
    collectors_.erase(collectors_.begin());
  }
}

void Profiler::forget(CUcontext context) {
  program_.kernels.forget();
  program_.allocations.remove_context(context);
  const auto left = collectors_.find(context);
  if (left == collectors_.end()) return;
  if (left->second.get() == open_) open_ = nullptr;
  // Its handles went with the context, so it must not free them.
  [[maybe_unused]] const Collector* abandoned = left->second.release();
  collectors_.erase(left);
}

void Profiler::close() {
  if (open_ == nullptr) return;
  Collector& collector = *std::exchange(open_, nullptr);
  const CurrentContext current(collector.context());
  collector.close();
  closed_at_ = Clock::now();
}

void Profiler::release_counters(double patience_s, const Collector* except) {
  for (auto& [context, collector] : collectors_) {
    if (collector.get() == except || !collector->has_counters() || program_.captures.any())
      continue;
    const CurrentContext current(context);
    collector->release_counters(patience_s);
  }
}

void Profiler::withdraw() {
  close();
  release_counters(settings_.host_deadline_s);
}

void Profiler::close_if_due() {
  const bool done = program_.selector.exhausted();
  if (done && plan_.options.kill) {
    close();
    output_.stop({"limit_reached", "The program was ended because -c was reached."},
                 exit_status::ok);
  }
  if (open_ == nullptr) return;
  // The kernel of an application pass may be waiting for the program to go on.
  if (plan_.options.replay_mode == "application" && !exiting_) return;
  // A replay between two timing events would mislead an autotuner, so a window may overrun.
  const bool may_wait =
      open_->has_window() && program_.timing.inside_interval() && open_->fullness() < 4;
  if (exiting_ || (done && !may_wait)) {
    withdraw();
  } else if (open_->fullness() >= 1 && !may_wait) {
    close();
  }
}

void Profiler::tidy() {
  if (exiting_) return;
  const auto now = Clock::now();
  const auto idle = now - selected_at_;
  const bool wanted = std::ranges::any_of(
      collectors_, [](const auto& entry) { return entry.second->counters_wanted(); });
  if (open_ != nullptr) {
    // A live pass keeps other processes waiting. A window only risks being lost to a signal.
    const bool timing = open_->has_window() && program_.timing.inside_interval();
    const bool old = timing ? idle > 10s : idle > 1s || now - opened_at_ > 5s;
    const CurrentContext current(open_->context());
    if ((old || (wanted && open_->has_live_pass())) && open_->gpu_is_idle()) close();
  }
  if (open_ != nullptr && open_->has_live_pass()) return;
  if (wanted) {
    release_counters(settings_.host_deadline_s);
  } else if (open_ == nullptr && now - closed_at_ > 1s) {
    release_counters(0);
  }
}

void Profiler::exiting() {
  exiting_ = true;
  withdraw();
  standby_.shut_down();
}

}  // namespace kanalyze::inject
