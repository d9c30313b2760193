#include "inject/probes/step/probe.hpp"

#include <cupti.h>

#include <cerrno>
#include <cstring>

#include "base/clock.hpp"
#include "base/threads.hpp"
#include "inject/probes/origins/sites.hpp"
#include "inject/probes/trace/probe.hpp"
#include "journal/codec.hpp"
#include "journal/name_service.hpp"
#include "kanalyze/error.hpp"
#include "model/region.hpp"

namespace kanalyze::inject {
namespace {

/// Throws Error when the launcher is gone.
journal::StepAnswer await_answer(const std::filesystem::path& directory, std::int64_t question) {
  const auto path = journal::answer_path(directory, getpid(), question);
  for (int round = 1; access(path.c_str(), F_OK) != 0; ++round) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    if (round % 250 == 0) journal::open_socket(directory, &connect);
  }
  journal::StepAnswer answer = journal::read_answer(path);
  unlink(path.c_str());  // After an exec, the same pid asks from 1 again.
  return answer;
}

}  // namespace

StepProbe::Role StepProbe::role_of(std::string_view name) {
  const auto is = [&](auto... families) { return (name.starts_with(families) || ...); };
  if (is("cuLaunchKernelEx")) return Role::extended_launch;
  if (is("cuLaunchKernel", "cuGraphLaunch")) return Role::launch;
  if (is("cuLaunchCooperativeKernel") && !name.ends_with("MultiDevice")) return Role::launch;
  if (is("cuCtxSynchronize", "cuStreamSynchronize", "cuEventSynchronize", "cuMemcpyDtoH_"))
    return Role::wait;
  if (is("cuMemAlloc", "cuMemHostAlloc", "cuMemCreate")) return Role::allocation;
  return is("cuMemFree", "cuMemRelease") ? Role::release : Role::none;
}

void StepProbe::start() {
  core_.follow_calls([this](CUpti_CallbackId id, std::string_view name) {
    roles_[id] = role_of(name);
    return roles_[id] != Role::none;
  });
}

bool StepProbe::is_due(Role role, const CUpti_CallbackData& call) {
  const bool is_launch = role == Role::launch || role == Role::extended_launch;
  const bool is_outside = is_launch && !core_.sites->is_inside();
  const std::scoped_lock lock(mutex_);
  if (is_outside)
    return core_.plan().options.kill && repetition_.stays_outside(now_ns()) &&
           !holding_.exchange(true);
  if (role == Role::wait) repetition_.waited();
  // A region that the user chose is not the program's loading.
  if ((role == Role::allocation || role == Role::release) && !chooses_region(core_.plan().options))
    repetition_.allocated(role == Role::allocation ? 1 : -1, now_ns());
  if (!is_launch) return false;
  std::uintptr_t kernel = 0;  // Or graph. The other calls have it first.
  const std::size_t offset = role == Role::launch ? 0 : offsetof(cuLaunchKernelEx_params, f);
  std::memcpy(&kernel, static_cast<const char*>(call.functionParams) + offset, sizeof kernel);
  return repetition_.launches(kernel, now_ns()) && !holding_.exchange(true);
}

void StepProbe::on_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  if (answer_ != nullptr || holding_ || domain != CUPTI_CB_DOMAIN_DRIVER_API ||
      id >= roles_.size() || roles_[id] == Role::none) {
    return;
  }
  const auto& call = *static_cast<const CUpti_CallbackData*>(data);
  if (call.callbackSite != CUPTI_API_ENTER) return;
  const int saved_errno = errno;
  try {
    if (is_due(roles_[id], call)) {
      const NoCancellation undisturbed;
      // This thread's stack may be small, and the counters probe may be using our own.
      quiet_thread([this] { hold(); }).join();
      if (answer_ != nullptr && answer_.load()->stop) core_.output().stop_at_limit();
    }
  } catch (const std::exception& error) {
    core_.output().warn("internal_error", std::string("No step was measured: ") + error.what());
  }
  errno = saved_errno;
}

void StepProbe::hold() try {
  core_.sites->set_paused(true);
  trace_.catch_up();
  core_.output().writer().write(journal::Block::question, {});
  if (!core_.output().writer().works()) return;  // No answer would come, now or later.
  journal::StepAnswer answer = await_answer(core_.plan().capture_directory, ++questions_);
  if (!answer.kernels.empty()) {
    trace_.set_tracing(false);  // It would add to what the kernels do, and trace their replays.
    measuring_ = true;
  } else if (!answer.stop) {
    core_.sites->set_paused(false);
  }
  if (!answer.ask_again) answer_ = new journal::StepAnswer(std::move(answer));
  holding_ = false;
} catch (const std::exception& error) {
  core_.output().fail("no_launcher", error.what());
  core_.sites->set_paused(false);
}

void StepProbe::finish() {
  if (!measuring_) return;
  core_.output().warn("records_dropped",
                      "The program ended while kanalyze waited for its next step, so the survey "
                      "lacks the end of the run. Let it run more steps.");
}

void StepProbe::measured() {
  if (!measuring_.exchange(false)) return;
  trace_.set_tracing(true);
  core_.sites->set_paused(false);
}

}  // namespace kanalyze::inject
