// Threads, re-entry and exit, as measuring counters has to treat them.
#include "inject/probes/counters/probe.hpp"

#include <cupti.h>
#include <pthread.h>

#include "base/log.hpp"
#include "base/threads.hpp"
#include "cupti/compatibility.hpp"
#include "inject/own_stack.hpp"
#include "inject/probes/counters/profiler.hpp"

namespace kanalyze::inject {
namespace {

using namespace std::chrono_literals;

struct Session {
  explicit Session(Core& core)
      : profiler(core.plan(), core.output(), core.sites, core.step),
        patience_s(2 * core.plan().options.replay_timeout_s) {}

  Profiler profiler;
  const double patience_s;
  /// Held while the profiler runs, replays included, and through each call that it follows.
  std::mutex gate;
  std::vector<CallType> call_types;
  std::atomic<std::size_t> exit_handlers = 0;
  std::atomic<bool> leaving = false;

  /// Contexts are destroyed in the middle of calls, where the gate cannot be taken.
  std::mutex destroyed_mutex;
  std::vector<CUcontext> destroyed;
  std::atomic<bool> any_destroyed = false;
};

Session* session = nullptr;

/// Trivial, so that it outlives the destructors of the thread that calls exit.
struct ThreadState {
  int depth = 0;  ///< Above 0 inside a call of the program's or code of ours.
  bool followed = false, counted = false, due = false;
  int cancel_state = PTHREAD_CANCEL_ENABLE;  ///< The program's own, while it holds the gate.
};
thread_local ThreadState thread_state;

/// Cancellation stays off for as long as the gate is held: see NoCancellation.
void lock_gate() {
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &thread_state.cancel_state);
  session->gate.lock();
}

void unlock_gate() {
  session->gate.unlock();
  pthread_setcancelstate(thread_state.cancel_state, nullptr);
}

/// Runs our own code: its driver calls are not the program's, and no exception gets out.
template <class Work>
void guarded(Work work) noexcept {
  const int saved_errno = errno;
  const NoCancellation undisturbed;
  ++thread_state.depth;
  try {
    work();
  } catch (const replay::Corruption& error) {
    session->profiler.output().stop(
        {Code("replay_corrupted"),
         std::string("The program was stopped because its GPU memory could not be restored after a "
                     "replay: ") +
             error.what() + ". Use --replay-mode application, which repeats no kernel."},
        exit_status::not_measured);
  } catch (const std::exception& error) {
    log_debug("error:", error.what());
    session->profiler.output().warn("internal_error",
                                    std::string("Some launches may be missing: ") + error.what());
  }
  --thread_state.depth;
  errno = saved_errno;
}

void forget_destroyed_contexts() {
  if (!session->any_destroyed) return;
  const std::scoped_lock lock(session->destroyed_mutex);
  for (CUcontext context : std::exchange(session->destroyed, {})) session->profiler.forget(context);
  session->any_destroyed = false;
}

/// Runs `work` on the profiler. The thread must hold the gate.
template <class Work>
void behind_gate(const Work& work) {
  on_own_stack([&] {
    guarded([&] {
      forget_destroyed_contexts();
      work(session->profiler);
    });
  });
}

/// The same from outside any of the program's calls.
template <class Work>
void with_profiler(const Work& work) {
  lock_gate();
  behind_gate(work);
  unlock_gate();
}

/// False when a signal handler has interrupted a CUDA call.
bool may_finish() { return thread_state.depth == 0; }

/// Before _exit and exec. A signal handler may call those while this thread holds locks that a
/// replay needs, so the work is left to the other thread, and is waited for only while it gets on.
void before_leaving() {
  if (!may_finish() || session->exit_handlers == 0) return;
  session->leaving = true;
  const NoCancellation undisturbed;
  constexpr timespec pause{.tv_nsec = 1'000'000};
  std::int64_t seen = 0;
  for (std::int64_t ms = 0;
       session->leaving && static_cast<double>(ms) < session->patience_s * 1000; ++ms) {
    nanosleep(&pause, nullptr);
    const std::int64_t progress = session->profiler.watchdog().progress();
    if (std::exchange(seen, progress) != progress) ms = 0;
  }
}

[[noreturn]] void tidy_forever() {
  for (;;) {
    std::this_thread::sleep_for(50ms);
    if (session->leaving) {
      with_profiler([](Profiler& profiler) { profiler.collectors().withdraw(); });
      session->leaving = false;
    } else {
      with_profiler([](Profiler& profiler) { profiler.tidy(); });
    }
  }
}

/// Exit handlers run last to first, and ours must precede those of CUDA and CUPTI, which set more
/// of themselves up during the first replays. So it is registered anew after those.
bool needs_exit_handler() {
  constexpr std::size_t most_handlers = 5;
  Profiler& profiler = session->profiler;
  const std::size_t stages =
      profiler.collectors().openings() + (profiler.counters().stands_by() ? 1 : 0);
  return session->exit_handlers < std::min(stages, most_handlers);
}

void prepare_for_exit() {
  if (!needs_exit_handler()) return;
  if (session->exit_handlers++ == 0) quiet_thread(tidy_forever).detach();
  Core::add_exit_handler();
}

void enter(const CallType& type, const Call& call) {
  lock_gate();
  bool followed = false;
  behind_gate([&](Profiler& profiler) { followed = profiler.before(type, call); });
  thread_state.followed = followed;
  thread_state.counted = !followed && type.effect != Effect::none;
  if (thread_state.counted) ++session->profiler.program().calls_in_flight;
  thread_state.due = session->profiler.wants_after() || needs_exit_handler();
  if (!followed) unlock_gate();
}

void leave(const CallType& type, const Call& call) {
  if (thread_state.counted) --session->profiler.program().calls_in_flight;
  if (!thread_state.followed) {
    if (type.after == nullptr && !thread_state.due) return;
    lock_gate();
  }
  behind_gate([&](Profiler& profiler) {
    profiler.after(type, call, thread_state.followed);
    prepare_for_exit();
  });
  unlock_gate();
}

void on_resource(CUpti_CallbackId id, const CUpti_ResourceData& data) {
  if (id == CUPTI_CBID_RESOURCE_MODULE_LOADED) {
    const auto& module = *static_cast<const CUpti_ModuleResourceData*>(data.resourceDescriptor);
    session->profiler.program().modules.loaded({module.pCubin, module.cubinSize});
  } else if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) {
    const std::scoped_lock lock(session->destroyed_mutex);
    session->destroyed.push_back(data.context);
    session->any_destroyed = true;
  }
}

void dispatch(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* details) {
  if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
    guarded([&] { on_resource(id, *static_cast<const CUpti_ResourceData*>(details)); });
    return;
  }
  if (domain != CUPTI_CB_DOMAIN_DRIVER_API || id >= session->call_types.size()) return;
  const CallType& type = session->call_types[id];
  if (type.ignored()) return;  // Another probe or tool has turned it on.
  const auto& data = *static_cast<const CUpti_CallbackData*>(details);
  Call call{data.functionParams, data.context, type.per_thread, false, data.correlationId};
  if (data.callbackSite == CUPTI_API_ENTER) {
    if (thread_state.depth == 0) enter(type, call);
    ++thread_state.depth;
  } else if (thread_state.depth > 1) {
    --thread_state.depth;
  } else if (thread_state.depth == 1) {
    thread_state.depth = 0;
    call.succeeded = *static_cast<const CUresult*>(data.functionReturnValue) == CUDA_SUCCESS;
    leave(type, call);
  }
}

void subscribe(Core& core) {
  session->call_types.assign(most_driver_calls, {.effect = Effect::none});
  core.follow_calls([](CUpti_CallbackId id, std::string_view name) {
    session->call_types[id] = call_type(name);
    return !session->call_types[id].ignored();
  });
  CUpti_SubscriberHandle subscriber = core.subscriber();
  for (const auto id :
       {CUPTI_CBID_RESOURCE_MODULE_LOADED, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING}) {
    CUPTI_CALL(cuptiEnableCallback, 1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, id);
  }
}

class CountersProbe final : public Probe {
 public:
  explicit CountersProbe(Core& core) : core_(core) { session = new Session(core); }

  void start() override {
    session->gate.lock();  // Until our stack is free again.
    ++thread_state.depth;
    has_gate_ = true;
    cupti::require_driver_for_counters();
    cupti::require_cupti_for_counters();
    subscribe(core_);
  }
  void started() override {
    if (!has_gate_) return;  // An earlier probe has failed.
    --thread_state.depth;
    session->gate.unlock();
  }
  void on_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) override {
    dispatch(domain, id, data);
  }
  void flush() override { before_leaving(); }
  void finish() override {
    if (may_finish()) with_profiler([](Profiler& profiler) { profiler.exiting(); });
  }

 private:
  Core& core_;
  bool has_gate_ = false;
};

}  // namespace

std::unique_ptr<Probe> counters_probe(Core& core) { return std::make_unique<CountersProbe>(core); }

}  // namespace kanalyze::inject
