// Measures the kernels of a function in the running process, by calling it once for each pass.
// No kernel is replayed, so no memory has to be tracked, and CUDA may have started long before.
#include <cupti.h>
#include <fmt/format.h>

#include <mutex>

#include "base/log.hpp"
#include "cupti/compatibility.hpp"
#include "device/cupti_meter.hpp"
#include "device/current_context.hpp"
#include "inject/probes/counters/calls.hpp"
#include "inject/probes/counters/collect/cuda_gpu.hpp"
#include "journal/codec.hpp"
#include "model/modes.hpp"
#include "replay/idle.hpp"

namespace kanalyze::measure {
namespace {

using replay::Refusal;

/// Returns 0 unless the function failed.
using Function = int (*)();
struct FunctionFailed : std::exception {};

/// Each takes about 2 MB while it is measured.
constexpr std::size_t most_launches = 1000;

/// A GPU's set-up takes longer than the passes, so it is kept from one measurement to the next.
class Setups final : private Sink {
 public:
  device::DeviceSetup& get(int ordinal, const CounterSet& set, Sink& output) {
    output_ = &output;
    std::string key = fmt::format("{} {}", ordinal, set.one_pass);
    for (const CounterRequest& counter : set.counters) {
      for (const std::string& name : counter.names) key += " " + name;
    }
    auto& setup = setups_[key];
    if (setup) {
      write(journal::Gpu{setup->device(), setup->schedule().passes, cupti::cupti_path()});
    } else {
      setup = std::make_unique<device::DeviceSetup>(ordinal, set, static_cast<Sink&>(*this));
    }
    return *setup;
  }

 private:
  void write(journal::Record record) override { output_->write(std::move(record)); }
  void warn(Code code, const std::string& message) override { output_->warn(code, message); }
  void fail(Code code, const std::string& message) override { output_->fail(code, message); }

  Sink* output_ = nullptr;
  std::map<std::string, std::unique_ptr<device::DeviceSetup>> setups_;
};

class Measurement {
 public:
  Measurement(const Plan& plan, inject::Output& output, Function function)
      : plan_(plan), output_(output), function_(function) {}
  Measurement(const Measurement&) = delete;
  Measurement& operator=(const Measurement&) = delete;
  ~Measurement() {
    if (subscriber_ != nullptr) CUPTI_TRY(cuptiUnsubscribe, subscriber_);
  }

  void run() {
    // A first call loads kernels, and may compile them or try several.
    if (function_() != 0) throw FunctionFailed();
    cupti::require_driver_for_counters();
    cupti::require_cupti_for_counters();
    subscribe();
    call();
    if (selected_.empty()) throw Refusal("no_kernels", "The function launched no kernel.");
    const device::CurrentContext current(context_);
    program_.contexts.insert(context_);
    run_passes();
  }

 private:
  using Signature = std::tuple<CUfunction, Dim3, Dim3>;

  void subscribe() {
    CUPTI_CALL(cuptiSubscribe, &subscriber_, on_callback, this);
    constexpr CUpti_CallbackId most_calls = 2048;
    for (CUpti_CallbackId id = 1; id < most_calls; ++id) {
      const char* name = nullptr;
      if (CUPTI_TRY(cuptiGetCallbackName, CUPTI_CB_DOMAIN_DRIVER_API, id, &name) != CUPTI_SUCCESS ||
          name == nullptr)
        continue;
      const std::string_view text = name;
      if (!text.starts_with("cuLaunch") && !text.starts_with("cuGraphLaunch") &&
          !text.starts_with("cuStreamBeginCapture"))
        continue;
      const inject::CallType type = inject::call_type(name);
      if (text.starts_with("cuLaunch") && type.launch == nullptr) continue;
      types_[id] = type;
      CUPTI_CALL(cuptiEnableCallback, 1, subscriber_, CUPTI_CB_DOMAIN_DRIVER_API, id);
    }
  }

  static void CUPTIAPI on_callback(void* user, CUpti_CallbackDomain /*domain*/, CUpti_CallbackId id,
                                   const void* details) {
    thread_local bool inside = false;
    auto& self = *static_cast<Measurement*>(user);
    const auto& data = *static_cast<const CUpti_CallbackData*>(details);
    if (data.callbackSite != CUPTI_API_ENTER || std::exchange(inside, true)) return;
    const std::scoped_lock lock(self.mutex_);
    try {
      if (!self.refusal_) self.before_launch(self.types_.at(id), data);
    } catch (const std::exception& error) {
      self.refusal_ = Refusal::from(error);
    }
    inside = false;
  }

  void before_launch(const inject::CallType& type, const CUpti_CallbackData& data) {
    if (type.launch == nullptr) {
      throw Refusal("graph_unmeasured",
                    "The function uses a CUDA graph, whose work CUPTI would lose. Measure it with "
                    "graphs turned off, or use kanalyze.profile.");
    }
    const device::LaunchCall call =
        type.launch({data.functionParams, data.context, type.per_thread});
    const CUlaunchConfig& config = call.config;
    seen_.emplace_back(call.function, Dim3{config.gridDimX, config.gridDimY, config.gridDimZ},
                       Dim3{config.blockDimX, config.blockDimY, config.blockDimZ});
    if (!gpu_) {
      describe(call, data.context);
    } else if (cache_control(plan_.options) == CacheControl::all && data.context == context_) {
      replay::require_idle(*gpu_, plan_.options.replay_timeout_s);
      gpu_->flush_l2();
      gpu_->finish();
    }
  }

  void describe(const device::LaunchCall& call, CUcontext context) {
    if (context_ != nullptr && context != context_)
      throw Refusal("no_context", "The function uses more than one GPU. Use kanalyze.profile.");
    if (seen_.size() > most_launches) {
      throw Refusal("too_large",
                    fmt::format("The function launches over {} kernels. Measure a part "
                                "of it, or use kanalyze.profile.",
                                most_launches));
    }
    context_ = context;
    const auto& kernel = program_.kernels.find(context, call.function);
    if (!kernel)
      throw Refusal("launch_failed", "The driver does not know a kernel of the function.");
    if (kernel->collective) {
      throw Refusal("collective",
                    "The function launches a collective (NCCL or NVSHMEM), which would hang.");
    }
    auto& selected =
        selected_.emplace_back(program_.selector.consider(*kernel->tally, kernel->device).value());
    program_.kernels.describe_launch(device::to_launch(call, kernel), context, selected);
  }

  std::vector<Signature> call() {
    if (function_() != 0) throw FunctionFailed();
    const std::scoped_lock lock(mutex_);
    if (refusal_) throw Refusal(*refusal_);
    if (!gpu_) expected_ = seen_;
    return std::exchange(seen_, {});
  }

  void run_passes() {
    static Setups& setups = *new Setups;
    const int ordinal = selected_.front().device;
    device::DeviceSetup& setup = setups.get(ordinal, plan_.set, output_);
    gpu_.emplace(context_, ordinal, [&] { return setup.is_shared(); }, program_, watchdog_);
    device::CounterOwner owner(false);
    device::CuptiMeter meter(context_, setup, *gpu_, program_.modules, owner, output_,
                             plan_.options.replay_timeout_s);
    const bool cold = cache_control(plan_.options) == CacheControl::all;
    if (cold) gpu_->flush_l2();  // The first one allocates.
    replay::require_idle(*gpu_, plan_.options.replay_timeout_s);
    meter.begin(selected_.size());
    int passes = 0;
    for (bool done = false; !done; ++passes) {
      meter.start_pass();
      if (call() != expected_) {
        throw Refusal("run_differs",
                      "The function launched other kernels in one call than in another, so the "
                      "passes do not fit together. Make every call do the same work, and keep "
                      "other threads off the GPU.");
      }
      replay::require_idle(*gpu_, plan_.options.replay_timeout_s);
      done = meter.stop_pass();
    }
    std::vector<std::size_t> ranges(selected_.size());
    for (std::size_t i = 0; i < ranges.size(); ++i) ranges[i] = i;
    auto counters = meter.read(ranges);
    for (std::size_t i = 0; i < ranges.size(); ++i) {
      output_.write(selected_[i]);
      output_.write(journal::Measured{.sequence = selected_[i].sequence,
                                      .passes = passes,
                                      .replay = passes > 1 ? "application" : "none",
                                      .cache = cold ? "cold" : "as_left",
                                      .counters = std::move(counters[i])});
    }
  }

  const Plan& plan_;
  inject::Output& output_;
  Function function_;
  inject::Watchdog watchdog_{output_, plan_.options.replay_timeout_s};  ///< It is never armed.
  inject::ProgramState program_{
      plan_,
      {.name_matches = [](const std::string&) { return true; },
       .open_ranges = [] { return std::vector<inject::NvtxRange>(); },
       .write = [this](const journal::Record& record) { output_.write(record); }}};
  CUpti_SubscriberHandle subscriber_ = nullptr;
  std::map<CUpti_CallbackId, inject::CallType> types_;

  /// For what follows, since a framework may launch from threads of its own.
  std::mutex mutex_;
  CUcontext context_ = nullptr;
  std::vector<journal::Selected> selected_;
  std::vector<Signature> expected_, seen_;
  std::optional<Refusal> refusal_;
  std::optional<inject::CudaGpu> gpu_;  ///< Set once the launches are known.
};

}  // namespace
}  // namespace kanalyze::measure

/// Writes a journal into the plan's folder, with any failure in it. Returns 0 unless not even that
/// was possible. For one thread at a time.
extern "C" int kanalyze_measure(const char* plan_path, int (*function)()) noexcept try {
  using namespace kanalyze;
  const Plan plan = journal::read_plan(plan_path);
  inject::Output output(plan);
  try {
    measure::Measurement(plan, output, function).run();
  } catch (const measure::FunctionFailed&) {
    log_debug("the function failed");  // Its caller has the exception.
  } catch (const replay::Refusal& refusal) {
    output.fail(refusal.code(), refusal.what());
  } catch (const std::exception& error) {
    output.fail(error);
  }
  output.writer().mark(journal::Block::end);
  return 0;
} catch (const std::exception&) {
  return 1;
}
