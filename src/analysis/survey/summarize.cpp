#include "analysis/survey/summarize.hpp"

#include <algorithm>
#include <queue>
#include <set>

#include "analysis/survey/calls.hpp"
#include "analysis/survey/kernel_tally.hpp"
#include "analysis/survey/region_clock.hpp"
#include "analysis/survey/timeline.hpp"
#include "analysis/survey/verdict.hpp"
#include "model/names.hpp"

namespace kanalyze::analysis {
namespace {

using activity::Event;
using activity::Kind;

struct Function {
  CallKind kind = CallKind::other;
  SurveyCalls calls, waits;
};

struct ProcessState {
  const activity::Process* source = nullptr;
  std::vector<KernelTally*> kernels;
  std::vector<std::int64_t> instances;
  std::vector<bool> has_origin;
  std::vector<Function*> functions;
  Coverage gpu_work;
  std::map<std::uint32_t, std::int64_t> call_ends;  ///< By thread.
  std::map<int, std::int64_t> memory_bytes;         ///< By the run's device.
  std::set<std::uint32_t> streams;
  bool finished = false;  ///< All its memory then counts as freed.
};

struct GpuState {
  Coverage kernels, copies, busy;
  std::int64_t memory_bytes = 0, peak_memory_bytes = 0;
};

struct CopyKind {
  SurveyCopies copies;
  Coverage with_kernels;
};

/// A call that may be waiting for the GPU. For how long is known once the sweep has passed it.
struct OpenWait {
  std::int64_t end_ns;
  Function* function;
  const Coverage* gpu_work;
  double busy_before_ns;
  double least_ns;  ///< With no more GPU work than this during it, the call was not waiting.
  bool operator<(const OpenWait& other) const { return end_ns > other.end_ns; }
};

void tally(SurveyCalls& calls, double ns) {
  ++calls.calls;
  calls.total_ns += ns;
  calls.max_ns = std::max(calls.max_ns, ns);
}

double percent(double part, double whole) { return whole > 0 ? 100 * part / whole : 0; }

template <class Item>
void most_time_first(std::vector<Item>& items) {
  std::ranges::stable_sort(items, std::greater(), &Item::total_ns);
}

class Summarizer {
 public:
  explicit Summarizer(const activity::Run& run) : run_(run), gpus_(run.devices.size()) {
    for (const activity::Process& process : run.processes) {
      ProcessState& state = processes_.emplace_back();
      state.source = &process;
      for (const std::string& name : process.kernels) state.kernels.push_back(&kernels_[name]);
      state.instances.resize(process.kernels.size());
      state.has_origin.resize(process.kernels.size());
      for (const std::string& name : process.functions) {
        const Function unused{classify_call(name), {name}, {name}};
        state.functions.push_back(&functions_.try_emplace(name, unused).first->second);
      }
    }
  }

  void add(std::size_t index, const Event& event) {
    close_waits(event.start_ns);
    if (!cuda_started_) start_cuda(event.start_ns);
    last_ns_ = std::max(last_ns_, event.end_ns);
    ProcessState& process = processes_[index];
    const int device = event.has_device() ? run_.processes[index].devices.at(event.device) : 0;
    switch (event.kind) {
      case Kind::kernel:
      case Kind::copy:
        return add_gpu_work(process, gpus_[device], event);
      case Kind::call:
        return add_call(process, event);
      case Kind::loading:
        return spend(Use::startup, event);
      case Kind::memory:
        return add_memory(process, device, event.amount);
      case Kind::context:
        ++survey_.contexts;
        return;
      case Kind::dropped:
        survey_.dropped_records += event.amount;
        return;
      case Kind::finish:
        for (const auto& [gpu, bytes] : process.memory_bytes) add_memory(process, gpu, -bytes);
        process.finished = true;
        return;
      case Kind::order:
        return;
    }
  }

  Survey finish() {
    close_waits(INT64_MAX);
    // What follows the last record is the exit, most of which is the driver's clean-up.
    if (cuda_started_) timeline_.add(Use::startup, clock_(last_ns_), clock_(run_.end_ns));
    survey_.wall_ns = static_cast<double>(clock_(run_.end_ns));
    survey_.time = timeline_.breakdown(survey_.wall_ns);
    survey_.gpu_busy_pct = percent(timeline_.up_to(Use::gpu_copy), survey_.wall_ns);
    survey_.processes = static_cast<std::int64_t>(processes_.size());
    for (const ProcessState& process : processes_) survey_.streams += std::ssize(process.streams);
    list_gpus();
    list_kernels();
    list_copies();
    list_calls();
    survey_.verdict = survey_verdict(survey_);
    return survey_;
  }

 private:
  void spend(Use use, const Event& event) {
    timeline_.add(use, clock_(event.start_ns), clock_(event.end_ns));
  }

  void start_cuda(std::int64_t time_ns) {
    cuda_started_ = true;
    timeline_.add(Use::startup, 0, clock_(time_ns));
    survey_.before_cuda_ns = timeline_.up_to(Use::startup);
  }

  void add_gpu_work(ProcessState& process, GpuState& gpu, const Event& event) {
    const bool is_kernel = event.kind == Kind::kernel;
    spend(is_kernel ? Use::kernel : Use::gpu_copy, event);
    for (Coverage* clock : {&process.gpu_work, &gpu.busy, is_kernel ? &gpu.kernels : &gpu.copies}) {
      clock->add(event.start_ns, event.end_ns);
    }
    process.streams.insert(event.lane);
    const auto duration_ns = static_cast<double>(event.end_ns - event.start_ns);
    if (is_kernel) {
      std::int64_t& instance = process.instances[event.name];
      instance = run_.region.empty() ? instance + 1 : event.amount;
      process.kernels[event.name]->add(
          {instance, duration_ns, 0, process.source->pid, process.source->rank});
      if (event.origin > 0 && event.origin <= process.source->origins.size() &&
          !process.has_origin[event.name]) {
        process.has_origin[event.name] = true;
        first_origins_.try_emplace(process.source->kernels[event.name],
                                   &process.source->origins[event.origin - 1]);
      }
      any_kernel_.add(event.start_ns, event.end_ns);
      for (auto& [key, kind] : copies_) kind.with_kernels.add(event.start_ns, event.end_ns);
      return;
    }
    auto& [copies, with_kernels] =
        copies_.try_emplace({event.direction, event.pageable}, CopyKind{{}, any_kernel_})
            .first->second;
    with_kernels.add(event.start_ns, event.end_ns);
    ++copies.count;
    copies.bytes += event.amount;
    copies.total_ns += duration_ns;
  }

  void add_call(ProcessState& process, const Event& event) {
    Function& function = *process.functions[event.name];
    if (const auto use = use_of_call(function.kind)) spend(*use, event);
    // The driver calls inside a runtime call are part of its time.
    std::int64_t& outer_end_ns = process.call_ends[event.lane];
    if (event.start_ns < outer_end_ns) return;
    outer_end_ns = event.end_ns;

    const std::int64_t duration_ns = event.end_ns - event.start_ns;
    tally(function.calls, static_cast<double>(duration_ns));
    const bool always_waits =
        function.kind == CallKind::synchronize || function.kind == CallKind::blocking_copy;
    const bool may_wait = function.kind != CallKind::setup && function.kind != CallKind::other;
    if (always_waits || (may_wait && duration_ns >= held_up_ns)) {
      waits_.push({event.end_ns, &function, &process.gpu_work,
                   process.gpu_work.before(event.start_ns), always_waits ? 0 : 0.5 * held_up_ns});
    }
  }

  void close_waits(std::int64_t now_ns) {
    for (; !waits_.empty() && waits_.top().end_ns <= now_ns; waits_.pop()) {
      const OpenWait& wait = waits_.top();
      const double waited_ns = wait.gpu_work->before(wait.end_ns) - wait.busy_before_ns;
      if (waited_ns > wait.least_ns) tally(wait.function->waits, waited_ns);
    }
  }

  void add_memory(ProcessState& process, int device, std::int64_t bytes) {
    if (process.finished) return;
    process.memory_bytes[device] += bytes;
    GpuState& gpu = gpus_[device];
    gpu.memory_bytes += bytes;
    gpu.peak_memory_bytes = std::max(gpu.peak_memory_bytes, gpu.memory_bytes);
  }

  void list_gpus() {
    for (const GpuState& gpu : gpus_) {
      const double busy_ns = gpu.busy.total_ns();
      survey_.gpus.push_back(
          {.device = static_cast<int>(survey_.gpus.size()),
           .busy_ns = busy_ns,
           .busy_pct = percent(busy_ns, survey_.wall_ns),
           .kernel_ns = gpu.kernels.total_ns(),
           .copy_ns = gpu.copies.total_ns(),
           .overlap_ns = gpu.kernels.total_ns() + gpu.copies.total_ns() - busy_ns,
           .concurrent_kernel_ns = gpu.kernels.twice_ns(),
           .peak_memory_bytes = gpu.peak_memory_bytes});
    }
  }

  void list_kernels() {
    double total_ns = 0;
    std::vector<std::string> names;
    std::vector<const Origin*> origins;
    for (const auto& [mangled, launches] : kernels_) {
      SurveyKernel kernel = launches.result();
      if (kernel.launches == 0) continue;
      kernel.mangled = mangled;
      kernel.kernel = names.emplace_back(kernel_name(mangled));
      origins.push_back(first_origins_[mangled]);
      total_ns += kernel.total_ns;
      survey_.launches += kernel.launches;
      survey_.kernels.push_back(std::move(kernel));
    }
    const std::vector<std::string> labels = short_names(names, origins);
    for (std::size_t i = 0; i < labels.size(); ++i) {
      SurveyKernel& kernel = survey_.kernels[i];
      kernel.label = labels[i];
      kernel.kernel_time_pct = percent(kernel.total_ns, total_ns);
      kernel.run_pct =
          percent(kernel.kernel_time_pct / 100 * survey_.time.kernels_ns, survey_.wall_ns);
    }
    most_time_first(survey_.kernels);
  }

  void list_copies() {
    for (auto& [key, kind] : copies_) {
      SurveyCopies& copies = kind.copies;
      copies.exposed_ns = kind.with_kernels.total_ns() - any_kernel_.total_ns();
      copies.direction = activity::direction_names.at(static_cast<std::size_t>(key.first));
      copies.pageable = key.second;
      if (copies.total_ns > 0) {
        copies.bytes_per_s = static_cast<double>(copies.bytes) / copies.total_ns * 1e9;
      }
      survey_.copies.push_back(copies);
    }
    most_time_first(survey_.copies);
  }

  void list_calls() {
    for (const auto& [name, function] : functions_) {
      if (function.calls.calls > 0) survey_.api.push_back(function.calls);
      if (function.waits.calls > 0) survey_.waits.push_back(function.waits);
      survey_.api_ns += function.calls.total_ns;
    }
    most_time_first(survey_.api);
    most_time_first(survey_.waits);
  }

  const activity::Run& run_;
  RegionClock clock_{run_};
  Survey survey_;
  Timeline timeline_;
  Coverage any_kernel_;
  bool cuda_started_ = false;
  std::int64_t last_ns_ = 0;
  std::vector<ProcessState> processes_;
  std::vector<GpuState> gpus_;
  std::map<std::string, KernelTally> kernels_;
  std::map<std::string, const Origin*> first_origins_;
  std::map<std::string, Function> functions_;
  std::map<std::pair<activity::Direction, bool>, CopyKind> copies_;
  std::priority_queue<OpenWait> waits_;
};

}  // namespace

Survey summarize(const activity::Run& run) {
  Summarizer summarizer(run);
  run.for_each_event(
      [&](std::size_t process, const Event& event) { summarizer.add(process, event); });
  return summarizer.finish();
}

}  // namespace kanalyze::analysis
