#include "rerun/session.hpp"

#include <fmt/format.h>

#include <thread>

#include "base/clock.hpp"
#include "base/log.hpp"
#include "base/units.hpp"
#include "cupti/api.hpp"
#include "cupti/devices.hpp"
#include "saved/code.hpp"
#include "saved/timing.hpp"

namespace kanalyze::rerun {
namespace {

double seconds_since(std::int64_t start_ns) {
  return 1e-9 * static_cast<double>(now_ns() - start_ns);
}

/// For two functions whose header is in a package of its own.
void call_by_name(const char* name) {
  cupti::check(reinterpret_cast<CUresult (*)()>(cupti::driver_symbol(name))(), name);
}

std::string crash_text(CUresult result) {
  const char* name = "an unknown error";
  CU_TRY(cuGetErrorName, result, &name);
  std::string_view meaning;
  if (result == CUDA_ERROR_ILLEGAL_ADDRESS) meaning = ": it used an address that has no memory";
  if (result == CUDA_ERROR_ASSERT) meaning = ": an assertion failed";
  return fmt::format("it crashed with {}{}.", name, meaning);
}

void warn_of_conditions(const saved::Index& index, bool mapped_as_saved, saved::Answer& answer) {
  const auto warn = [&](const std::string& what) {
    answer.warnings.push_back(
        {Code("conditions_differ"), what + ", so its time may differ from that in the program."});
  };
  if (answer.device.name != index.device.name)
    warn(fmt::format("The launch was saved on {}, and runs on {}", index.device.name,
                     answer.device.name));
  if (index.confined) warn("The launch had only the SMs of a green context, and now has all");
  const auto is_moved = [](const saved::Allocation& allocation) {
    return allocation.kind == "managed" || allocation.kind == "shared";
  };
  if (!mapped_as_saved || std::ranges::any_of(index.allocations, is_moved))
    warn("The launch reaches pinned, managed or shared memory that is now plain device memory");
}

}  // namespace

Session::Session(const saved::Order& order, const saved::Reader& file, saved::Answer& answer)
    : order_(order), file_(file), answer_(answer), limit_s_(order.timeout_s.value_or(60)) {
  {
    const LoggedTime time("starting CUDA");
    if (const int count = cupti::device_count(); order.device >= count) {
      throw Error(
          fmt::format("there is no GPU {}: CUDA sees {}.", order.device, counted(count, "GPU")),
          count == 0 ? exit_status::not_measured : exit_status::bad_input);
    }
    answer.device = cupti::describe_device(order.device);
    if (order.reserves_first) reserve_addresses(file.index());
    CU_CALL(cuDevicePrimaryCtxRetain, &context_, order.device);
    CU_CALL(cuCtxSetCurrent, context_);
    CU_CALL(cuStreamCreate, &stream_, CU_STREAM_NON_BLOCKING);
  }
  if (!order.reserves_first) reserve_addresses(file.index());
  Mapped mapped = map_addresses(file.index(), order.device, stream_);
  warn_of_conditions(file.index(), mapped.as_saved, answer);
  if (file.index().stack_bytes > 0)
    CU_CALL(cuCtxSetLimit, CU_LIMIT_STACK_SIZE, file.index().stack_bytes);
  cache_.emplace(order.device, stream_);
  memory_.emplace(file, std::move(mapped.gaps), stream_);
}

void Session::load_kernels() {
  const LoggedTime time("loading kernels");
  const std::size_t count = order_.candidates.size();
  kernels_.resize(count);
  answer_.attempts.resize(count);
  const int architecture = saved::architecture_of(answer_.device.compute_capability);
  const auto load = [&](std::size_t i, std::size_t /*worker*/) {
    auto& failure = answer_.attempts[i].result.failure = order_.candidates[i].failure;
    CU_CALL(cuCtxSetCurrent, context_);
    try {
      if (!failure)
        kernels_[i] = std::make_unique<Kernel>(file_, order_.candidates[i], architecture);
    } catch (const Error& error) {
      failure = error.what();
    }
  };
  saved::Crew crew;  // Compiling PTX takes a while.
  crew.start(count, load);
  crew.wait();
  if (!kernels_[0]) throw Fatal(0, *answer_.attempts[0].result.failure, exit_status::not_measured);
  const auto untouched = kernels_[0]->untouched_variables(memory_->scanner());
  for (const std::size_t i : working()) {
    RerunVariant& result = answer_.attempts[i].result;
    result.registers_per_thread = kernels_[i]->attribute(CU_FUNC_ATTRIBUTE_NUM_REGS);
    try {
      kernels_[i]->leave_alone(untouched, memory_->scanner());
    } catch (const Error& error) {
      if (i == 0) throw;
      result.failure = error.what();
      kernels_[i].reset();
    }
  }
}

std::vector<std::size_t> Session::working() const {
  std::vector<std::size_t> candidates;
  for (std::size_t i = 0; i < kernels_.size(); ++i) {
    if (kernels_[i]) candidates.push_back(i);
  }
  return candidates;
}

void Session::prepare(std::size_t candidate) {
  memory_->restore();
  kernels_[candidate]->set_variables(stream_);
}

double Session::run(std::size_t candidate) {
  const std::int64_t start_ns = now_ns();
  kernels_[candidate]->launch(stream_);
  // A running kernel cannot be cancelled, and cuStreamSynchronize has no deadline.
  CUresult result = CU_TRY(cuStreamQuery, stream_);
  for (; result == CUDA_ERROR_NOT_READY; result = CU_TRY(cuStreamQuery, stream_)) {
    const double waited_s = seconds_since(start_ns);
    if (waited_s > limit_s_) {
      throw Fatal(candidate,
                  fmt::format("it did not finish in {} s. If it is only slow, raise --timeout.",
                              format_number(limit_s_)),
                  exit_status::timed_out);
    }
    if (waited_s > 0.002) std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  if (result != CUDA_SUCCESS) throw Fatal(candidate, crash_text(result), exit_status::not_measured);
  return seconds_since(start_ns);
}

saved::Difference Session::check(std::size_t candidate) {
  // A kernel that differs gets more runs in which to show that it differs from itself.
  constexpr int runs_if_same = 3, runs_if_different = 6;
  constexpr std::size_t most_compared = 3;
  constexpr double patience_s = 2;
  saved::Difference worst;
  std::set<Fingerprints> seen;
  double spent_s = 0;
  int runs = 0;
  for (; runs < (worst ? runs_if_different : runs_if_same) && seen.size() < most_compared &&
         (spent_s < patience_s || (worst && runs < 2));
       ++runs) {
    prepare(candidate);
    // Atomics may well land in one order for as long as the cache is in one state.
    if (runs % 2 == 1) cache_->flush();
    spent_s += run(candidate);
    kernels_[candidate]->collect_variables(memory_->scanner(), stream_);
    const auto [found, is_new] = seen.insert(memory_->inspect());
    if (is_new) worst.widen(memory_->compare(*found, order_.tolerance));
    if (candidate == 0) memory_->settle_types();
  }
  answer_.attempts[candidate].varies = seen.size() > 1;
  if (candidate == 0 && !order_.timeout_s) limit_s_ = std::max(3.0, 100 * spent_s / runs);
  return worst;
}

ResultDifference Session::describe(const saved::Difference& difference) const {
  ResultDifference text{.bytes = difference.bytes,
                        .place = kernels_[0]->describe(difference.address),
                        .error = difference.error,
                        .saved = difference.saved,
                        .found = difference.found};
  if (difference.type) {
    text.type = saved::type_names.at(static_cast<std::size_t>(*difference.type));
    text.type_guessed = order_.tolerance.types.empty();
  }
  return text;
}

void Session::check_results() {
  const LoggedTime time("checking results");
  saved::Difference own;
  bool saved_overruns = false;
  for (const std::size_t i : working()) {
    RerunVariant& result = answer_.attempts[i].result;
    try {
      const saved::Difference difference = check(i);
      const bool overruns = memory_->clear_gaps();
      if (i == 0) {
        own = difference;
        saved_overruns = overruns;
      }
      result.matches =
          saved::matches(difference, order_.tolerance, answer_.attempts[0].varies ? &own : nullptr);
      if (difference) result.difference = describe(difference);
      auto stray = kernels_[i]->changed_constant(memory_->scanner());
      if (stray) *stray = "to " + *stray;
      if (overruns && !saved_overruns) stray = "outside the saved allocations";
      if (stray && result.matches != false) {
        result.matches = false;
        result.difference = {.place = *stray};
      }
    } catch (const cupti::ApiError& error) {
      const CUresult state = CU_TRY(cuCtxSynchronize);
      if (state != CUDA_SUCCESS) throw Fatal(i, crash_text(state), exit_status::not_measured);
      result.failure = fmt::format(
          "the driver refused to launch it. {} Check its grid, block and "
          "shared memory.",
          error.what());
      if (i == 0) throw Fatal(i, *result.failure, exit_status::not_measured);
      kernels_[i].reset();
    }
  }
}

Session::Times Session::time_in_turns(const std::vector<std::size_t>& candidates,
                                      Stopwatch& stopwatch) {
  constexpr double wanted_width = 0.005;
  constexpr std::size_t wanted_runs = 12, least_runs = 3, most_runs = 400;
  const double budget_s = 0.1 * static_cast<double>(candidates.size() + 1);
  const std::int64_t start_ns = now_ns();
  Times times;
  for (std::size_t round = 1;; ++round) {
    // There and back, so that none always follows the same other one.
    std::vector<std::size_t> turns = candidates;
    if (round % 2 == 0) std::ranges::reverse(turns);
    for (const std::size_t i : turns) {
      prepare(i);
      cache_->flush();
      if (!order_.cold_cache) memory_->load_into(*cache_);
      run(i);
    }
    const std::vector<double> taken = stopwatch.take(turns.size());
    for (std::size_t turn = 0; turn < turns.size(); ++turn)
      times[turns[turn]].push_back(taken[turn]);

    const auto is_settled = [&](const auto& entry) {
      const auto estimate = entry.first == 0 ? saved::estimate(entry.second)
                                             : saved::speedup(times.at(0), entry.second);
      return estimate.relative_width() <= wanted_width;
    };
    // Long kernels get a larger budget, for the few runs that make an interval.
    const double spent = seconds_since(start_ns) / budget_s;
    if (round >= wanted_runs
            ? spent > 1 || round == most_runs || std::ranges::all_of(times, is_settled)
            : round >= least_runs && spent > 5)
      return times;
  }
}

std::vector<std::size_t> Session::note_times(const Times& times) {
  const auto beats = [&](std::size_t candidate, std::size_t other) {
    return saved::is_beyond_noise(saved::speedup(times.at(other), times.at(candidate)),
                                  saved::estimate(times.at(other)).median);
  };
  std::vector<std::size_t> faster;
  for (const auto& [i, durations] : times) {
    saved::Attempt& attempt = answer_.attempts[i];
    attempt.runs = std::ssize(durations);
    attempt.result.duration_ns = saved::estimate(durations).median;
    if (i == 0) continue;
    const saved::Estimate gain = saved::speedup(times.at(0), durations);
    attempt.result.speedup = gain.median;
    attempt.result.speedup_range = {gain.low, gain.high};
    const auto control = order_.candidates[i].control;
    attempt.result.faster =
        beats(i, 0) && (!control || !times.contains(*control) || beats(i, *control));
    if (attempt.result.faster) faster.push_back(i);
  }
  return faster;
}

void Session::time_kernels() {
  const LoggedTime time("timing");
  Stopwatch stopwatch;
  const auto faster = note_times(time_in_turns(working(), stopwatch));
  if (order_.confirms_gains && !faster.empty()) {
    // The best of many timings is partly luck, which a second one does not share.
    std::set<std::size_t> again = {0};
    for (const std::size_t i : faster) {
      again.insert(i);
      if (const auto control = order_.candidates[i].control; control && kernels_[*control])
        again.insert(*control);
    }
    for (const std::size_t i : note_times(time_in_turns({again.begin(), again.end()}, stopwatch)))
      answer_.attempts[i].result.faster = std::ranges::count(faster, i) > 0;
  }
  answer_.timed = true;
}

void Session::run_for_counters() {
  if (order_.measured == 0) return;
  const LoggedTime time("measuring counters");
  call_by_name("cuProfilerStart");
  for (std::size_t i = 0; i < order_.measured && kernels_[i]; ++i) {
    prepare(i);
    if (!order_.cold_cache) memory_->load_into(*cache_);
    kernels_[i]->launch(stream_);
  }
  call_by_name("cuProfilerStop");
  CU_CALL(cuStreamSynchronize, stream_);
}

}  // namespace kanalyze::rerun
