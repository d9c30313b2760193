#include "analysis/steps/early_starts.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>

namespace kanalyze::analysis {

using activity::Event;

activity::Run without_early_starts(activity::Run run) {
  run.for_each_event = [source = std::move(run.for_each_event),
                        processes = run.processes.size()](const activity::Run::Visitor& visit) {
    std::vector<std::unordered_map<std::uint32_t, std::int64_t>> stream_ends(processes);
    std::multimap<std::int64_t, std::pair<std::size_t, Event>> delayed;
    const auto release = [&](std::int64_t now_ns) {
      for (; !delayed.empty() && delayed.begin()->first <= now_ns; delayed.erase(delayed.begin())) {
        visit(delayed.begin()->second.first, delayed.begin()->second.second);
      }
    };
    source([&](std::size_t process, const Event& event) {
      release(event.start_ns);
      if (event.kind != activity::Kind::kernel) return visit(process, event);
      std::int64_t& end_ns = stream_ends[process][event.lane];
      // One that also ends first has not waited.
      if (event.start_ns < end_ns && end_ns <= event.end_ns) {
        delayed.emplace(end_ns, std::pair(process, event))->second.second.start_ns = end_ns;
      } else {
        visit(process, event);
      }
      end_ns = std::max(end_ns, event.end_ns);
    });
    release(INT64_MAX);
  };
  return run;
}

}  // namespace kanalyze::analysis
