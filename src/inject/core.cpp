#include "inject/core.hpp"

#include <pthread.h>

#include <algorithm>
#include <cstdlib>

#include "cupti/api.hpp"
#include "cupti/compatibility.hpp"
#include "inject/shim/hooks.hpp"

namespace kanalyze::inject {
namespace {

Core* core = nullptr;

void CUPTIAPI on_callback(void* /*user*/, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                          const void* data) {
  if (core == nullptr) return;
  for (const auto& probe : core->probes()) probe->on_callback(domain, id, data);
}

}  // namespace

Core* Core::current() { return core; }

void Core::start(std::vector<std::unique_ptr<Probe>> probes) {
  probes_ = std::move(probes);
  core = this;
  // A forked child has CUPTI's state but none of its threads, and the parent's window is not the
  // child's to close.
  pthread_atfork(nullptr, nullptr, [] { core = nullptr; });
  std::atexit(end_journal);  // For a process in which no probe adds an exit handler.
  bool has_started = false;
  try {
    // What a probe needs of the machine, those after it need too.
    for (const auto& probe : probes_) {
      probe->start();
      has_started = true;
    }
    if (const auto warning = cupti::newer_driver_warning()) {
      output_.warn("driver_newer", *warning);
    }
  } catch (const std::exception& error) {
    output_.fail(error);
    if (!has_started) return;
  }
  auto* hooks = shim::hooks();
  if (hooks == nullptr) return;
  hooks->leaving = [] {
    tell_probes(&Probe::flush);
    end_journal();
  };
  hooks->staying = [] {
    if (!is_own_process()) return;
    if (core->has_ended_.exchange(false)) core->output_.writer().mark(journal::Block::resumed);
    tell_probes(&Probe::resume);
  };
  hooks->other_profiler = [] {
    if (!is_own_process()) return;
    core->output_.warn(
        "other_profiler",
        "The program started a profiler of its own, such as torch.profiler. CUPTI serves one tool "
        "a process, so that profiler or kanalyze lacks records. Run one at a time.");
  };
}

CUpti_SubscriberHandle Core::subscriber() {
  if (subscriber_ == nullptr) CUPTI_CALL(cuptiSubscribe, &subscriber_, on_callback, nullptr);
  return subscriber_;
}

void Core::follow_calls(const std::function<bool(CUpti_CallbackId, std::string_view)>& wants) {
  CUpti_SubscriberHandle handle = subscriber();
  for (CUpti_CallbackId id = 1; id < most_driver_calls; ++id) {
    const char* name = nullptr;
    if (CUPTI_TRY(cuptiGetCallbackName, CUPTI_CB_DOMAIN_DRIVER_API, id, &name) == CUPTI_SUCCESS &&
        name != nullptr && wants(id, name)) {
      CUPTI_TRY(cuptiEnableCallback, 1, handle, CUPTI_CB_DOMAIN_DRIVER_API, id);
    }
  }
}

void Core::add_exit_handler() {
  std::atexit([] {
    tell_probes(&Probe::finish);
    end_journal();
  });
}

bool Core::is_own_process() { return core != nullptr && core->pid_ == getpid(); }

void Core::tell_probes(void (Probe::*function)()) {
  if (!is_own_process()) return;
  for (const auto& probe : core->probes_) (*probe.*function)();
}

void Core::end_journal() {
  if (!is_own_process() || !std::ranges::all_of(core->probes_, &Probe::is_complete)) return;
  if (!core->has_ended_.exchange(true)) core->output_.writer().mark(journal::Block::end);
}

}  // namespace kanalyze::inject
