#include "replay/reach.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "replay/host_memory.hpp"

namespace kanalyze::replay {
namespace {

bool has_been_freed(const Region& region) {
  static const auto page_bytes = static_cast<Address>(sysconf(_SC_PAGESIZE));
  const Address first_page = region.span.address / page_bytes * page_bytes;
  return region.registered &&
         msync(host_pointer(first_page), region.span.end() - first_page, MS_ASYNC) != 0;
}

void add(Reach& reach, const Region& region) {
  if (has_been_freed(region)) return;
  if (region.kind == Memory::device) {
    reach.device.push_back(region.span.address);
  } else if (region.kind == Memory::pinned) {
    reach.pinned.push_back(region.span);
  } else {
    reach.other.insert(region.kind);
  }
}

/// Whether a replay could change something at an address that is in none of the regions.
bool matters(std::optional<Memory> kind, Address address) {
  return kind && (kind != Memory::pageable || is_writable(address));
}

bool is_whole_argument(const Launch& launch, Address word) {
  return std::ranges::any_of(launch.kernel->parameters, [&](const Kernel::Parameter& parameter) {
    return parameter.bytes == sizeof word &&
           parameter.offset + sizeof word <= launch.arguments.size() &&
           std::memcmp(&launch.arguments[parameter.offset], &word, sizeof word) == 0;
  });
}

}  // namespace

void Reach::require_private() const {
  if (other.contains(Memory::foreign) || other.contains(Memory::pageable)) {
    throw Refusal(
        "foreign_memory",
        std::string("It reaches ") +
            (other.contains(Memory::foreign) ? "peer or exported" : "pageable host") +
            " memory, which others may write during a replay. Use --replay-mode application.");
  }
}

void Reach::require_restorable() const {
  require_private();
  if (other.contains(Memory::managed)) {
    throw Refusal(needs_kernel_replay, "It reaches managed memory, which a window cannot save.");
  }
  if (!other.empty()) {
    throw Refusal(
        needs_kernel_replay,
        "It reaches memory that a graph or the driver allocated, which a window cannot save.");
  }
}

std::vector<Address> possible_pointers(std::span<const std::byte> bytes) {
  std::vector<Address> words;
  for (std::size_t at = 0; at + sizeof(Address) <= bytes.size(); at += sizeof(Address)) {
    Address word = 0;
    std::memcpy(&word, &bytes[at], sizeof word);
    // Linux maps nothing in the first 64 KiB, and user addresses have at most 56 bits.
    if (word >> 16U != 0 && word >> 56U == 0) words.push_back(word);
  }
  return words;
}

Reach direct_reach(const Launch& launch, const MemoryMap& map, Gpu& gpu) {
  std::set<const Region*> regions;
  std::vector<Address> strays;
  for (const Address word : possible_pointers(launch.arguments)) {
    if (const Region* region = map.find(word)) {
      regions.insert(region);
    } else if (map.find(word - 1) == nullptr) {  // One past an end leads nowhere.
      strays.push_back(word);
    }
  }
  Reach reach;
  for (const Address word : strays) {
    const auto kind = gpu.identify(word);
    // The padding of struct arguments is full of stale host addresses. Believe one only when the
    // kernel has been given nothing else to work on.
    const bool stale =
        kind == Memory::pageable && !regions.empty() && !is_whole_argument(launch, word);
    if (!stale && matters(kind, word)) reach.other.insert(*kind);
  }
  for (const Address word : strays) {
    // Arrays that start at 1, or at a halo's far side, are passed as a pointer to before them.
    const Region* region = map.just_above(word);
    if (region == nullptr) continue;
    // For these, believing a stale word in a struct could cost the measurement.
    const bool shared = region->kind == Memory::pinned || region->kind == Memory::foreign;
    if (!shared || is_whole_argument(launch, word)) regions.insert(region);
  }
  for (const Address variable : launch.kernel->variables) {
    if (const Region* region = map.find(variable)) regions.insert(region);
  }
  for (const Region* region : regions) add(reach, *region);
  return reach;
}

Reach PointerGraph::reach(const Launch& launch) {
  Reach reach = direct_reach(launch, map_, gpu_);
  for (const Address holder : reach.device) {
    if (const auto kind = stray_in(holder)) reach.other.insert(*kind);
  }
  // With all memory saved and none of it special, it does not matter where pointers lead.
  if (snapshot_.complete() && map_.all_on_device()) return reach;

  std::vector<const Region*> pending;
  pending.reserve(reach.device.size() + reach.pinned.size());
  for (const Address address : reach.device) pending.push_back(map_.find(address));
  for (const Span& span : reach.pinned) pending.push_back(map_.find(span.address));
  std::set<const Region*> seen(pending.begin(), pending.end());
  while (!pending.empty()) {
    const Region* holder = pending.back();
    pending.pop_back();
    for (const Region* target : targets_of(*holder)) {
      if (!seen.insert(target).second) continue;
      add(reach, *target);
      pending.push_back(target);
    }
  }
  return reach;
}

void PointerGraph::link(Address holder, Address target) {
  if (const Region* region = map_.find(target)) {
    nodes_[holder].targets.insert(region);
  } else if (map_.find(holder)->span.bytes == sizeof target && !nodes_[holder].stray) {
    if (const auto kind = gpu_.identify(target); matters(kind, target)) nodes_[holder].stray = kind;
  }
}

std::optional<Memory> PointerGraph::stray_in(Address holder) {
  // Larger regions are full of host addresses that no kernel follows, as in a copied struct.
  Address word = 0;
  if (map_.find(holder)->span.bytes != sizeof word) return std::nullopt;
  if (!std::exchange(nodes_[holder].read, true)) {
    gpu_.run(Copy::linear(address_of(&word), holder, sizeof word));
    gpu_.finish();
    for (const Address target : possible_pointers(std::as_bytes(std::span(&word, 1))))
      link(holder, target);
  }
  return nodes_[holder].stray;
}

std::vector<const Region*> PointerGraph::scan(std::span<const Span> spans) {
  if (spans.empty()) return {};
  const auto regions = map_.all();
  std::vector<Span> targets(regions.size());
  std::ranges::transform(regions, targets.begin(), &Region::span);
  std::vector<const Region*> found;
  for (const std::size_t i : gpu_.find_pointers(spans, targets)) found.push_back(regions[i]);
  return found;
}

const std::set<const Region*>& PointerGraph::targets_of(const Region& region) {
  Node& node = nodes_[region.span.address];
  if (node.scanned) return node.targets;
  if (region.kind == Memory::device) {
    const auto found = scan(snapshot_.data_in(region.span.address));
    node.targets.insert(found.begin(), found.end());
  } else if (region.kind == Memory::pinned && !has_been_freed(region)) {
    for (const Address word :
         possible_pointers({host_pointer(region.span.address), region.span.bytes})) {
      link(region.span.address, word);
    }
  }
  node.scanned = true;
  return node.targets;
}

}  // namespace kanalyze::replay
