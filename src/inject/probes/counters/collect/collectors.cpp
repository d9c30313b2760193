#include "inject/probes/counters/collect/collectors.hpp"

#include <utility>

#include "base/log.hpp"
#include "device/current_context.hpp"
#include "model/modes.hpp"

namespace kanalyze::inject {
namespace {

using namespace std::chrono_literals;
using replay::Refusal;
using replay::Submission;

constexpr auto every_collector = [](const Collector&) { return true; };

}  // namespace

Collectors::Collectors(const Collector::Shared& shared) : shared_(shared) {
  if (!shared.plan.save_path.empty()) shared.program.modules.keep_code();
}

template <class Predicate>
void Collectors::release_counters(double patience_s, Predicate applies) {
  if (shared_.program.captures.any()) return;  // Synchronising would break it.
  for (auto& [context, collector] : collectors_) {
    if (!collector->has_counters() || !applies(*collector)) continue;
    const device::CurrentContext current(context);
    collector->release_counters(patience_s);
  }
}

bool Collectors::before(const Submission& submission, CUcontext context,
                        const std::string& identity) {
  if (open_ != nullptr && open_->context() != context) close();
  Collector* target = open_;
  try {
    if (submission.any_launch([](const auto& launch) { return info_of(launch).collective; })) {
      shared_.program.has_run_collective = true;
      throw Refusal("collective",
                    "It is a collective (NCCL or NVSHMEM) or shares a graph with one, and would "
                    "hang if it were repeated or held up. Use 'kanalyze survey' for its duration.");
    }
    if (submission.any_launch([](const auto& launch) { return info_of(launch).launches; })) {
      throw Refusal("nested_launch",
                    "It launches kernels of its own, or shares a graph with a kernel that does. "
                    "Such launches can hang while counters are collected. Use 'kanalyze survey' "
                    "for its duration.");
    }
    if (shared_.program.captures.any()) {
      throw Refusal(
          "stream_capture",
          "Another stream was being captured, and measuring would have broken that capture.");
    }
    if (submission.has_selected()) {
      if (!shared_.plan.save_path.empty()) return save(submission, context);
      selected_at_ = Clock::now();
      target = &collector(context);
      release_counters(shared_.settings.host_deadline_s, [&](const Collector& other) {
        return &other != target && other.device() == target->device();
      });
    }
  } catch (const std::exception& error) {
    withdraw();
    skip(submission, Refusal::from(error), shared_.output);
    return false;
  }
  if (target == nullptr) return false;
  const device::CurrentContext current(context);
  const bool follow = target->before(submission, identity);
  note_activity(*target);
  following_ = target;
  return follow;
}

bool Collectors::save(const Submission& submission, CUcontext context) {
  const device::CurrentContext current(context);
  shared_.program.contexts.insert(context);
  saver_ = std::make_unique<Saver>(context, submission, shared_);
  return true;
}

void Collectors::after(Submission submission, bool succeeded) {
  if (saver_) {
    const device::CurrentContext current(saver_->context());
    std::exchange(saver_, nullptr)->after(std::move(submission), succeeded);
    return;
  }
  const device::CurrentContext current(following_->context());
  following_->after(std::move(submission), succeeded);
  note_activity(*following_);
}

Collector& Collectors::collector(CUcontext context) {
  if (const auto known = collectors_.find(context); known != collectors_.end()) {
    return *known->second;
  }
  const device::CurrentContext current(context);
  shared_.program.contexts.insert(context);
  CUdevice device = 0;
  CU_CALL(cuCtxGetDevice, &device);
  if (!broken_devices_.contains(device)) {
    try {
      const LoggedTime time("setting up");
      auto& setup = devices_[device];
      if (!setup)
        setup = std::make_unique<device::DeviceSetup>(device, shared_.plan.set, shared_.output);
      auto made = std::make_unique<Collector>(context, *setup, shared_);
      return *(collectors_[context] = std::move(made));
    } catch (const cupti::ApiError& error) {
      shared_.output.fail(error.code(), error.what());
      broken_devices_.emplace(device, Refusal(error.code(), error.what()));
    }
  }
  throw Refusal(broken_devices_.at(device));
}

void Collectors::note_activity(Collector& collector) {
  const bool is_open = collector.has_window() || collector.has_live_pass();
  if (is_open && open_ == nullptr) {
    opened_at_ = Clock::now();
    ++openings_;
  }
  if (!is_open) closed_at_ = Clock::now();
  open_ = is_open ? &collector : nullptr;
}

void Collectors::close() {
  if (open_ == nullptr) return;
  Collector& collector = *std::exchange(open_, nullptr);
  const device::CurrentContext current(collector.context());
  collector.close();
  closed_at_ = Clock::now();
}

void Collectors::close_if_due() {
  // The kernel of an application pass may be waiting for the program to go on.
  if (open_ == nullptr || replay_mode(shared_.plan.options) == ReplayMode::application) return;
  // A replay between two timing events would mislead an autotuner, so a window may overrun.
  if (has_window() && shared_.program.timing.inside_interval() && open_->fullness() < 4) return;
  if (shared_.program.selector.exhausted()) {
    withdraw();
  } else if (open_->fullness() >= 1) {
    close();
  }
}

void Collectors::withdraw() {
  close();
  release_counters(shared_.settings.host_deadline_s, every_collector);
}

void Collectors::tidy() {
  const auto now = Clock::now();
  const auto idle = now - selected_at_;
  if (open_ != nullptr && !open_->closes_in_a_call()) {
    // A live pass keeps other processes waiting. A window only risks being lost to a signal.
    const bool timing = has_window() && shared_.program.timing.inside_interval();
    const bool old = timing ? idle > 10s : idle > 1s || now - opened_at_ > 5s;
    const device::CurrentContext current(open_->context());
    if ((old || (open_->has_live_pass() && open_->counters_wanted())) && open_->gpu_is_idle())
      close();
  }
  release_counters(shared_.settings.host_deadline_s, [](const Collector& collector) {
    return !collector.has_live_pass() && collector.counters_wanted();
  });
  if (open_ == nullptr && now - closed_at_ > 1s) release_counters(0, every_collector);
  if (!shared_.program.captures.any() && shared_.program.calls_in_flight == 0)
    shared_.counters.take_turns();
}

void Collectors::make_room(std::size_t bytes) {
  if (shared_.program.captures.any()) return;  // Freeing memory would break it.
  for (auto& [context, collector] : collectors_) {
    const device::CurrentContext current(context);
    collector->make_room(bytes);
    if (collector.get() == open_) note_activity(*collector);
  }
}

void Collectors::clear() {
  close();
  if (shared_.program.captures.any()) return;
  shared_.counters.clear();
  while (!collectors_.empty()) {
    const device::CurrentContext current(collectors_.begin()->first);
    collectors_.erase(collectors_.begin());
  }
}

void Collectors::forget(CUcontext context) {
  const auto left = collectors_.find(context);
  if (left == collectors_.end()) return;
  if (left->second.get() == open_) open_ = nullptr;
  // Its handles went with the context, so it must not free them.
  [[maybe_unused]] const Collector* abandoned = left->second.release();
  shared_.counters.forget(context);
  collectors_.erase(left);
}

}  // namespace kanalyze::inject
