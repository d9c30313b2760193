#include "replay/replayer.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "base/clock.hpp"

namespace kanalyze::replay {
namespace {

// Enough to halve the largest batch down to one launch, and to try a few of its neighbours.
constexpr int most_failures_in_a_row = 14;

bool is_launch(const Step& step) { return std::holds_alternative<KernelLaunch>(step.operation); }

}  // namespace

Replayer::Outcome Replayer::run(bool persist) {
  try {
    for (const Batch& batch : batches(false)) {
      if (!try_to_measure(batch) && persist) measure_in_parts(batch);
    }
  } catch (const std::exception& error) {
    // Damage, if that was the cause, shows again below.
    outcome_.failure = Refusal::from(error);
    outcome_.results.clear();
    // With no other launch to blame, a host thread has shown itself in this launch's pinned memory,
    // and the guard's trials would be more replays to it.
    if (const PinnedSteps* only = pinned_at(0);
        only != nullptr && only->last == record_.steps.size()) {
      for (const Span span : only->words.spans()) record_.guard.excuse(span);
    }
  }
  if (settings_.source && !outcome_.results.empty()) {
    sample();
    count_instructions();
  }
  const bool matched = outcome_.matched;  // The trials in `restore` change it.
  restore();
  outcome_.matched = matched;
  return std::move(outcome_);
}

std::vector<Replayer::Batch> Replayer::batches(bool every_launch) const {
  const std::size_t capacity = meter_.capacity();
  std::vector<Batch> batches;
  std::size_t ranges = 0;
  std::size_t gap = 0;
  for (std::size_t i = 0; i < record_.steps.size(); ++i) {
    const Step& step = record_.steps[i];
    if (!is_launch(step)) continue;
    if (!step.sequence && !every_launch) {
      ++gap;
      continue;
    }
    if (batches.empty() || gap > settings_.longest_gap || ranges + gap >= capacity) {
      batches.emplace_back();
      ranges = gap = 0;
    }
    batches.back().push_back(i);
    ranges += std::exchange(gap, 0) + 1;
  }
  return batches;
}

std::vector<std::size_t> Replayer::ranges_of(const Batch& batch) const {
  std::vector<std::size_t> ranges;
  std::size_t range = 0;
  for (std::size_t i = batch.front(); i <= batch.back(); ++i) {
    if (i == batch[ranges.size()]) ranges.push_back(range);
    if (is_launch(record_.steps[i])) ++range;
  }
  return ranges;
}

/// False when a call failed. Throws when trying again would not be safe, or could not help.
bool Replayer::try_to_measure(const Batch& batch) {
  try {
    const auto ranges = ranges_of(batch);
    meter_.begin(ranges.back() + 1);
    const int passes = run_passes(batch, true);
    auto counters = meter_.read(ranges);
    for (std::size_t i = 0; i < batch.size(); ++i) {
      outcome_.results.push_back({.sequence = *record_.steps[batch[i]].sequence,
                                  .passes = passes,
                                  .replay = "window",
                                  .cache = settings_.cold_cache ? "cold" : "as_left",
                                  .counters = std::move(counters[i])});
    }
    failures_in_a_row_ = 0;
    return true;
  } catch (const Corruption&) {
    throw;
  } catch (const std::exception& error) {
    outcome_.failure = Refusal::from(error);
    if (outcome_.failure->code() != replay_failed) throw;
    ++failures_in_a_row_;
    meter_.give_back();
    return false;
  }
}

void Replayer::measure_in_parts(const Batch& batch) {
  if (failures_in_a_row_ >= most_failures_in_a_row) return;
  if (batch.size() == 1) {
    try_to_measure(batch);
    return;
  }
  const auto middle = batch.begin() + (std::ssize(batch) / 2);
  for (const Batch& half : {Batch(batch.begin(), middle), Batch(middle, batch.end())}) {
    if (failures_in_a_row_ < most_failures_in_a_row && !try_to_measure(half))
      measure_in_parts(half);
  }
}

int Replayer::run_passes(const Batch& batch, bool measuring) {
  int passes = 0;
  for (bool done = false; !done; ++passes) {
    rewind();
    run_steps(0, batch.front());
    meter_.start_pass();
    for (std::size_t i = batch.front(); i <= batch.back(); ++i) {
      if (measuring) {
        run_measured(i);
      } else {
        run_step(i);
      }
    }
    done = meter_.stop_pass();
    // Running to the end returns what the window changed only for a while, such as a lock.
    run_steps(batch.back() + 1, record_.steps.size());
    if (!measuring) continue;
    for (const PinnedSteps& pinned : record_.pinned) pinned.words.require_own_words();
    outcome_.matched &= record_.snapshot.inspect();
    inspected_ = true;
  }
  return passes;
}

Guard::HostWrites Replayer::count_host_writes() {
  using enum Guard::HostWrites;
  auto writes = none;
  try {
    for (const Batch& batch : batches(true)) {
      if (!meter_.begin_counting_host_writes(batch.size())) return unknown;
      run_passes(batch, false);
      const auto counters = meter_.read(ranges_of(batch));
      for (std::size_t i = 0; i < batch.size(); ++i) {
        const bool explained =
            pinned_at(batch[i]) != nullptr ||
            std::get<KernelLaunch>(record_.steps[batch[i]].operation).kernel->prints;
        for (const auto& [name, count] : counters[i]) {
          if (count > 0 && !explained) return unexplained;
          if (count != 0) writes = unknown;
        }
      }
    }
  } catch (const std::exception&) {
    meter_.give_back();
    rewind();
    return unknown;
  }
  return writes;
}

void Replayer::sample() {
  auto result = outcome_.results.begin();
  try {
    double longest_ns = 0;
    for (const auto& measured : outcome_.results) {
      longest_ns =
          std::max(longest_ns, measured.counters.get("gpu__time_duration.sum").value_or(0));
    }
    rewind();
    gpu_.finish();
    meter_.begin_sampling(longest_ns * 1e-9);
    for (std::size_t i = 0; i < record_.steps.size(); ++i) {
      run_measured(i);
      if (!is_launch(record_.steps[i])) continue;
      CodeProfile samples = meter_.take_samples();
      if (result == outcome_.results.end() || record_.steps[i].sequence != result->sequence)
        continue;
      result->code = std::move(samples.functions);
      result->dropped_samples = samples.dropped_samples;
      result->passes += 1;
      ++result;
    }
    outcome_.matched &= record_.snapshot.inspect();
    inspected_ = true;
  } catch (const std::exception& error) {
    // The counters are good without it.
    for (; result != outcome_.results.end(); ++result) {
      result->no_source_reason = std::string("PC sampling failed: ") + error.what();
    }
  }
}

std::size_t Replayer::end_of_counting(std::size_t first, std::string& why) const {
  // A patched kernel took up to 450 times as long on an H100, so this keeps the pass under the
  // limit that the user has set for one kernel.
  double seconds_left = settings_.idle_deadline_s / 600;
  constexpr int most_of_a_kernel = 4;
  std::map<std::int64_t, int> counted;
  why = "They are taken for a kernel's first launches in a window. Select this one with -s.";
  std::size_t end = first;
  for (std::size_t i = first; i < record_.steps.size(); ++i) {
    const Step& step = record_.steps[i];
    if (!is_launch(step)) continue;
    seconds_left -= least_seconds_[i];
    if (seconds_left < 0) {
      why =
          "Counting up to this launch would take too long. Select fewer or shorter launches, or "
          "raise --replay-timeout.";
      break;
    }
    const std::int64_t kernel = std::get<KernelLaunch>(step.operation).kernel->key;
    if (step.sequence && ++counted[kernel] <= most_of_a_kernel) end = i + 1;
  }
  return end;
}

void Replayer::count_instructions() {
  auto result = outcome_.results.begin();
  const auto is_next = [&](std::size_t step) {
    return result != outcome_.results.end() && record_.steps[step].sequence == result->sequence;
  };
  std::size_t first = 0;
  while (!is_next(first)) ++first;
  std::string why;
  try {
    meter_.end();
    if (const std::size_t end = end_of_counting(first, why); end > first) {
      rewind();
      run_steps(0, first);
      meter_.begin_counting_instructions();
      gpu_.expect_slow_kernels(true);
      for (std::size_t i = first; i < end; ++i) {
        run_step(i);
        if (!is_launch(record_.steps[i])) continue;
        CodeProfile counts = meter_.take_instruction_counts();
        if (!is_next(i)) continue;
        if (counts.functions.empty()) result->no_counts_reason = "CUPTI returned none.";
        std::ranges::move(counts.functions, std::back_inserter(result->code));
        result->passes += 1;
        ++result;
      }
      meter_.end();
      run_steps(end, record_.steps.size());
      outcome_.matched &= record_.snapshot.inspect();
      inspected_ = true;
    }
  } catch (const std::exception& error) {
    why = error.what();
  }
  gpu_.expect_slow_kernels(false);
  for (; result != outcome_.results.end(); ++result) result->no_counts_reason = why;
}

void Replayer::rewind() {
  if (!std::exchange(inspected_, false)) {
    gpu_.finish();
    for (PinnedSteps& pinned : record_.pinned) pinned.words.put_back();
    record_.snapshot.inspect();
  }
  record_.snapshot.rewind();
}

PinnedSteps* Replayer::pinned_at(std::size_t step) const {
  const auto found = std::ranges::upper_bound(record_.pinned, step, {}, &PinnedSteps::last);
  return found != record_.pinned.end() && found->first <= step ? &*found : nullptr;
}

void Replayer::run_step(std::size_t step) {
  PinnedSteps* pinned = pinned_at(step);
  if (pinned != nullptr && step == pinned->first) {
    if (!restoring_) pinned->words.require_own_words();
    pinned->words.rewind();
  }
  try {
    const std::int64_t start_ns = now_ns();
    gpu_.run(record_.steps[step].operation);
    least_seconds_[step] =
        std::min(least_seconds_[step], 1e-9 * static_cast<double>(now_ns() - start_ns));
    if (pinned == nullptr || step + 1 < pinned->last) return;
    gpu_.finish();
  } catch (const std::exception&) {
    if (pinned != nullptr) pinned->words.put_back();
    throw;
  }
  outcome_.matched &= pinned->words.put_back();
}

void Replayer::run_steps(std::size_t first, std::size_t last) {
  for (std::size_t i = first; i < last; ++i) run_step(i);
  gpu_.finish();
}

void Replayer::run_measured(std::size_t step) {
  const bool selected = record_.steps[step].sequence.has_value();
  if (settings_.cold_cache ? selected : step == 0) gpu_.flush_l2();
  if (!settings_.cold_cache && step == 0) {
    // Saving and restoring have wiped out what the launches before the window left in L2.
    for (const Span& span : record_.left_in_l2) gpu_.load_into_l2(span);
  }
  run_step(step);
}

void Replayer::restore() {
  restoring_ = true;
  const Guard::Trials trials{.count_host_writes =
                                 [&] {
                                   const auto writes = count_host_writes();
                                   meter_.end();
                                   return writes;
                                 },
                             .replay =
                                 [&] {
                                   rewind();
                                   run_steps(0, record_.steps.size());
                                 }};
  std::string problem;
  // A second attempt, since the program's life depends on it.
  for (int attempt = 0; attempt < 2; ++attempt) {
    try {
      meter_.end();
      gpu_.finish();
      // After a replay that failed half-way.
      for (PinnedSteps& pinned : record_.pinned) pinned.words.put_back();
      record_.guard.undo_hidden_writes(trials);
      inspected_ = false;
      record_.snapshot.restore_present();
      return;
    } catch (const std::exception& error) {
      problem = error.what();
    }
  }
  throw Corruption(problem);
}

}  // namespace kanalyze::replay
