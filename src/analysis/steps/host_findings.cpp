// Findings about the host's calls: many small launches, waits, and allocation.
#include <fmt/format.h>

#include <algorithm>

#include "analysis/steps/findings.hpp"
#include "base/units.hpp"

namespace kanalyze::analysis {
namespace {

using activity::Direction;
using activity::Event;
using Link = Schedule::Link;
using Part = Schedule::Part;
using Task = Schedule::Task;

// A framework takes up to this long from one launch to the next. More is the program's own work.
constexpr std::int64_t dispatch_ns = 150'000, pytorch_dispatch_ns = 500'000;
// A read of more than this moves data, as opposed to a loss, a flag or each block's partial sum.
constexpr std::int64_t few_bytes = 64 << 10;
// An upload of more than this is data, whose buffer the host may be waiting to fill again.
constexpr std::int64_t argument_bytes = 4096;

bool allocates(const ProgramCase& program, const Request& request) {
  if (request.kind != CallKind::setup && request.kind != CallKind::release) return false;
  const std::string& name = program.function(request);
  const auto has = [&](const char* word) { return name.find(word) != std::string::npos; };
  return !has("Async") && (has("Malloc") || has("Alloc") || has("Free") || has("HostRegister") ||
                           has("HostUnregister"));
}

bool can_be_captured(const ProgramCase& program, const Request& request) {
  const bool is_slow = request.work.empty() && duration_of(request.call) > dispatch_ns &&
                       request.kind != CallKind::launch;
  return !is_slow && !request.makes_host_wait() && request.work.size() <= 1 &&
         !allocates(program, request) && std::ranges::none_of(request.work, &Event::pageable) &&
         !(request.has_call() && program.function(request).ends_with("GraphLaunch"));
}

/// Makes requests [first, end) one graph. Its launch costs what the first call did. On an H100, a
/// kernel of an untraced graph and the gap after it take as long as the traced kernel alone.
void capture(const Schedule& schedule, Replay& replay, int first, int end) {
  for (int i = schedule.first_tasks[first + 1]; i < schedule.first_tasks[end]; ++i) {
    if (schedule.tasks[i].part == Part::work) {
      replay.limit_lags(i, Link::queue, 0);
      replay.limit_lags(i, Link::launch, schedule.usual_launch_ns);
    } else {
      replay.set_duration(i, 0);
      replay.limit_lags(i, Link::host, 0);
      replay.limit_lags(i, Link::inside, 0);
    }
  }
}

enum class Wait : std::uint8_t { none, needless, for_a_value };

/// Why the host waits in each request.
std::vector<Wait> classify_waits(const Schedule& schedule) {
  const auto requests = schedule.requests;
  std::vector<Wait> waits(requests.size());
  // Since the last wait: the bytes copied to the host, and whether the host's memory was read.
  std::int64_t read_bytes = 0;
  bool uploads = false, streams_differ = false;
  const Event* last_work = nullptr;
  std::vector<std::size_t> open;  // Waits whose next work is still to come.
  for (std::size_t i = 0; i < requests.size(); ++i) {
    const Request& request = requests[i];
    for (const Event& work : request.work) {
      // A wait between two streams is what orders them.
      const bool moves = last_work != nullptr && work.lane != last_work->lane;
      for (const std::size_t wait : open) {
        if (moves || streams_differ) waits[wait] = Wait::none;
      }
      streams_differ = open.empty() && request.work.size() == 1 && (streams_differ || moves);
      open.clear();
      last_work = &work;
      if (work.kind != activity::Kind::copy) continue;
      if (work.direction == Direction::device_to_host) read_bytes += work.amount;
      uploads =
          uploads || (work.direction == Direction::host_to_device && work.amount > argument_bytes);
    }
    const bool reads = !request.work.empty() && request.work[0].kind == activity::Kind::copy &&
                       request.work[0].direction == Direction::device_to_host &&
                       (request.work[0].pageable || request.kind == CallKind::blocking_copy);
    if (!reads && request.kind != CallKind::synchronize) continue;
    // A wait just before or after a read is for that read.
    const Wait why = read_bytes > few_bytes || uploads ? Wait::none
                     : read_bytes > 0                  ? Wait::for_a_value
                                                       : Wait::needless;
    waits[i] = why;
    open.push_back(i);
    const bool next_is_work = i + 1 == requests.size() || !requests[i + 1].makes_host_wait();
    if (!next_is_work) continue;
    read_bytes = 0;
    uploads = false;
  }
  return waits;
}

/// The time from the end of the work that a wait was for to the start of the next.
double idle_after(const Schedule& schedule, int wake) {
  const Task& task = schedule.tasks[wake];
  if (!schedule.is_bound_by(task, Link::wait)) return 0;
  const std::int64_t from_ns = schedule.tasks[schedule.edges[task.binding].from].end_ns;
  const auto end = std::min<std::size_t>(schedule.tasks.size(), wake + 256);
  for (std::size_t i = wake + 1; i < end; ++i) {
    const Task& next = schedule.tasks[i];
    if (next.part == Part::work) return std::max(0.0, static_cast<double>(next.start_ns - from_ns));
  }
  return 0;
}

}  // namespace

void find_launch_bound(const ProgramCase& program, ProgramFindings& findings) {
  const Excerpt& excerpt = program.excerpt;
  const Schedule& schedule = excerpt.schedule;
  if (!excerpt.has_steps) return;
  Replay replay = program.replay();
  std::vector<bool> captured(schedule.requests.size());
  int first = 0, launches = 0;
  const auto close = [&](int end) {
    if (launches >= 3) {
      capture(schedule, replay, first, end);
      std::fill(captured.begin() + first, captured.begin() + end, true);
    }
    first = end;
    launches = 0;
  };
  for (int i = 0; i < std::ssize(schedule.requests); ++i) {
    const Request& request = schedule.requests[i];
    const Task& call = schedule.tasks[schedule.first_tasks[i]];
    const bool fits = can_be_captured(program, request);
    const bool follows_own_work =
        call.part == Part::call &&
        schedule.own_code_ns(call) > (program.is_pytorch ? pytorch_dispatch_ns : dispatch_ns);
    if (!fits || follows_own_work) close(i);
    if (!fits) first = i + 1;
    if (fits && !request.work.empty()) ++launches;
  }
  close(static_cast<int>(schedule.requests.size()));

  Sites sites(excerpt);
  double work_ns = 0, late = 0;
  excerpt.for_each_task([&](int, const Task& task) {
    if (task.part != Part::work || !captured[task.request]) return;
    sites.add(schedule.requests[task.request], 1);
    work_ns += static_cast<double>(task.end_ns - task.start_ns);
    late += schedule.is_bound_by(task, Link::launch) ? 1 : 0;
  });
  const double saved_ns = program.saved_ns(replay);
  // A graph is much work for a few per cent, and long kernels that are seldom late have
  // another cause.
  const double least_share =
      late >= 0.25 * sites.count || work_ns < 30'000 * sites.count ? 0.05 : 0.15;
  if (sites.count == 0 || saved_ns < least_share * excerpt.duration_ns()) return;
  findings.push_back(
      {"launch_bound", "The step is many short launches, and the GPU idles between them.",
       fmt::format(
           "The host launches {}, and a launch runs for {} on average. {}",
           program.how_often(sites.count), format_duration(work_ns / sites.count),
           late >= 0.05 * sites.count
               ? fmt::format("The GPU waits for the host before {} of them while it is traced.",
                             format_percent(100 * late / sites.count))
               : "The gaps between them are shorter in a graph."),
       program.is_pytorch
           ? "Replay the step as a CUDA graph: torch.compile(mode=\"reduce-overhead\"), or "
             "torch.cuda.graph."
           : "Capture the launches once with cudaStreamBeginCapture, and replay them with "
             "cudaGraphLaunch. Put several short steps into one graph.",
       sites.origin(), saved_ns});
}

void find_waits(const ProgramCase& program, ProgramFindings& findings) {
  const Excerpt& excerpt = program.excerpt;
  const Schedule& schedule = excerpt.schedule;
  const std::vector<Wait> waits = classify_waits(schedule);
  for (const Wait why : {Wait::needless, Wait::for_a_value}) {
    const auto is_it = [&](const Task& task) {
      return task.part == Part::wake && waits[task.request] == why;
    };
    Sites sites(excerpt);
    excerpt.for_each_task([&](int index, const Task& task) {
      // PyTorch reads a value with a copy and a synchronisation. They count as one wait.
      const bool is_second = task.request > 0 && waits[task.request - 1] == why &&
                             !schedule.requests[task.request - 1].work.empty();
      if (!is_it(task) || (is_second && schedule.requests[task.request].work.empty())) return;
      sites.add(schedule.requests[task.request], idle_after(schedule, index));
    });
    if (sites.count == 0) continue;
    Replay replay = program.replay();
    for (int i = 0; i < std::ssize(schedule.tasks); ++i) {
      if (!is_it(schedule.tasks[i])) continue;
      replay.cut(i, Link::wait);
      replay.limit_lags(i, Link::inside, 0);
      for (int own = schedule.first_tasks[schedule.tasks[i].request]; own < i; ++own) {
        replay.set_duration(own, 0);
        replay.limit_lags(own, Link::queue, 0);
        replay.limit_lags(own, Link::launch, 0);
      }
    }
    const std::string evidence = fmt::format(
        "It waits {}, in {}, and the GPU then idles for {}.{}", program.how_often(sites.count),
        program.function(sites.heaviest()), program.time(sites.total), sites.others());
    if (why == Wait::needless) {
      findings.push_back(
          {"needless_sync", "The host waits for the GPU, and then copies nothing back.", evidence,
           "The stream keeps the launches in order without it. Remove the wait, unless the host "
           "reads a timer or mapped memory there, or hands the data to another process.",
           sites.origin(), program.saved_ns(replay)});
    } else {
      findings.push_back(
          {"read_back", "The host waits to read a small result, and the GPU runs dry meanwhile.",
           evidence,
           program.is_pytorch
               ? "Keep the value in a tensor on the GPU. Call .item(), print it or branch on it "
                 "only every so many steps."
               : "Keep the value on the GPU, test it only every so many steps, or copy it to "
                 "pinned memory with cudaMemcpyAsync and read it a step later.",
           sites.origin(), program.saved_ns(replay)});
    }
  }
}

void find_allocations(const ProgramCase& program, ProgramFindings& findings) {
  const Excerpt& excerpt = program.excerpt;
  const Schedule& schedule = excerpt.schedule;
  if (!excerpt.has_steps) return;
  Sites sites(excerpt);
  bool frees = false;
  excerpt.for_each_task([&](int, const Task& task) {
    const Request& request = schedule.requests[task.request];
    if (task.part != Part::call || !allocates(program, request)) return;
    sites.add(request, static_cast<double>(duration_of(request.call)));
    frees = frees || request.kind == CallKind::release;
  });
  // A cache that is still filling allocates now and then.
  if (excerpt.mean(sites.count) < 0.5) return;
  Replay replay = program.replay();
  for (int i = 0; i < std::ssize(schedule.tasks); ++i) {
    if (!allocates(program, schedule.requests[schedule.tasks[i].request])) continue;
    replay.set_duration(i, 0);
    replay.limit_lags(i, Link::inside, 0);
    replay.cut(i, Link::wait);
  }
  findings.push_back(
      {"allocation_in_step", "The step allocates or frees memory.",
       fmt::format("It does so {}, with calls such as {}, which take {}{}.{}",
                   program.how_often(sites.count), program.function(sites.heaviest()),
                   program.time(sites.total),
                   frees ? " (a free first waits until the GPU is idle)" : "", sites.others()),
       program.is_pytorch
           ? "Do not call torch.cuda.empty_cache() in the step. If sizes vary, set "
             "PYTORCH_ALLOC_CONF=expandable_segments:True."
           : "Allocate once before the loop, or use cudaMallocAsync and cudaFreeAsync with a pool "
             "that keeps its memory.",
       sites.origin(), program.saved_ns(replay)});
}

}  // namespace kanalyze::analysis
