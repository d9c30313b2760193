#include "report/survey/trace.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ostream>
#include <utility>

#include "model/names.hpp"
#include "report/json/writer.hpp"

namespace kanalyze::report {
namespace {

using activity::Event;
using activity::Kind;

// The format knows only threads, so a stream is shown as one, with an id above any that Linux
// gives.
constexpr std::int64_t first_made_up_id = std::int64_t{1} << 22;

std::string microseconds(std::int64_t ns) { return fmt::format("{}.{:03}", ns / 1000, ns % 1000); }

/// A line of the timeline. Slices on it must not overlap, so a stream may need several.
struct TraceRow {
  std::int64_t id, end_ns;
};

class ProcessTrace {
 public:
  ProcessTrace(std::ostream& out, const activity::Process& process, std::int64_t& next_id)
      : out_(out), pid_(process.pid), next_id_(next_id) {
    std::vector<std::string> kernels;
    kernels.reserve(process.kernels.size());
    for (const std::string& mangled : process.kernels) kernels.push_back(kernel_name(mangled));
    for (const std::string& label : short_names(kernels)) kernels_.push_back(json_string(label));
    for (const std::string& name : process.functions) functions_.push_back(json_string(name));
    name("process_name", pid_, process.rank ? fmt::format("rank {}", *process.rank) : "process");
  }

  void add(const Event& event) {
    switch (event.kind) {
      case Kind::kernel:
        return slice(event, "kernel", kernels_[event.name], row_for(event));
      case Kind::copy:
        return slice(
            event, "copy",
            fmt::format("\"{}{}\"",
                        activity::direction_names[static_cast<std::size_t>(event.direction)],
                        event.pageable ? " (pageable)" : ""),
            row_for(event));
      case Kind::call:
        return slice(event, "call", functions_[event.name], event.lane);
      case Kind::loading:
        return slice(event, "loading", "\"load code\"", row_for(event));
      case Kind::memory:
        return memory(event);
      default:
        return;
    }
  }

 private:
  void name(const char* what, std::int64_t id, const std::string& text) {
    out_ << fmt::format(
        ",\n"
        R"({{"ph":"M","name":"{}","pid":{},"tid":{},"args":{{"name":"{}"}}}})",
        what, pid_, id, text);
  }

  std::int64_t row_for(const Event& event) {
    const std::string title =
        event.on_gpu() ? fmt::format("GPU {} stream {}", event.device, event.lane) : "CUDA loader";
    std::vector<TraceRow>& rows = rows_[title];
    auto row =
        std::ranges::find_if(rows, [&](const TraceRow& r) { return r.end_ns <= event.start_ns; });
    if (row == rows.end()) {
      row = rows.insert(row, {next_id_++, 0});
      name("thread_name", row->id, title);
    }
    row->end_ns = event.end_ns;
    return row->id;
  }

  void slice(const Event& event, const char* category, const std::string& title, std::int64_t row) {
    out_ << fmt::format(
        ",\n"
        R"({{"ph":"X","cat":"{}","name":{},"pid":{},"tid":{},"ts":{},"dur":{},)"
        R"("args":{{"correlation":{}{}}}}})",
        category, title, pid_, row, microseconds(event.start_ns),
        microseconds(event.end_ns - event.start_ns), event.correlation,
        event.kind == Kind::copy ? fmt::format(",\"bytes\":{}", event.amount) : "");
  }

  void memory(const Event& event) {
    out_ << fmt::format(
        ",\n"
        R"({{"ph":"C","name":"GPU {} memory","pid":{},"ts":{},"args":{{"bytes":{}}}}})",
        event.device, pid_, microseconds(event.start_ns),
        memory_bytes_[event.device] += event.amount);
  }

  std::ostream& out_;
  std::int64_t pid_;
  std::int64_t& next_id_;
  std::vector<std::string> kernels_, functions_;  ///< As JSON strings.
  std::map<std::string, std::vector<TraceRow>> rows_;
  std::map<int, std::int64_t> memory_bytes_;
};

/// A track keeps its last value, so one more says when that is known.
void write_counters(std::ostream& out, const activity::Run& run, int device,
                    const CounterTrack& track) {
  // Beside the kernels of the first process that uses this GPU.
  const auto owner = std::ranges::find_if(run.processes, [&](const activity::Process& process) {
    return std::ranges::any_of(process.devices,
                               [&](auto& entry) { return entry.second == device; });
  });
  if (owner == run.processes.end()) return;
  const auto write = [&](std::int64_t time_ns, std::string_view name, double value) {
    out << fmt::format(
        ",\n"
        R"({{"ph":"C","name":"GPU {}","pid":{},"ts":{},"args":{{"{}":{}}}}})",
        device, owner->pid, microseconds(std::max<std::int64_t>(0, time_ns - run.start_ns)), name,
        value);
  };
  bool sampled = false;
  track([&](std::int64_t time_ns, const char* name, double pct) {
    const bool is_known = !std::isnan(pct);
    if (std::exchange(sampled, is_known) != is_known) write(time_ns, "sampled", is_known ? 1 : 0);
    if (is_known) write(time_ns, name, pct);
  });
}

}  // namespace

void write_trace(std::ostream& out, const activity::Run& run,
                 const std::map<int, CounterTrack>& counters) {
  out << R"({"displayTimeUnit":"ns","traceEvents":[)"
         "\n"
      << R"({"ph":"i","s":"g","name":"program starts","pid":0,"tid":0,"ts":0})";
  std::int64_t next_id = first_made_up_id;
  std::vector<ProcessTrace> processes;
  processes.reserve(run.processes.size());
  for (const activity::Process& process : run.processes) {
    processes.emplace_back(out, process, next_id);
  }
  run.for_each_event([&](std::size_t process, Event event) {
    event.start_ns = std::max<std::int64_t>(0, event.start_ns - run.start_ns);
    event.end_ns = std::max<std::int64_t>(0, event.end_ns - run.start_ns);
    processes[process].add(event);
  });
  for (const auto& [device, track] : counters) write_counters(out, run, device, track);
  out << "\n]}\n";
}

}  // namespace kanalyze::report
