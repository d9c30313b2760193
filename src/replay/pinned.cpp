#include "replay/pinned.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <thread>
#include <utility>

#include "replay/threads.hpp"

namespace kanalyze::replay {
namespace {

using Seconds = std::chrono::duration<double>;
constexpr std::size_t word_bytes = 4;

/// The offsets of the words in which the memory at `span` differs from `copy`.
std::vector<std::size_t> differences(Span span, const std::byte* copy) {
  constexpr std::size_t page_bytes = 4096;
  const std::byte* memory = host_pointer(span.address);
  const auto differs = [&](std::size_t at, std::size_t bytes) {
    return std::memcmp(memory + at, copy + at, std::min(bytes, span.bytes - at)) != 0;
  };
  std::vector<std::size_t> offsets;
  for (std::size_t page = 0; page < span.bytes; page += page_bytes) {
    if (!differs(page, page_bytes)) continue;
    for (std::size_t at = page; at < std::min(page + page_bytes, span.bytes); at += word_bytes) {
      if (differs(at, word_bytes)) offsets.push_back(at);
    }
  }
  return offsets;
}

void write_words(Span span, const std::vector<std::size_t>& offsets, const std::byte* copy) {
  for (const std::size_t at : offsets) {
    std::memcpy(host_pointer(span.address + at), copy + at, std::min(word_bytes, span.bytes - at));
  }
}

bool word_equals(Span span, std::size_t at, const std::byte* copy) {
  return std::memcmp(host_pointer(span.address + at), copy + at,
                     std::min(word_bytes, span.bytes - at)) == 0;
}

Refusal host_is_writing() {
  return {"foreign_memory",
          "A host thread is writing the pinned memory that it reaches, so its own writes "
          "cannot be told apart. Use --replay-mode application."};
}

}  // namespace

void PinnedWords::save(Span region) {
  if (holds(region.address)) return;
  if (regions_.empty()) saved_at_ = std::chrono::steady_clock::now();
  std::byte* copies = host_pointer(store_.on_host(2 * region.bytes));
  std::memcpy(copies, host_pointer(region.address), region.bytes);
  regions_.push_back({region, copies, copies + region.bytes});
}

bool PinnedWords::holds(Address region) const {
  return std::ranges::any_of(regions_,
                             [&](const Saved& saved) { return saved.span.address == region; });
}

void PinnedWords::find_changes() {
  if (regions_.empty()) return;
  for (Saved& saved : regions_) {
    std::memcpy(saved.present, host_pointer(saved.span.address), saved.span.bytes);
    saved.changed = differences(saved.span, saved.start);
  }
  // A thread that wrote during the launch is likely to write again in twice that time.
  const Seconds launch_time = std::chrono::steady_clock::now() - saved_at_;
  const auto running = settings_.mind_pollers ? other_running_threads() : std::set<pid_t>();
  std::this_thread::sleep_for(Seconds(settings_.quiet_s) + 2 * launch_time);
  for (const Saved& saved : regions_) {
    if (!differences(saved.span, saved.present).empty()) throw host_is_writing();
  }
  // A thread that polls for a signal and clears it leaves no trace in the memory.
  const auto ran_before = [&](pid_t thread) { return running.contains(thread); };
  if (!running.empty() && std::ranges::any_of(other_running_threads(), ran_before)) {
    throw Refusal("foreign_memory",
                  "It reaches pinned memory while another host thread is busy, and a thread that "
                  "polls that memory would see each replay. Use --replay-mode application, or "
                  "--replay-mode window if no other thread uses it.");
  }
}

void PinnedWords::require_own_words() const {
  const auto touched = [](const Saved& saved) {
    return std::ranges::any_of(
        saved.changed, [&](std::size_t at) { return !word_equals(saved.span, at, saved.present); });
  };
  if (misattributed_ || std::ranges::any_of(regions_, touched)) throw host_is_writing();
}

void PinnedWords::rewind() {
  for (Saved& saved : regions_) {
    const std::byte* memory = host_pointer(saved.span.address);
    if (std::memcmp(memory, saved.present, saved.span.bytes) != 0) {
      saved.host_writes = true;
      std::memcpy(saved.present, memory, saved.span.bytes);
    }
    write_words(saved.span, saved.changed, saved.start);
  }
  rewound_ = true;
}

bool PinnedWords::put_back() {
  if (!std::exchange(rewound_, false)) return true;
  bool matched = true;
  for (Saved& saved : regions_) {
    const auto differing = differences(saved.span, saved.present);
    std::vector<std::size_t> own;
    std::ranges::set_intersection(saved.changed, differing, std::back_inserter(own));
    // Differences only outside the launch's words are a host thread's, and must stay.
    if (!own.empty()) {
      matched = false;
      // A replay that only left some words out was not their writer the first time either.
      const auto unwritten = [&](std::size_t at) {
        return word_equals(saved.span, at, saved.start);
      };
      misattributed_ |= own.size() == differing.size() && std::ranges::all_of(own, unwritten);
      // The launch does not write alike each time. With no sign of a host thread, all are its
      // words.
      if (!saved.host_writes) {
        std::vector<std::size_t> all;
        std::ranges::set_union(saved.changed, differing, std::back_inserter(all));
        saved.changed = std::move(all);
      }
    }
    write_words(saved.span, saved.changed, saved.present);
  }
  return matched;
}

PinnedWatch::PinnedWatch(std::vector<Span> regions, const Settings& settings)
    : settings_(settings) {
  std::size_t budget = 32 * mebibyte;  // Copying more would show in the time of every window.
  std::ranges::sort(regions, {}, &Span::bytes);
  for (const Span& span : regions) {
    if (span.bytes > budget) break;
    budget -= span.bytes;
    const std::byte* memory = host_pointer(span.address);
    regions_.push_back({span, {memory, memory + span.bytes}});
  }
}

bool PinnedWatch::Watched::changed() {
  const std::byte* memory = host_pointer(span.address);
  if (std::memcmp(memory, (latest.empty() ? original : latest).data(), span.bytes) == 0) {
    return false;
  }
  latest.assign(memory, memory + span.bytes);
  return true;
}

bool PinnedWatch::stays_quiet() {
  if (!regions_.empty()) std::this_thread::sleep_for(Seconds(settings_.quiet_s));
  return std::ranges::none_of(regions_, [](Watched& region) { return region.changed(); });
}

std::vector<Address> PinnedWatch::undo_hidden_writes(const std::function<void()>& replay) {
  const auto keep_if_changed = [&](bool expected) {
    std::erase_if(regions_, [&](Watched& region) { return region.changed() != expected; });
  };
  keep_if_changed(true);
  // To be mistaken for a kernel, a host thread would have to write in each short replay and in
  // none of the much longer pauses.
  for (int round = 0; round < 4 && !regions_.empty(); ++round) {
    const auto before = std::chrono::steady_clock::now();
    replay();
    const Seconds took = std::chrono::steady_clock::now() - before;
    keep_if_changed(true);
    if (regions_.empty()) break;
    std::this_thread::sleep_for(Seconds(settings_.quiet_s) + 4 * took);
    keep_if_changed(false);
  }
  std::vector<Address> written;
  for (const Watched& region : regions_) {
    write_words(region.span, differences(region.span, region.original.data()),
                region.original.data());
    written.push_back(region.span.address);
  }
  return written;
}

}  // namespace kanalyze::replay
