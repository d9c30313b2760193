#include "inject/probes/counters/profiler.hpp"

#include <cupti.h>

#include <limits>
#include <utility>

#include "inject/probes/origins/sites.hpp"
#include "inject/probes/step/probe.hpp"
#include "journal/name_service.hpp"
#include "model/modes.hpp"

namespace kanalyze::inject {
namespace {

using replay::Submission;

bool uses_windows(const Options& options) {
  return replay_mode(options) == ReplayMode::automatic ||
         replay_mode(options) == ReplayMode::window;
}

replay::Settings settings_for(const Options& options) {
  return {.cold_cache = cache_control(options) == CacheControl::all,
          .source = options.source,
          .spill_limit_bytes = options.spill_limit_bytes,
          .mind_pollers = replay_mode(options) != ReplayMode::window,
          .idle_deadline_s = options.replay_timeout_s};
}

}  // namespace

Profiler::Profiler(const Plan& plan, Output& output, Sites* sites, StepProbe* step)
    : plan_(plan),
      settings_(settings_for(plan_.options)),
      output_(output),
      sites_(sites),
      step_(step),
      watchdog_(output_, plan_.options.replay_timeout_s),
      counters_(plan_.options.source && uses_windows(plan_.options)),
      program_(plan_,
               {.name_matches = [this](const std::string& name) { return ask_launcher(name); },
                .open_ranges = open_ranges,
                .write = [this](const journal::Record& record) { output_.write(record); },
                .range_matches = std::bind_front(&Output::launcher_finds, &output_)}) {}

bool Profiler::ask_launcher(const std::string& mangled) {
  try {
    return journal::name_matches(plan_.capture_directory, mangled);
  } catch (const Error& error) {
    output_.fail("no_launcher", error.what());
    return false;
  }
}

bool Profiler::before(const CallType& type, Call call) {
  correlation_ = call.correlation;
  if (step_ != nullptr && program_.selector.is_waiting()) program_.selector.choose(step_->answer());
  const bool green = program_.partitions.of(call.context) != nullptr;
  call.context = program_.partitions.owner(call.context);
  if (type.applies != nullptr && !type.applies(program_, call)) return false;
  const bool queues_work = type.effect == Effect::launch || type.effect == Effect::graph_launch ||
                           type.effect == Effect::transfer || type.effect == Effect::ends_window;
  if (queues_work && call.context != nullptr) program_.contexts.insert(call.context);
  if (queues_work || type.effect == Effect::allocates) counters_.add(call.context);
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
      follow = before_transfer(type, call, green);
      break;
    case Effect::allocates:
      collectors_.make_room(type.bytes(call));
      follow = collectors_.has_window();  // No other thread may take the room first.
      break;
    case Effect::ends_window:
      if (collectors_.has_window()) collectors_.close();
      break;
    case Effect::ends_all:
      collectors_.withdraw();
      break;
    case Effect::ends_context:
      collectors_.clear();
      follow = true;  // No other thread may use the context while it goes.
      break;
  }
  if (type.before != nullptr) type.before(program_, call);
  return follow;
}

void Profiler::after(const CallType& type, Call call, bool followed) {
  call.context = program_.partitions.owner(call.context);
  if (followed && followed_)
    collectors_.after(*std::exchange(followed_, std::nullopt), call.succeeded);
  if (followed && std::exchange(undescribed_, false) && call.succeeded) {
    output_.warn("internal_error",
                 "Some launches may be missing: the driver did not describe their kernel.");
  }
  if (type.after != nullptr) type.after(program_, call);
  if (std::exchange(program_.timing_disturbed, false)) {
    output_.warn("timing_disturbed",
                 "The program timed work with CUDA events while kanalyze held up the GPU, so the "
                 "times that it sees are too long, and an autotuner may have chosen another "
                 "kernel. Skip the tuning with -s or an NVTX range.");
  }
  if (wants_after()) {
    collectors_.withdraw();
    counters_.shut_down();
    if (plan_.options.kill) output_.stop_at_limit();
    step_->measured();
  }
  if (exiting_) collectors_.withdraw();
  collectors_.close_if_due();
}

bool Profiler::wants_after() const {
  return program_.selector.exhausted() &&
         (step_ != nullptr ? step_->is_measuring() : plan_.options.kill);
}

/// Work runs in the context of its stream, which need not be the current one.
CUcontext Profiler::context_of(void* stream, CUcontext current) const {
  CUcontext context = nullptr;
  if (current == nullptr || program_.contexts.size() > 1)
    CU_TRY(cuStreamGetCtx, static_cast<CUstream>(stream), &context);
  return context != nullptr ? program_.partitions.owner(context) : current;
}

bool Profiler::before_launch(device::LaunchCall launch, CUcontext current) {
  if (program_.captures.includes(launch.config.hStream)) return false;
  CUcontext context = context_of(launch.config.hStream, current);
  if (context == nullptr) return false;
  const auto& kernel = program_.kernels.find(context, launch.function);
  if (!kernel) {
    collectors_.close();
    undescribed_ = true;
    return true;
  }

  auto selected = program_.selector.consider(*kernel->tally, kernel->device);
  const bool ordinary = !kernel->collective && !kernel->allocates && !kernel->launches;
  if (!selected && !collectors_.is_open() && ordinary && settings_.cold_cache) return false;

  launch.partition = program_.partitions.of(launch.config.hStream);
  Submission submission{.steps = {{device::to_launch(launch, kernel)}},
                        .stream = launch.config.hStream};
  const std::string identity =
      selected ? announce(std::move(*selected), submission.steps[0], context) : "";
  return submit(std::move(submission), context, identity);
}

/// While a survey times the program, a graph's launch must not pay for copying its steps.
bool Profiler::only_count(CUgraphExec graph) {
  if (!program_.selector.is_waiting() || !settings_.cold_cache) return false;
  bool ordinary = true;
  program_.graphs.for_each_kernel(graph, [&](const KernelInfo& kernel) {
    ordinary = ordinary && !kernel.collective && !kernel.allocates && !kernel.launches;
  });
  if (!ordinary) return false;
  program_.graphs.for_each_kernel(graph, [&](const KernelInfo& kernel) {
    program_.selector.consider(*kernel.tally, kernel.device);
  });
  return true;
}

bool Profiler::before_graph(const Call& call) {
  const auto& params = call.as<cuGraphLaunch_params>();
  if (program_.captures.includes(call.stream(params.hStream))) return false;
  if (program_.selector.exhausted()) {
    collectors_.withdraw();
    return false;
  }
  if (only_count(params.hGraph)) return false;
  GraphSteps graph = program_.graphs.steps(params.hGraph, call.context);
  graph.submission.stream = call.stream(params.hStream);
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    replay::Step& step = graph.submission.steps[i];
    const auto* launch = std::get_if<replay::KernelLaunch>(&step.operation);
    if (launch == nullptr) continue;
    const KernelInfo& kernel = info_of(*launch);
    Entry captured_at = 0;
    const auto capture = [&]() -> std::optional<Scope> {
      if (sites_ != nullptr) captured_at = sites_->of_node(graph.nodes[i]);
      return captured_at != 0 ? std::optional(sites_->scope_of(captured_at)) : std::nullopt;
    };
    if (auto selected = program_.selector.consider(*kernel.tally, kernel.device, capture)) {
      selected->from_graph = true;
      announce(std::move(*selected), step, call.context, captured_at);
    }
  }
  if (!graph.obstacle && uses_windows(plan_.options))
    return submit(std::move(graph.submission), call.context);
  if (uses_heap(graph.submission)) program_.device_heaps.insert(call.context);
  pass_over_graph(graph);
  return false;
}

void Profiler::pass_over_graph(const GraphSteps& graph) {
  collectors_.make_room(std::numeric_limits<std::size_t>::max());  // Its nodes may allocate.
  collectors_.withdraw();
  const std::string why =
      graph.obstacle
          ? "it has " + *graph.obstacle + ". Launch a kernel outside that graph to measure it."
          : "only window replay measures graphs. Use --replay-mode auto.";
  skip(graph.submission, {"graph_not_replayable", "Its graph ran untouched, since " + why},
       output_);
  if (!graph.submission.has_selected() && !graph.hides_kernels) return;
  output_.warn("graph_unmeasured", "A CUDA graph ran untouched, since " + why);
}

bool Profiler::before_transfer(const CallType& type, const Call& call, bool green) {
  if (!collectors_.has_window()) return false;
  auto submission = type.transfer(call);
  // A green context has default streams of its own, on which we cannot queue anything behind it.
  if (submission && !(green && (submission->stream == CU_STREAM_LEGACY ||
                                submission->stream == CU_STREAM_PER_THREAD))) {
    CUcontext context = context_of(submission->stream, call.context);
    return submit(std::move(*submission), context);
  }
  collectors_.close();
  return false;
}

std::string Profiler::announce(journal::Selected selected, replay::Step& step, CUcontext context,
                               std::uint32_t captured_at) {
  const auto& launch = std::get<replay::KernelLaunch>(step.operation);
  program_.kernels.describe_launch(launch, context, selected);
  selected.sm_count = program_.partitions.sm_count(static_cast<CUgreenCtx>(launch.partition));
  selected.correlation = correlation_;
  if (plan_.origins && sites_ != nullptr) {
    selected.site = sites_->of_launch(correlation_, captured_at);
    sites_->write();
  }
  step.sequence = selected.sequence;
  output_.write(selected);
  if (replay_mode(plan_.options) != ReplayMode::application) return "";
  return PassStore::identity(info_of(launch).tally->mangled, selected);
}

bool Profiler::submit(Submission submission, CUcontext context, const std::string& identity) {
  const bool follow = collectors_.before(submission, context, identity);
  if (uses_heap(submission)) program_.device_heaps.insert(context);
  if (!settings_.cold_cache) program_.recent.add(submission);
  if (follow) followed_ = std::move(submission);
  return follow;
}

void Profiler::tidy() {
  if (!exiting_) collectors_.tidy();
}

void Profiler::exiting() {
  exiting_ = true;
  collectors_.withdraw();
  counters_.shut_down();
}

void Profiler::forget(CUcontext context) {
  program_.contexts.erase(context);
  program_.device_heaps.erase(context);
  std::erase_if(program_.surfaces, [&](const auto& surface) { return surface.first == context; });
  program_.kernels.forget();
  program_.allocations.remove_context(context);
  collectors_.forget(context);
}

}  // namespace kanalyze::inject
