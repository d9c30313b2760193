#include "saved/capture.hpp"

#include <fmt/format.h>

#include <cstring>
#include <set>

#include "base/log.hpp"
#include "replay/host_memory.hpp"
#include "replay/reach.hpp"
#include "saved/crew.hpp"

namespace kanalyze::saved {
namespace {

using replay::Address;
using replay::Memory;
using replay::Refusal;
using replay::Region;
using replay::Span;

bool is_readable(const Region& region) {
  return region.span.bytes > 0 && region.kind != Memory::untracked &&
         (region.writable || region.kind == Memory::device) && !replay::has_been_freed(region);
}

void download(replay::Gpu& gpu, Span span, std::byte* to) {
  gpu.run(replay::Copy::linear(replay::address_of(to), span.address, span.bytes));
}

/// Follows pointers from allocation to allocation.
class Search {
 public:
  Search(replay::Gpu& gpu, const replay::MemoryMap& map) : gpu_(gpu), map_(map), all_(map.all()) {
    for (std::size_t i = 0; i < all_.size(); ++i) {
      // A pointer to just past an array is one to that array, unless another starts there.
      Span span = all_[i]->span;
      if (i + 1 == all_.size() || all_[i + 1]->span.address > span.end()) ++span.bytes;
      targets_.push_back(span);
    }
  }

  void add(const Region* region) {
    if (region != nullptr && found_.insert(region).second) pending_.push_back(region);
  }

  void add(Address word) {
    const Region* inside = map_.find(word);
    const Region* above = map_.just_above(word);
    if (inside == nullptr) {
      add(map_.find(word - 1));
      add(above);
      return;
    }
    add(inside);
    // It may also be one to just past the array before, or to before an array that starts at 1.
    // Allocations often touch, so a large neighbour needs better evidence than a small one.
    const auto is_small = [](const Region* region) {
      return region != nullptr && region->span.bytes <= chunk_bytes / 2;
    };
    if (is_small(map_.find(word - 1))) add(map_.find(word - 1));
    constexpr Address array_alignment = 256;
    if (is_small(above) || word % array_alignment != 0) add(above);
  }

  std::set<const Region*> close() && {
    // Each step costs a launch, and a list with an allocation for each node takes one a node.
    constexpr int most_steps = 64;
    for (int step = 0; !pending_.empty() && found_.size() < all_.size(); ++step) {
      if (step == most_steps) return {all_.begin(), all_.end()};
      std::vector<Span> on_device;
      for (const Region* holder : std::exchange(pending_, {})) {
        if (holder->kind == Memory::device) {
          std::ranges::copy(chunks_of(holder->span), std::back_inserter(on_device));
        } else {
          scan_on_host(holder->span);
        }
      }
      if (on_device.empty()) continue;
      for (const std::size_t i : gpu_.find_pointers(on_device, targets_)) add(all_[i]);
    }
    return std::move(found_);
  }

 private:
  void scan_on_host(Span holder) {
    std::vector<std::byte> bytes(std::min(holder.bytes, chunk_bytes));
    for (const Span chunk : chunks_of(holder)) {
      download(gpu_, chunk, bytes.data());
      gpu_.finish();
      for (const Address word : replay::possible_pointers({bytes.data(), chunk.bytes})) {
        if (word >= targets_.front().address && word < targets_.back().end()) add(map_.find(word));
      }
    }
  }

  replay::Gpu& gpu_;
  const replay::MemoryMap& map_;
  std::vector<const Region*> all_, pending_;
  std::vector<Span> targets_;
  std::set<const Region*> found_;
};

/// Structs are full of stale addresses, so only an argument that is nothing but a pointer counts.
void refuse_stray_arguments(replay::Gpu& gpu, const replay::KernelLaunch& launch,
                            const replay::MemoryMap& map) {
  int number = 0;
  for (const auto& [offset, bytes] : launch.kernel->parameters) {
    ++number;
    if (bytes != sizeof(Address) || offset + bytes > launch.arguments.size()) continue;
    for (const Address word :
         replay::possible_pointers(std::span(launch.arguments).subspan(offset, bytes))) {
      if (map.find(word) != nullptr || map.find(word - 1) != nullptr) continue;
      const auto kind = gpu.identify(word);
      if (!kind || (kind == Memory::pageable && !replay::is_writable(word))) continue;
      throw Refusal(not_saved,
                    fmt::format("Its argument {} points to {}, whose extent is not known. Put that "
                                "data in memory from cudaMalloc or cudaMallocHost.",
                                number,
                                kind == Memory::pageable ? "ordinary host memory"
                                                         : "memory that the driver allocated"));
    }
  }
}

const char* kind_name(Memory kind) {
  if (kind == Memory::pinned) return "pinned";
  if (kind == Memory::managed) return "managed";
  return kind == Memory::device ? "device" : "shared";
}

}  // namespace

Capture::Capture(replay::Gpu& gpu, Writer& writer, const replay::KernelLaunch& launch,
                 const Variables& variables, bool everything)
    : gpu_(gpu), writer_(writer) {
  const LoggedTime time("saving the input");
  replay::MemoryMap map;
  for (const Region& region : gpu.regions()) {
    if (is_readable(region)) map.add(region);
  }
  refuse_stray_arguments(gpu, launch, map);
  std::set<const Region*> reached;
  if (!everything) {
    Search search(gpu, map);
    for (const Address word : replay::possible_pointers(launch.arguments)) search.add(word);
    for (const auto& [address, name] : variables) search.add(map.find(address));
    reached = std::move(search).close();
  }
  for (const Region* region : map.all()) {
    if (everything || reached.contains(region)) {
      add(*region, variables);
    } else if (region->kind == Memory::device) {
      std::ranges::copy(chunks_of(region->span), std::back_inserter(others_));
    }
  }
  others_before_ = gpu.fingerprints(others_);
  store(false);
}

void Capture::add(const Region& region, const Variables& variables) {
  Allocation& added = allocations_.emplace_back(
      Allocation{region.span.address, region.span.bytes, kind_name(region.kind)});
  added.chunks.resize(chunks_of(region.span).size());
  if (const auto named = variables.find(added.address); named != variables.end())
    added.variable = named->second;
}

void Capture::store(bool results) {
  std::vector<Span> spans;
  std::vector<std::optional<Frame>*> frames;
  for (const bool on_device : {true, false}) {
    std::vector<Span> places;
    std::vector<Chunk*> chunks;
    for (Allocation& allocation : allocations_) {
      if ((allocation.kind == "device") != on_device) continue;
      std::ranges::copy(chunks_of({allocation.address, allocation.bytes}),
                        std::back_inserter(places));
      for (Chunk& chunk : allocation.chunks) chunks.push_back(&chunk);
    }
    const auto found = on_device ? gpu_.fingerprints(places) : gpu_.remote_fingerprints(places);
    for (std::size_t i = 0; i < found.size(); ++i) {
      Chunk& chunk = *chunks[i];
      (results ? chunk.after : chunk.before) = found[i];
      if (found[i] == replay::zeros || (results && !chunk.changed())) continue;
      spans.push_back(places[i]);
      frames.push_back(results ? &chunk.result : &chunk.data);
    }
  }

  // Only this thread may call the driver, so it copies one batch while the crew packs the other.
  std::array<Batch, 2> batches;
  std::array<Workspace, Crew::most_workers> workspaces;
  Crew crew;
  for (std::size_t next = 0, turn = 0; next < spans.size(); ++turn) {
    Batch& batch = batches[turn % 2];
    next = batch.take(spans, next);
    for (const auto& slot : batch.slots()) download(gpu_, slot.span, slot.bytes.data());
    gpu_.finish();
    crew.start(batch.slots().size(),
               [&, &slots = batch.slots()](std::size_t i, std::size_t worker) {
                 *frames[slots[i].item] = writer_.add(slots[i].bytes, workspaces[worker]);
               });
  }
  crew.wait();
}

std::vector<Allocation> Capture::finish() && {
  const LoggedTime time("saving the results");
  if (gpu_.fingerprints(others_) != others_before_) {
    throw Refusal(not_saved,
                  "It wrote to memory that no visible pointer leads to. Add --all-memory.");
  }
  store(true);
  return std::move(allocations_);
}

}  // namespace kanalyze::saved
