#include "replay/window.hpp"

#include <algorithm>
#include <utility>

#include "replay/replayer.hpp"

namespace kanalyze::replay {
namespace {

Address target_of(const Operation& operation) {
  if (const auto* copy = std::get_if<Copy>(&operation)) return copy->to.address;
  return std::get<Fill>(operation).to;
}

/// A copy of the same shape as `copy` that packs the bytes at `side` into `payload`.
Copy gather(Copy copy, Copy::Side side, Address payload) {
  copy.from = side;
  copy.to = copy.packed_at(payload);
  return copy;
}

/// Whether a graph may overwrite the source of one of its copies before it ends.
bool may_reuse_source(const Submission& graph, std::size_t step) {
  const auto& copy = std::get<Copy>(graph.steps[step].operation);
  return step < graph.before_host_node ||
         std::ranges::any_of(
             std::span(graph.steps).subspan(step + 1),
             [&](const Step& later) {
               const auto* back = std::get_if<Copy>(&later.operation);
               return back != nullptr && back->extent(back->to).overlaps(copy.extent(copy.from));
             });
}

}  // namespace

Window::Window(Gpu& gpu, const Settings& settings, std::set<Address>& learned)
    : gpu_(gpu),
      settings_(settings),
      learned_(learned),
      store_(gpu, settings),
      snapshot_(gpu, store_, settings),
      pinned_(store_, settings),
      pointers_(gpu, map_, snapshot_) {
  // We cannot make way for another process's allocation, so leave it most of the room.
  if (gpu.is_shared()) store_.set_aside(gpu.free_bytes() / 8 * 7);
  add(gpu.regions());
  // The address of a freed allocation may be given to an unrelated one.
  std::erase_if(learned_, [&](Address address) { return map_.find(address) == nullptr; });
}

void Window::add(const std::vector<Region>& regions) {
  std::vector<Span> fresh;
  for (const Region& region : regions) {
    if (region.span.bytes == 0 || map_.find(region.span.address) != nullptr) continue;
    map_.add(region);
    if (region.kind == Memory::device) fresh.push_back(region.span);
  }
  snapshot_.cover(fresh);
  unconsidered_ = unconsidered_ || !fresh.empty();
}

void Window::follow(const std::vector<Launch>& earlier) {
  for (const Launch& launch : earlier) {
    for (const Address word : possible_pointers(launch.arguments)) {
      if (const Region* region = device_region(word)) {
        left_in_l2_.push_back({word, region->span.end() - word});
      }
    }
  }
}

const Region* Window::device_region(Address address) const {
  const Region* region = map_.find(address);
  return region != nullptr && region->kind == Memory::device ? region : nullptr;
}

bool Window::ignores(const Submission& submission) const {
  return std::ranges::all_of(submission.steps, [&](const Step& step) { return ignores(step); });
}

bool Window::ignores(const Step& step) const {
  return !std::holds_alternative<Launch>(step.operation) &&
         device_region(target_of(step.operation)) == nullptr;
}

bool Window::needs_payload(const Step& step) const {
  const auto* copy = std::get_if<Copy>(&step.operation);
  return copy != nullptr && !ignores(step) && device_region(copy->from.address) == nullptr;
}

bool Window::prepare(const Submission& submission) {
  Needs needs = needs_of(submission);
  if (needs.involves_host && !steps_.empty()) return false;
  involves_host_ = needs.involves_host;

  snapshot_.save(needs.written);
  if (std::exchange(unconsidered_, false)) snapshot_.save_what_fits();

  reserved_.clear();
  for (const Step& step : submission.steps) {
    if (!needs_payload(step)) continue;
    const auto& copy = std::get<Copy>(step.operation);
    // Only a copy on the device can be queued behind the program's without waiting for it.
    const auto payload =
        submission.graph ? store_.anywhere(copy.bytes()) : store_.on_device(copy.bytes());
    if (!payload) return false;
    reserved_.push_back(*payload);
    if (submission.graph && !step.follows_host_work) gpu_.run(gather(copy, copy.from, *payload));
  }
  gpu_.finish();
  // Last, since whatever changes in it from here on is taken for the launch's work.
  for (const Span& span : needs.pinned) pinned_.save(span);
  return true;
}

Window::Needs Window::needs_of(const Submission& submission) {
  Needs needs;
  for (const Step& step : submission.steps) {
    if (const auto* launch = std::get_if<Launch>(&step.operation)) {
      const Reach reach = pointers_.reach(*launch);
      reach.require_restorable();
      store_.set_aside(launch->kernel->scratch_bytes);
      needs.written.insert(needs.written.end(), reach.device.begin(), reach.device.end());
      needs.pinned.insert(needs.pinned.end(), reach.pinned.begin(), reach.pinned.end());
      needs.add_learned(learned_, map_);
    } else if (const Region* target = device_region(target_of(step.operation))) {
      needs.written.push_back(target->span.address);
      if (const auto* copy = std::get_if<Copy>(&step.operation)) {
        link_copied_pointers(*copy, *target);
      }
      // A graph may overwrite a payload before it ends, so its source is read while the GPU is
      // idle.
      needs.involves_host = needs.involves_host || (submission.graph && needs_payload(step));
    }
  }
  if (submission.host_work && !needs.pinned.empty()) {
    throw Refusal(
        "graph_not_replayable",
        "Its graph's kernels share pinned memory with host nodes or copies, which run only once.");
  }
  // A host node may wait for the program, which must not then be waiting for a later close.
  needs.involves_host = needs.involves_host || submission.host_work || !needs.pinned.empty();
  return needs;
}

void Window::Needs::add_learned(const std::set<Address>& learned, const MemoryMap& map) {
  for (const Address address : learned) {
    const Region& region = *map.find(address);
    if (region.kind == Memory::pinned) pinned.push_back(region.span);
    if (region.kind == Memory::device) written.push_back(region.span.address);
  }
}

void Window::link_copied_pointers(const Copy& copy, const Region& target) {
  const Region* source = map_.find(copy.from.address);
  if (source != nullptr && source->kind != Memory::pinned) {
    if (source->kind == Memory::device) pointers_.link(target.span.address, copy.from.address);
    return;
  }
  // Tables of pointers are small. What this look misses, check_payloads finds.
  if (!copy.is_linear() || copy.bytes() > mebibyte) return;
  if (source == nullptr && !copy.from_host) return;
  for (const Address word : possible_pointers({host_pointer(copy.from.address), copy.bytes()})) {
    pointers_.link(target.span.address, word);
    announced_.insert(map_.find(word));
  }
}

void Window::record(Submission submission) {
  auto payload = reserved_.begin();
  for (std::size_t i = 0; i < submission.steps.size(); ++i) {
    Step& step = submission.steps[i];
    if (ignores(step)) continue;
    if (needs_payload(step)) {
      auto& copy = std::get<Copy>(step.operation);
      if (!submission.graph) {
        // Read back from its target: a pinned source may be filled later, in stream order.
        gpu_.run_behind(submission, gather(copy, copy.to, *payload));
        payloads_.push_back({*payload, copy.bytes()});
      } else if (step.follows_host_work) {
        late_payloads_.push_back(gather(copy, copy.from, *payload));
        doubtful_payload_ |= may_reuse_source(submission, i);
      }
      copy.from = copy.packed_at(*payload++);
    }
    steps_.push_back(std::move(step));
  }
}

void Window::check_payloads() {
  if (map_.all_on_device()) return;
  for (const Region* region : pointers_.scan(payloads_)) {
    if (region->kind == Memory::device || announced_.contains(region)) continue;
    throw Refusal("foreign_memory",
                  "A copy in its window gave the GPU a pointer to host or shared memory that was "
                  "not saved. Select fewer launches, or use --replay-mode application.");
  }
}

std::vector<capture::Measured> Window::replay(Meter& meter) {
  const auto learn = [&](const std::vector<Address>& regions) {
    if (regions.empty()) return;
    learned_.insert(regions.begin(), regions.end());
    throw Refusal(
        "unsaved_write",
        "A launch in its window wrote to memory that no visible pointer leads to, and that had not "
        "been saved. It is saved from now on: select more launches with -c.");
  };
  for (const Copy& copy : late_payloads_) gpu_.run(copy);
  check_payloads();
  pinned_.find_changes();
  learn(snapshot_.find_changes());
  snapshot_.save_present();
  gpu_.finish();

  std::vector<Span> unreached;
  for (const Region* region : map_.all()) {
    if (region->kind == Memory::pinned && !region->registered &&
        !pinned_.holds(region->span.address)) {
      unreached.push_back(region->span);
    }
  }
  PinnedWatch watch(std::move(unreached), settings_);
  auto outcome =
      Replayer(gpu_, meter, settings_, {steps_, left_in_l2_, snapshot_, pinned_, watch}).run();
  learn(outcome.hidden_writes);
  if (outcome.failure) throw Refusal(*outcome.failure);
  const auto differs = [](const capture::Measured& result) {
    return result.replay_matched == false;
  };
  if (doubtful_payload_ && std::ranges::any_of(outcome.results, differs)) {
    throw Refusal(
        "graph_not_replayable",
        "Its graph takes input from host memory that it may overwrite later, and the replay ended "
        "in another state. Launch the kernel outside that graph to measure it.");
  }
  return std::move(outcome.results);
}

}  // namespace kanalyze::replay
