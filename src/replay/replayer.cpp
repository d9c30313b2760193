#include "replay/replayer.hpp"

#include <algorithm>

namespace kanalyze::replay {

Replayer::Outcome Replayer::run() {
  try {
    for (const Batch& batch : batches()) measure(batch);
    if (settings_.source) sample();
  } catch (const std::exception& error) {
    // Damage, if that was the cause, shows again below.
    outcome_.failure = Refusal::from(error);
  }
  meter_.end();
  restore();
  for (auto& result : outcome_.results) result.replay_matched = matched_;
  return std::move(outcome_);
}

std::vector<Replayer::Batch> Replayer::batches() const {
  const std::size_t capacity = meter_.capacity();
  std::vector<Batch> batches;
  std::size_t gap = 0;
  for (std::size_t i = 0; i < record_.steps.size(); ++i) {
    const Step& step = record_.steps[i];
    if (!step.sequence) {
      gap += std::holds_alternative<Launch>(step.operation) ? 1 : 0;
      continue;
    }
    if (batches.empty() || gap > settings_.longest_gap || batches.back().ranges + gap >= capacity) {
      batches.push_back({.first = i});
      gap = 0;
    }
    Batch& batch = batches.back();
    batch.ranges += gap;
    batch.selected_ranges.push_back(batch.ranges++);
    batch.sequences.push_back(*step.sequence);
    batch.last = i + 1;
    gap = 0;
  }
  return batches;
}

void Replayer::measure(const Batch& batch) {
  meter_.begin(batch.ranges);
  int passes = 0;
  for (bool done = false; !done; ++passes) {
    record_.snapshot.rewind();
    run_steps(0, batch.first);
    meter_.start_pass();
    for (std::size_t i = batch.first; i < batch.last; ++i) run_measured(i);
    done = meter_.stop_pass();
    // Running to the end returns what the window changed only for a while, such as a lock.
    run_steps(batch.last, record_.steps.size());
    record_.pinned.require_own_words();
    inspect();
  }
  auto counters = meter_.read(batch.selected_ranges);
  for (std::size_t i = 0; i < counters.size(); ++i) {
    outcome_.results.push_back({.sequence = batch.sequences[i],
                                .passes = passes,
                                .replay = "window",
                                .cache = settings_.cold_cache ? "cold" : "as_left",
                                .counters = std::move(counters[i])});
  }
}

void Replayer::sample() {
  auto result = outcome_.results.begin();
  try {
    double longest_ns = 0;
    for (const auto& measured : outcome_.results) {
      longest_ns =
          std::max(longest_ns, measured.counters.get("gpu__time_duration.sum").value_or(0));
    }
    record_.snapshot.rewind();
    gpu_.finish();
    meter_.begin_sampling(longest_ns * 1e-9);
    for (std::size_t i = 0; i < record_.steps.size(); ++i) {
      run_measured(i);
      if (!std::holds_alternative<Launch>(record_.steps[i].operation)) continue;
      Hotspots hotspots = meter_.take_samples();
      if (!record_.steps[i].sequence) continue;
      result->source = std::move(hotspots.lines);
      result->no_source_reason = std::move(hotspots.missing_reason);
      result->passes += 1;
      ++result;
    }
  } catch (const std::exception& error) {
    // The counters are good without it.
    for (; result != outcome_.results.end(); ++result) {
      result->no_source_reason = std::string("PC sampling failed: ") + error.what();
    }
  }
}

void Replayer::run_step(std::size_t step) {
  if (step == 0) {
    if (!restoring_) record_.pinned.require_own_words();
    record_.pinned.rewind();
  }
  gpu_.run(record_.steps[step].operation);
  if (step + 1 < record_.steps.size()) return;
  gpu_.finish();
  pinned_matched_ = record_.pinned.put_back();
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

void Replayer::inspect() {
  // Hashing a full card takes tens of milliseconds, so a window that has repeated itself exactly
  // is trusted to do so again. The final restore hashes everything regardless.
  const bool device_matched = matched_ == true || record_.snapshot.inspect();
  matched_ = matched_.value_or(true) && pinned_matched_ && device_matched;
}

void Replayer::restore() {
  restoring_ = true;
  std::string problem;
  // A second attempt, since the program's life depends on it.
  for (int attempt = 0; attempt < 2; ++attempt) {
    try {
      gpu_.finish();
      record_.pinned.put_back();  // After a replay that failed half-way.
      const auto hidden = record_.watch.undo_hidden_writes([&] {
        record_.snapshot.inspect();
        record_.snapshot.rewind();
        run_steps(0, record_.steps.size());
      });
      outcome_.hidden_writes.insert(outcome_.hidden_writes.end(), hidden.begin(), hidden.end());
      record_.snapshot.restore_present();
      return;
    } catch (const std::exception& error) {
      problem = error.what();
    }
  }
  throw Corruption(problem);
}

}  // namespace kanalyze::replay
