#include "run/origins/region.hpp"

#include <algorithm>

namespace kanalyze::run {
namespace {

using activity::Event;
using activity::Kind;
using Span = std::array<std::int64_t, 2>;
using Spans = std::vector<Span>;  ///< In order, and apart.

// The GPU takes a few microseconds from one queued kernel to the next.
constexpr std::int64_t queue_gap_ns = 20'000;

/// `span` starts no earlier than the last.
void append(Spans& spans, Span span, std::int64_t bridged_ns = 0) {
  if (span[1] <= span[0]) return;
  if (!spans.empty() && span[0] <= spans.back()[1] + bridged_ns) {
    spans.back()[1] = std::max(spans.back()[1], span[1]);
  } else {
    spans.push_back(span);
  }
}

Spans joined(const Spans& some, const Spans& others) {
  Spans all(some.size() + others.size()), result;
  std::ranges::merge(some, others, all.begin());
  for (const Span& span : all) append(result, span);
  return result;
}

Spans without(const Spans& spans, const Spans& holes) {
  Spans result;
  auto hole = holes.begin();
  for (auto [start, end] : spans) {
    while (hole != holes.end() && (*hole)[1] <= start) ++hole;
    for (auto next = hole; next != holes.end() && (*next)[0] < end; ++next) {
      append(result, {start, (*next)[0]});
      start = (*next)[1];
    }
    append(result, {start, end});
  }
  return result;
}

Spans drains_of(const Spans& region, const Spans& host) {
  Spans drains = without(region, host);
  std::erase_if(drains, [&](const Span& span) {
    return !std::ranges::binary_search(region, span[1], {}, [](const Span& s) { return s[1]; });
  });
  return drains;
}

class ProcessRegion {
 public:
  ProcessRegion(const journal::ProcessJournal& process, const activity::Run& run) {
    const auto& marks = process.origins.region_marks;
    if (marks.empty() && !process.traced_kernels.empty()) host = {{run.start_ns, run.end_ns}};
    for (std::size_t i = 0; i < marks.size(); ++i) {
      if (!marks[i].inside) continue;
      // A range that is never closed ends with its process.
      const std::int64_t last_ns =
          process.end && marks[i].time_ns != 0 ? process.end->end_ns : run.end_ns;
      append(host, {std::max(marks[i].time_ns, run.start_ns),
                    i + 1 < marks.size() ? marks[i + 1].time_ns : last_ns});
    }
    for (const journal::Site& site : process.origins.sites) outside_.push_back(site.outside);
  }

  /// The end of the host's stay in the region that began by then, or zero.
  [[nodiscard]] std::int64_t host_leaves(std::int64_t time_ns) const {
    const auto after = std::ranges::upper_bound(host, Span{time_ns, INT64_MAX});
    return after != host.begin() && time_ns < (*std::prev(after))[1] ? (*std::prev(after))[1] : 0;
  }

  [[nodiscard]] bool holds(const Event& event) const {
    const bool has_site = event.origin > 0 && event.origin <= outside_.size();
    if (has_site && outside_[event.origin - 1]) return false;
    return (has_site && event.on_gpu()) || host_leaves(event.start_ns) != 0;
  }

  Spans host;

 private:
  std::vector<bool> outside_;
};

void visit_inside(const activity::Run& whole, const std::vector<ProcessRegion>& regions, Span span,
                  const activity::Run::Visitor& visit) {
  std::vector<std::vector<std::int64_t>> instances;
  instances.reserve(whole.processes.size());
  for (const auto& process : whole.processes) instances.emplace_back(process.kernels.size());
  whole.for_each_event([&](std::size_t process, Event event) {
    if (event.kind == Kind::kernel) event.amount = ++instances[process][event.name];
    if (event.on_gpu() || event.kind == Kind::call || event.kind == Kind::loading) {
      if (!regions[process].holds(event)) return;
      // A call in which kanalyze held the program ends where that began.
      if (!event.on_gpu())
        event.end_ns = std::min(event.end_ns, regions[process].host_leaves(event.start_ns));
    } else if (event.start_ns > span[1] && event.kind != Kind::dropped &&
               event.kind != Kind::finish && event.kind != Kind::order) {
      return;
    }
    event.start_ns = std::clamp(event.start_ns, span[0], span[1]);
    event.end_ns = std::clamp(event.end_ns, span[0], span[1]);
    visit(process, event);
  });
}

}  // namespace

bool keep_region(activity::Run& run, const journal::Journals& journals) {
  const auto is_marked = [](const auto& process) { return !process.origins.region_marks.empty(); };
  if (std::ranges::none_of(journals, is_marked)) return true;
  std::vector<ProcessRegion> regions;
  regions.reserve(journals.size());
  Spans host, work, queue, other_work;
  for (const auto& process : journals) host = joined(host, regions.emplace_back(process, run).host);
  run.for_each_event([&](std::size_t process, const Event& event) {
    if (!event.on_gpu()) return;
    const bool inside = regions[process].holds(event);
    append(inside ? work : other_work, {event.start_ns, event.end_ns});
    if (inside) append(queue, {event.start_ns, event.end_ns}, queue_gap_ns);
  });
  if (work.empty()) return false;
  Spans region = joined(without(joined(host, queue), other_work), work);
  const Span span{region.front()[0], region.back()[1]};
  run.for_each_event = [whole = run, regions = std::move(regions), span](const auto& visit) {
    visit_inside(whole, regions, span, visit);
  };
  run.start_ns = span[0];
  run.end_ns = span[1];
  run.drains = drains_of(region, host);
  run.region = std::move(region);
  return true;
}

}  // namespace kanalyze::run
