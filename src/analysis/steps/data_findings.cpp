// Findings about data on the move: between the host and the GPU, and through DRAM between kernels.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>

#include "analysis/steps/findings.hpp"
#include "base/units.hpp"

namespace kanalyze::analysis {
namespace {

using activity::Direction;
using activity::Event;
using Link = Schedule::Link;
using Part = Schedule::Part;
using Task = Schedule::Task;

// Below this a copy's time is latency, which pinned memory does not change.
constexpr std::int64_t large_bytes = 256 << 10;
// What a large pinned copy reaches of the link's nominal rate, on an H100 with PCIe 5.
constexpr double link_efficiency = 0.85;
// A shorter kernel's time is its launch rather than its data.
constexpr std::int64_t streaming_ns = 8000;

bool is_large_transfer(const Task& task) {
  const Event& copy = *task.event;
  return copy.kind == activity::Kind::copy && copy.amount >= large_bytes &&
         (copy.direction == Direction::host_to_device ||
          copy.direction == Direction::device_to_host);
}

/// With the time for which the driver moves pageable data to or from its own pinned buffer.
double copy_ns(const Schedule& schedule, const Task& task) {
  std::int64_t from_ns = task.start_ns, to_ns = task.end_ns;
  if (const Request& request = schedule.requests[task.request];
      task.event->pageable && request.has_call() && task.binding != Schedule::none) {
    from_ns -= std::max<std::int64_t>(0, schedule.edges[task.binding].lag_ns);
    to_ns = std::max(to_ns, request.call.end_ns);
  }
  return static_cast<double>(to_ns - from_ns);
}

/// From the program's own pinned copies if it has any, and else from the link.
Number pinned_bytes_per_s(const ProgramCase& program) {
  double bytes = 0, ns = 0;
  for (const Task& task : program.excerpt.schedule.tasks) {
    if (!is_large_transfer(task) || task.event->pageable || task.event->amount < 4 * large_bytes)
      continue;
    bytes += static_cast<double>(task.event->amount);
    ns += static_cast<double>(task.end_ns - task.start_ns);
  }
  if (ns > 0) return bytes / ns * 1e9;
  return program.pcie_bytes_per_s ? Number(*program.pcie_bytes_per_s * link_efficiency) : Number();
}

/// Gives the pageable or the pinned copies the time `bytes_per_s` implies, with no staging.
double saved_by_copies(const ProgramCase& program, bool pageable, double bytes_per_s) {
  const Schedule& schedule = program.excerpt.schedule;
  Replay replay = program.replay();
  for (int i = 0; i < std::ssize(schedule.tasks); ++i) {
    const Task& task = schedule.tasks[i];
    if (!is_large_transfer(task) || task.event->pageable != pageable) continue;
    const auto ns =
        static_cast<std::int64_t>(static_cast<double>(task.event->amount) / bytes_per_s * 1e9);
    replay.set_duration(i, std::min(ns, task.end_ns - task.start_ns));
    replay.limit_lags(i, Link::launch, schedule.usual_launch_ns);
    replay.limit_lags(i, Link::queue, 5 * schedule.usual_queue_ns);
    if (const int last = schedule.first_tasks[task.request + 1] - 1; last > i) {
      replay.set_lags(last, Link::wait, std::clamp<std::int64_t>(schedule.usual_wait_ns, 0, 5000));
      replay.limit_lags(last, Link::inside, 0);
    }
  }
  return program.saved_ns(replay);
}

/// The number after `marker` in `name`.
std::optional<int> number_after(std::string_view name, std::string_view marker) {
  const std::size_t at = name.find(marker);
  int number = 0;
  if (at == std::string_view::npos) return std::nullopt;
  std::from_chars(name.data() + at + marker.size(), name.data() + name.size(), number);
  return number > 0 ? std::optional(number) : std::nullopt;
}

bool is_foreach(const SurveyGroup& group) {
  return group.kernel.find("multi_tensor_apply_kernel") != std::string::npos;
}

/// How many arrays an elementwise kernel reads and writes. Zero for another kind of kernel.
double passes_of(const SurveyGroup& group, const activity::Shape* shape) {
  const std::string& name = group.kernel;
  const auto has = [&](const char* word) { return name.find(word) != std::string::npos; };
  // A fill reads nothing, and a fused optimiser is what the advice asks for.
  if (has("FillFunctor") || has("Fused") || has("distribution_")) return 0;
  if (is_foreach(group)) {
    // Its lists include the result's, which is also read if the operation is in place.
    const int lists = number_after(name, "Metadata<").value_or(1);
    return lists + (lists == 2 && has("UnaryOp") ? 0 : 1);
  }
  if (has("elementwise_kernel")) {
    if (const auto arrays = number_after(name, "array<char*, ")) return *arrays;
    return has("direct_copy") || has("UnaryFunctor") ? 2 : 3;
  }
  if (name.starts_with("cupy_") && name.find("__") != std::string::npos) {
    // An elementwise kernel's name ends with the types of its arguments, scalars as "float".
    const std::string_view types = std::string_view(name).substr(name.find("__") + 1);
    return std::clamp<double>(static_cast<double>(std::ranges::count(types, '_')), 2, 3);
  }
  if (has("transform_kernel") || has("__transform::")) return 2.5;
  // Of any other kernel only samples can tell: it streams, and writes in proportion to its reads.
  if (!group.sampled || shape == nullptr || shape->shared_bytes > 0) return 0;
  const Sampled& sampled = *group.sampled;
  const double written = sampled.dram_write_bytes.value_or(0);
  const double passes = written > 0 ? 1 + sampled.dram_read_bytes.value_or(0) / written : 0;
  return sampled.dram_pct > 60 && passes > 1.7 && passes < 4.5 ? passes : 0;
}

/// One operation of a chain. PyTorch splits one on a list of tensors into several launches.
struct Stage {
  const SurveyGroup* group;
  double passes, ns = 0;
  std::vector<int> tasks;
};
using Chain = std::vector<Stage>;

/// The records do not say which memory a kernel touches. Arrays of one size are the sign.
bool passes_on(const Stage& first, const Stage& second) {
  const double ratio = (first.ns / first.passes) / (second.ns / second.passes);
  return ratio > 0.4 && ratio < 2.5 && is_foreach(*first.group) == is_foreach(*second.group);
}

std::vector<Chain> chains_of(const ProgramCase& program) {
  const Excerpt& excerpt = program.excerpt;
  std::map<int, double> passes;
  std::map<std::uint32_t, Chain> streams;  // Other work is a stage of no passes.
  for (int i = 0; i < std::ssize(excerpt.schedule.tasks); ++i) {
    const Task& task = excerpt.schedule.tasks[i];
    if (task.part != Part::work) continue;
    const Event& work = *task.event;
    Stage next{nullptr, 0};
    if (work.kind == activity::Kind::kernel) {
      const int index = program.grouping.of(program.process, work);
      next.group = &program.survey.groups[index];
      const auto* shape = work.shape > 0 ? &excerpt.process.shapes[work.shape - 1] : nullptr;
      if (!passes.contains(index)) passes[index] = passes_of(*next.group, shape);
      const bool streams_data = duration_of(work) >= streaming_ns || is_foreach(*next.group);
      next.passes = streams_data ? passes[index] : 0;
    }
    Chain& stages = streams[work.lane];
    const bool goes_on =
        !stages.empty() &&
        (next.passes == 0 ? stages.back().passes == 0
                          : stages.back().passes > 0 && is_foreach(*next.group) &&
                                stages.back().group->mangled == next.group->mangled);
    if (!goes_on) stages.push_back(next);
    if (next.passes == 0) continue;
    stages.back().ns += static_cast<double>(duration_of(work));
    stages.back().tasks.push_back(i);
  }
  // A chain that went on into the next step would have no end.
  std::vector<bool> starts_step(excerpt.schedule.requests.size() + 1);
  for (const StepSpan& span : excerpt.spans)
    starts_step[span.first_request] = starts_step[span.end_request] = true;
  std::vector<Chain> chains;
  for (auto& [lane, stages] : streams) {
    Chain chain;
    stages.push_back({nullptr, 0});
    for (Stage& stage : stages) {
      const bool links = stage.passes > 0 && !chain.empty() && passes_on(chain.back(), stage) &&
                         !starts_step[excerpt.schedule.tasks[stage.tasks[0]].request];
      if (!links && chain.size() > 1) chains.push_back(chain);
      if (!links) chain.clear();
      if (stage.passes > 0) chain.push_back(std::move(stage));
    }
  }
  return chains;
}

/// Each link saves the write of its array and the read that follows, and a launch.
void fuse(const Schedule& schedule, const Chain& chain, Replay& replay) {
  for (const Stage& stage : chain) {
    const bool is_first = &stage == &chain.front();
    const double spared = (is_first ? 0 : 1) + (&stage == &chain.back() ? 0 : 1);
    const double left = std::max(0.0, 1 - spared / stage.passes);
    for (const int i : stage.tasks) {
      const Task& task = schedule.tasks[i];
      replay.set_duration(i, std::llround(left * static_cast<double>(task.end_ns - task.start_ns)));
      if (!is_first) replay.limit_lags(i, Link::queue, 0);
    }
  }
}

std::string outline(const Chain& chain) {
  constexpr std::size_t most_named = 4;
  std::vector<std::string_view> labels;
  for (const Stage& stage : chain) {
    if (labels.size() < most_named) labels.push_back(stage.group->label);
  }
  return fmt::format(
      "{}{}", fmt::join(labels, ", then "),
      chain.size() > most_named ? fmt::format(", and {} more", chain.size() - most_named) : "");
}

}  // namespace

void find_slow_copies(const ProgramCase& program, ProgramFindings& findings) {
  const Excerpt& excerpt = program.excerpt;
  for (const bool pageable : {true, false}) {
    Sites sites(excerpt);
    double bytes = 0;
    std::map<Direction, double> direction_ns;
    excerpt.for_each_task([&](int, const Task& task) {
      if (!is_large_transfer(task) || task.event->pageable != pageable) return;
      const Request& request = excerpt.schedule.requests[task.request];
      const double ns = copy_ns(excerpt.schedule, task);
      sites.add(request, ns);
      bytes += static_cast<double>(task.event->amount);
      direction_ns[task.event->direction] += ns;
    });
    if (sites.total <= 0) continue;
    const std::string evidence =
        fmt::format("The host copies {} {}, at {}, which takes {}.{}",
                    (sites.count > 1 ? "about " : "") + format_bytes(bytes / sites.count),
                    program.how_often(sites.count), format_bandwidth(bytes / sites.total * 1e9),
                    program.time(sites.total), sites.others());
    if (const Number rate = pinned_bytes_per_s(program); pageable && rate) {
      // Pinning costs about as much as a copy from pageable memory, so it pays only with reuse.
      if (!excerpt.has_steps && sites.count < 8) continue;
      findings.push_back(
          {"pageable_copy", "Copies go through pageable memory, which is slow and blocks the host.",
           fmt::format("{} Pinned memory would reach about {}.", evidence, format_bandwidth(rate)),
           program.is_pytorch
               ? "Use pinned tensors (pin_memory=True, also in a DataLoader), and copy with "
                 "non_blocking=True."
               : "Allocate the host's buffer once with cudaMallocHost, or pin it with "
                 "cudaHostRegister.",
           sites.origin(), saved_by_copies(program, true, *rate)});
    } else if (!pageable && excerpt.has_steps) {
      // Hidden copies still take their time on the link.
      const double link_ns = excerpt.mean(std::max(direction_ns[Direction::host_to_device],
                                                   direction_ns[Direction::device_to_host]));
      findings.push_back(
          {"unhidden_copy", "Kernels wait for copies that could run beside them.", evidence,
           "Copy on a stream of its own into a second buffer, so that the next step's data moves "
           "while this step computes. That needs data that does not depend on this step's result.",
           sites.origin(),
           std::min(saved_by_copies(program, false, 1e18), excerpt.duration_ns() - link_ns)});
    }
  }
}

void find_fusable_chains(const ProgramCase& program, ProgramFindings& findings) {
  constexpr std::size_t most_replayed = 4;
  const Excerpt& excerpt = program.excerpt;
  const Schedule& schedule = excerpt.schedule;
  const std::vector<bool> counts = excerpt.tasks_of_spans();

  // The chains that one change would mend: those that begin at one place, or else are alike.
  struct Family {
    std::vector<const Chain*> chains;
    const Chain* longest = nullptr;
    double count = 0, ns = 0, longest_ns = 0;
  };
  const std::vector<Chain> chains = chains_of(program);
  std::map<std::pair<Place, std::string>, Family> by_place;
  for (const Chain& chain : chains) {
    const int first = chain[0].tasks[0];
    const Place place = place_of(excerpt.origin_of(*schedule.tasks[first].event));
    const bool by_line = !std::get<0>(place).empty();
    Family& family = by_place[{by_line ? place : Place(), by_line ? "" : outline(chain)}];
    family.chains.push_back(&chain);
    if (!counts[first]) continue;
    double ns = 0;
    for (const Stage& stage : chain) ns += stage.ns;
    ++family.count;
    family.ns += ns;
    if (ns > family.longest_ns) family.longest = &chain;
    family.longest_ns = std::max(family.longest_ns, ns);
  }
  std::vector<const Family*> families;
  for (const auto& [key, family] : by_place) {
    if (family.longest != nullptr) families.push_back(&family);
  }
  std::ranges::stable_sort(families, std::greater(), &Family::ns);
  if (families.size() > most_replayed) families.resize(most_replayed);

  for (const Family* family : families) {
    Replay replay = program.replay();
    for (const Chain* chain : family->chains) fuse(schedule, *chain, replay);
    const Chain& chain = *family->longest;
    const Origin* origin = excerpt.origin_of(*schedule.tasks[chain[0].tasks[0]].event);
    const char* advice = is_foreach(*chain[0].group)
                             ? "If this is an optimiser's step, construct it with fused=True."
                         : program.is_pytorch
                             ? "If each works on the last one's result, compile this code "
                               "with torch.compile, or use a fused operator."
                             : "If each works on the last one's result, fuse them into one "
                               "kernel that keeps the value in a register.";
    findings.push_back(
        {"fusable_chain",
         fmt::format("{} elementwise operations in a row each read and write whole arrays.",
                     chain.size()),
         fmt::format("Such a chain runs {}, and takes {}: {}.", program.how_often(family->count),
                     program.time(family->ns), outline(chain)),
         advice, origin != nullptr ? std::optional(*origin) : std::nullopt,
         program.saved_ns(replay)});
  }
}

}  // namespace kanalyze::analysis
