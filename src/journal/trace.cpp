// Puts the events of all journals in order.
#include <algorithm>
#include <fstream>

#include "journal/reader.hpp"
#include "kanalyze/error.hpp"

namespace kanalyze::journal {
namespace {

namespace fs = std::filesystem;
using activity::Event;

struct Chunk : EventBlock {
  std::size_t process;
};

/// At one moment, memory is freed before any is taken, so that no false peak arises.
bool before(const Event& a, const Event& b) {
  if (a.start_ns != b.start_ns) return a.start_ns < b.start_ns;
  return a.end_ns != b.end_ns ? a.end_ns > b.end_ns : a.amount < b.amount;
}

/// A chunk in memory, with its next event last.
struct OpenChunk {
  std::size_t process;
  std::vector<Event> events;
};

OpenChunk load(const fs::path& path, const Chunk& chunk) {
  std::vector<Event> events(chunk.count);
  std::ifstream in(path, std::ios::binary);
  in.seekg(static_cast<std::streamoff>(chunk.offset));
  if (!in.read(reinterpret_cast<char*>(events.data()),
               static_cast<std::streamsize>(chunk.count * sizeof(Event)))) {
    throw Error("cannot read " + path.string() +
                    " again. Set TMPDIR to a folder that nothing "
                    "clears during the run.",
                exit_status::not_measured);
  }
  std::ranges::stable_sort(events, before);
  std::ranges::reverse(events);
  return {chunk.process, std::move(events)};
}

/// Merges the chunks, which are ordered by start. Only those that span the present moment are in
/// memory, and each covers a short time, so memory does not grow with the run.
void merge(const std::vector<fs::path>& paths, const std::vector<Chunk>& chunks,
           const activity::Run::Visitor& visit) {
  const auto later = [](const OpenChunk& a, const OpenChunk& b) {
    return before(b.events.back(), a.events.back());
  };
  std::vector<OpenChunk> heap;
  auto next = chunks.begin();
  while (next != chunks.end() || !heap.empty()) {
    if (next != chunks.end() &&
        (heap.empty() || next->start_ns <= heap[0].events.back().start_ns)) {
      heap.push_back(load(paths[next->process], *next));
      ++next;
    } else {
      std::ranges::pop_heap(heap, later);
      visit(heap.back().process, heap.back().events.back());
      heap.back().events.pop_back();
      if (heap.back().events.empty()) {
        heap.pop_back();
        continue;
      }
    }
    std::ranges::push_heap(heap, later);
  }
}

}  // namespace

activity::Run trace_of(const Journals& journals) {
  activity::Run run;
  std::vector<fs::path> paths;
  std::vector<Chunk> chunks;
  for (const ProcessJournal& process : journals) {
    const Process& header = process.header;
    std::map<int, int> devices;
    for (const auto& [ordinal, gpu] : process.gpus)
      devices[ordinal] = add_device(run.devices, gpu.device);
    for (const int ordinal : process.traced_gpus) {
      // A process can end before it has described a GPU that it used.
      if (!devices.contains(ordinal))
        devices[ordinal] = add_device(run.devices, {.ordinal = ordinal, .name = "unknown GPU"});
    }
    run.processes.push_back({header.pid, header.rank, header.world_size, process.traced_kernels,
                             process.traced_functions, devices,
                             process.end.has_value() || process.reached_limit(),
                             process.traced_shapes});
    for (const EventBlock& block : process.events) chunks.push_back({block, paths.size()});
    if (process.end) chunks.push_back({*process.end, paths.size()});
    paths.push_back(process.path);
  }
  std::ranges::stable_sort(chunks, {}, &Chunk::start_ns);
  if (!chunks.empty()) run.start_ns = chunks.front().start_ns;
  for (const Chunk& chunk : chunks) run.end_ns = std::max(run.end_ns, chunk.end_ns);
  run.for_each_event = [paths, chunks = std::move(chunks)](const activity::Run::Visitor& visit) {
    merge(paths, chunks, visit);
  };
  return run;
}

}  // namespace kanalyze::journal
