#include "replay/snapshot.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace kanalyze::replay {
namespace {

// Neighbouring chunks move in one copy, but few enough that a large region can be split between
// the device and the host.
constexpr std::size_t longest_run = 128;

/// Calls `visit` with each stretch of `indices` in which every neighbour `joins` the one before.
template <class Joins, class Visit>
void for_each_run(std::span<const std::size_t> indices, Joins joins, Visit visit) {
  while (!indices.empty()) {
    std::size_t count = 1;
    while (count < std::min(indices.size(), longest_run) &&
           indices[count] == indices[count - 1] + 1 && joins(indices[count - 1], indices[count])) {
      ++count;
    }
    visit(indices.first(count));
    indices = indices.subspan(count);
  }
}

std::vector<std::size_t> from_to(std::size_t first, std::size_t last) {
  std::vector<std::size_t> indices(last - first);
  std::iota(indices.begin(), indices.end(), first);
  return indices;
}

}  // namespace

void Snapshot::cover(const std::vector<Span>& regions) {
  const std::size_t first_new = chunks_.size();
  for (const Span& region : regions) {
    const std::size_t first = chunks_.size();
    for (Address at = region.address; at < region.end(); at += settings_.chunk_bytes) {
      chunks_.push_back({{at, std::min(settings_.chunk_bytes, region.end() - at)}, region.address});
    }
    regions_[region.address] = {first, chunks_.size()};
  }
  const auto fingerprints = hash(from_to(first_new, chunks_.size()));
  for (std::size_t i = 0; i < fingerprints.size(); ++i) {
    Chunk& chunk = chunks_[first_new + i];
    chunk.start.fingerprint = fingerprints[i];
    if (fingerprints[i] == zeros) continue;
    regions_[chunk.region].unsaved_bytes += chunk.span.bytes;
    unsaved_bytes_ += chunk.span.bytes;
  }
}

void Snapshot::save(const std::vector<Address>& regions) {
  for (const Address address : regions) {
    const auto found = regions_.find(address);
    if (found == regions_.end() || found->second.unsaved_bytes == 0) continue;
    Covered& region = found->second;
    Indices indices = from_to(region.first, region.last);
    std::erase_if(indices, [&](std::size_t i) { return chunks_[i].start.restorable(); });
    copy_out(indices, &Chunk::start);
    // An earlier launch may have got there first, through a pointer that we did not see.
    const auto fingerprints = hash(indices);
    for (std::size_t i = 0; i < indices.size(); ++i) {
      State& start = chunks_[indices[i]].start;
      if (fingerprints[i] != start.fingerprint) start = {start.fingerprint};
    }
    unsaved_bytes_ -= std::exchange(region.unsaved_bytes, 0);
  }
}

void Snapshot::save_what_fits() {
  if (complete()) return;
  // The present state may need as much room again. Where not everything fits, most of the room is
  // kept for what the launches turn out to reach.
  const std::size_t room = store_.device_room();
  std::size_t budget = unsaved_bytes_ <= room / 2 ? unsaved_bytes_ : room / 8;
  std::vector<std::pair<std::size_t, Address>> by_size;
  by_size.reserve(regions_.size());
  for (const auto& [address, region] : regions_) {
    by_size.emplace_back(region.unsaved_bytes, address);
  }
  std::ranges::sort(by_size);
  std::vector<Address> chosen;
  for (const auto& [bytes, address] : by_size) {
    if (bytes > budget) break;
    budget -= bytes;
    chosen.push_back(address);
  }
  save(chosen);
}

std::vector<Span> Snapshot::data_in(Address region) const {
  const Covered& covered = regions_.at(region);
  std::vector<Span> spans;
  for (std::size_t i = covered.first; i < covered.last; ++i) {
    if (chunks_[i].start.fingerprint != zeros) spans.push_back(chunks_[i].span);
  }
  return spans;
}

std::vector<Address> Snapshot::find_changes() {
  inspect();
  std::vector<Address> unsaved;
  for (Chunk& chunk : chunks_) {
    const bool changed = chunk.current != chunk.start.fingerprint;
    chunk.present = changed ? State{chunk.current} : chunk.start;
    if (changed && !chunk.start.restorable()) unsaved.push_back(chunk.region);
  }
  return unsaved;
}

void Snapshot::save_present() {
  Indices changed = differing_from(&Chunk::start);
  std::erase_if(changed, [&](std::size_t i) { return chunks_[i].present.restorable(); });
  copy_out(changed, &Chunk::present);
}

bool Snapshot::inspect() {
  const auto fingerprints = hash(from_to(0, chunks_.size()));
  for (std::size_t i = 0; i < chunks_.size(); ++i) chunks_[i].current = fingerprints[i];
  return differing_from(&Chunk::present).empty();
}

void Snapshot::rewind() { copy_back(differing_from(&Chunk::start), &Chunk::start); }

void Snapshot::restore_present() {
  inspect();
  const Indices changed = differing_from(&Chunk::present);
  copy_back(changed, &Chunk::present);
  const auto fingerprints = hash(changed);
  for (std::size_t i = 0; i < changed.size(); ++i) {
    if (fingerprints[i] != chunks_[changed[i]].present.fingerprint) {
      throw Corruption("device memory differs from its saved copy after being restored");
    }
  }
}

std::vector<Fingerprint> Snapshot::hash(const Indices& indices) const {
  std::vector<Span> spans(indices.size());
  std::ranges::transform(indices, spans.begin(), [&](std::size_t i) { return chunks_[i].span; });
  return spans.empty() ? std::vector<Fingerprint>() : gpu_.fingerprints(spans);
}

Snapshot::Indices Snapshot::differing_from(Moment moment) const {
  Indices indices = from_to(0, chunks_.size());
  std::erase_if(indices, [&](std::size_t i) {
    return chunks_[i].current == (chunks_[i].*moment).fingerprint;
  });
  return indices;
}

void Snapshot::copy_out(const Indices& indices, Moment moment) {
  std::size_t bytes = 0;
  for (const std::size_t i : indices) bytes += chunks_[i].span.bytes;
  store_.require(bytes);
  const auto joins = [&](std::size_t a, std::size_t b) {
    return chunks_[a].region == chunks_[b].region;
  };
  for_each_run(indices, joins, [&](std::span<const std::size_t> run) {
    const Address from = chunks_[run.front()].span.address;
    const std::size_t run_bytes = chunks_[run.back()].span.end() - from;
    const Address to = store_.anywhere(run_bytes);
    gpu_.run(Copy::linear(to, from, run_bytes));
    for (const std::size_t i : run) {
      State& state = chunks_[i].*moment;
      state.copy = to + (chunks_[i].span.address - from);
      state.block = to;
    }
  });
}

void Snapshot::copy_back(const Indices& indices, Moment moment) {
  if (!std::ranges::all_of(indices,
                           [&](std::size_t i) { return (chunks_[i].*moment).restorable(); })) {
    throw Corruption(
        "a replay wrote to device memory that the program's own launches had left alone, and of "
        "which there was no room for a copy");
  }
  const auto joins = [&](std::size_t a, std::size_t b) {
    return chunks_[a].region == chunks_[b].region &&
           (chunks_[a].*moment).block == (chunks_[b].*moment).block;
  };
  for_each_run(indices, joins, [&](std::span<const std::size_t> run) {
    const Chunk& first = chunks_[run.front()];
    const std::size_t bytes = chunks_[run.back()].span.end() - first.span.address;
    if ((first.*moment).fingerprint == zeros) {
      gpu_.run(Fill{.to = first.span.address, .width = bytes});
    } else {
      gpu_.run(Copy::linear(first.span.address, (first.*moment).copy, bytes));
    }
  });
}

}  // namespace kanalyze::replay
