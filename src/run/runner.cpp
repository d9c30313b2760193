#include "run/runner.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/clock.hpp"
#include "base/rank.hpp"
#include "journal/codec.hpp"
#include "journal/name_service.hpp"
#include "journal/reader.hpp"
#include "launch/installation.hpp"
#include "launch/messages.hpp"
#include "launch/scratch_directory.hpp"
#include "model/codes.hpp"
#include "model/kernel_filter.hpp"
#include "model/modes.hpp"
#include "model/names.hpp"
#include "model/region.hpp"
#include "run/compare_runs.hpp"
#include "run/diagnosis.hpp"
#include "run/progress.hpp"
#include "run/step_chooser.hpp"

namespace kanalyze::run {
namespace {

namespace fs = std::filesystem;

constexpr auto reached_limit = &journal::ProcessJournal::reached_limit;
constexpr auto stopped_by_fault = &journal::ProcessJournal::stopped_by_fault;

bool is_measuring(const journal::ProcessJournal& process) {
  return process.finished_launches < std::ssize(process.launches) &&
         kill(static_cast<pid_t>(process.header.pid), 0) == 0;
}

/// After --kill has stopped one process, the others may be about to reach their own -c, or may wait
/// for the stopped one for ever. So they go on only while there is news of them.
bool may_go_on(const journal::Journals& journals, Progress::Seconds silence, const Plan& plan) {
  constexpr double grace_s = 3;
  if (std::ranges::any_of(journals, stopped_by_fault)) return false;
  if (std::ranges::none_of(journals, reached_limit) || silence.count() < grace_s) return true;
  // Saving is silent for as long as its file takes to write.
  return std::ranges::any_of(journals, is_measuring) &&
         (!plan.save_path.empty() || silence.count() < plan.options.replay_timeout_s);
}

/// The processes that --kill has stopped, once it has stopped all that use CUDA.
std::set<pid_t> all_at_limit(const journal::Journals& journals) {
  // Ending one rank aborts its job, so the others are given the time of may_go_on.
  if (world_size_from_environment() > 1) return {};
  std::set<pid_t> pids;
  for (const auto& process : journals) {
    if (!process.reached_limit()) return {};
    pids.insert(static_cast<pid_t>(process.header.pid));
  }
  return pids;
}

/// The number of runs that application replay needs, as far as `journals` show.
int passes_needed(const journal::Journals& journals) {
  int passes = 1;
  for (const auto& process : journals) {
    for (const auto& [sequence, launch] : process.launches) {
      const auto gpu = process.gpus.find(launch.selected.device);
      if (!launch.is<journal::PassStored>() || gpu == process.gpus.end()) continue;
      passes = std::max(passes, gpu->second.passes);
    }
  }
  return passes;
}

class Runner {
 public:
  Runner(launch::Supervisor& supervisor, const Job& job)
      : supervisor_(supervisor),
        job_(job),
        filter_(job.plan.options.kernel_names),
        deadline_(launch::deadline_after(job.plan.options.timeout_s)),
        program_{job.command} {
    const fs::path library = launch::private_file("libkanalyze_inject.so");
    launch::require_loadable(library);
    inject("CUDA_INJECTION64_PATH", library);
    if (job.plan.counters || job.plan.origins || chooses_region(job.plan.options))
      inject("NVTX_INJECTION64_PATH", library);
    launch::preload(program_.environment, launch::private_file("libkanalyze_shim.so"),
                    scratch_->path());
    fs::create_directory(scratch_->path() / "state");
  }

  Recording record() && {
    launch::RepeatedStreams own_streams(scratch_->path());
    launch::RepeatedStreams& streams = job_.streams != nullptr ? *job_.streams : own_streams;
    const bool by_runs =
        job_.plan.counters && replay_mode(job_.plan.options) == ReplayMode::application;
    if (by_runs || job_.streams != nullptr) streams.attach(program_);
    run_once();
    if (by_runs) run_other_passes(streams);
    result_.journals = combine_runs(std::move(runs_), cut_short_);
    result_.scratch = std::move(scratch_);
    return std::move(result_);
  }

 private:
  void inject(const char* variable, const fs::path& library) {
    program_.environment[variable] = library;
    const char* other = std::getenv(variable);
    if (other == nullptr || *other == '\0') return;
    result_.warnings.push_back(
        {Code("other_injection"),
         fmt::format("{} already named {}. CUDA loads one such library, so that tool saw nothing "
                     "of this run. Run one tool at a time.",
                     variable, other)});
  }

  void run_once() {
    const fs::path folder = prepare_folder();
    std::optional<journal::NameServer> names;
    if (job_.plan.counters || job_.plan.await_instances || chooses_region(job_.plan.options)) {
      names.emplace(folder, [this](const std::string& mangled) {
        return filter_.matches(kernel_name(mangled), mangled);
      });
    }
    journal::Reader reader(folder);
    if (job_.sample && job_.plan.trace) sampling_.emplace(folder);
    std::optional<EnergySampler> energy;
    if (job_.plan.trace) {
      result_.energy_before = read_energy();
      energy.emplace(job_.sample);
    }
    result_.start_ns = now_ns();
    result_.ending = supervisor_.run(program_, watch(reader));
    if (energy) {
      result_.boards = energy->finish();
      result_.energy_after = read_energy();
    }
    stop_sampling();
    runs_.push_back(std::move(reader).finish());
    if (!job_.keep_journals.empty()) keep_journals(folder);
    cut_short_ = result_.ending.timed_out || result_.ending.interrupted_by != 0 ||
                 std::ranges::any_of(runs_.back(), stopped_by_fault);
    // The status of a program that --kill has ended is of our making.
    if (!cut_short_ && std::ranges::any_of(runs_.back(), reached_limit)) result_.ending.status = 0;
  }

  void make_way() {
    stop_sampling();
    if (job_.show_progress) launch::say("found the program's step; measuring in the next one.");
  }

  void stop_sampling() {
    if (sampling_) result_.samples = std::move(*sampling_).finish();
    sampling_.reset();
  }

  fs::path prepare_folder() {
    fs::path folder = scratch_->path() / fmt::format("run-{}", runs_.size() + 1);
    fs::create_directory(folder);
    Plan plan = job_.plan;
    plan.capture_directory = folder;
    plan.state_directory = scratch_->path() / "state";
    plan.application_pass = static_cast<int>(runs_.size());
    journal::write_plan(plan, folder / "plan.json");
    program_.environment[plan_variable] = folder / "plan.json";
    return folder;
  }

  launch::Watch watch(journal::Reader& reader) {
    const auto began = launch::Clock::now();
    const auto keep_going = [this, &reader, began, last_news = began,
                             progress = Progress(job_.plan)]() mutable {
      if (!has_ended_) result_.end_ns = now_ns();
      if (sampling_ && !job_.plan.counters) reader.poll();
      if (sampling_) sampling_->follow(reader.journals());
      // Reading a trace as it grows would take processor time from the program that is timed.
      if (!job_.plan.counters && job_.chooser == nullptr) return true;
      if (reader.poll()) last_news = launch::Clock::now();
      const journal::Journals& journals = reader.journals();
      if (job_.chooser != nullptr) job_.chooser->follow(journals, [this] { make_way(); });
      if (const auto line = progress.line(journals, launch::Clock::now() - began);
          line && job_.show_progress && job_.chooser == nullptr) {
        launch::say(*line);
      }
      // Taken now, since a process that is told to end may still finish its launches.
      if (deadline_ && launch::Clock::now() >= *deadline_)
        result_.in_flight = describe_in_flight(journals);
      return may_go_on(journals, launch::Clock::now() - last_news, job_.plan);
    };
    const auto uses_cuda = [this, &reader](pid_t pid) {
      has_ended_ = true;  // The supervisor asks only about what outlives the program.
      if (!job_.plan.counters) reader.poll();
      return std::ranges::any_of(reader.journals(),
                                 [&](const auto& process) { return process.header.pid == pid; });
    };
    return {deadline_, keep_going, uses_cuda,
            [&reader] { return all_at_limit(reader.journals()); }};
  }

  void run_other_passes(launch::RepeatedStreams& streams) {
    const int first_status = result_.ending.status;
    int first_failure = first_status;
    const int passes = passes_needed(runs_.front());
    while (std::ssize(runs_) < passes && !cut_short_ && repeat(streams, passes)) {
      const int status = result_.ending.status;
      if (first_failure == 0) first_failure = status;
      const bool ended_by_us = cut_short_ || std::ranges::any_of(runs_.back(), reached_limit);
      if (status == first_status || ended_by_us) continue;
      const std::string errors = streams.last_errors();
      result_.warnings.push_back(
          {Code("run_differs"),
           fmt::format("Run {} of {} ended with status {} and run 1 with {}, so their counters may "
                       "not belong together.{}",
                       runs_.size(), passes, status, first_status,
                       errors.empty() ? "" : " Its stderr ended with:\n" + errors)});
    }
    result_.ending.status = first_failure;
  }

  /// A program that cannot be started again must not cost what the earlier runs recorded.
  bool repeat(launch::RepeatedStreams& streams, int passes) try {
    if (job_.show_progress) {
      const auto done = std::ssize(runs_);
      launch::say(fmt::format("application replay: run {} of {}, {}.", done + 1, passes,
                              time_left((launch::Clock::now() - began_) / done * (passes - done))));
    }
    streams.attach(program_);
    run_once();
    return true;
  } catch (const std::runtime_error& error) {
    result_.warnings.push_back(
        {Code("run_differs"),
         fmt::format("Run {} of {} did not start: {}", runs_.size() + 1, passes, error.what())});
    return false;
  }

  void keep_journals(const fs::path& folder) try {
    const fs::path target =
        job_.plan.trace ? job_.keep_journals : job_.keep_journals / folder.filename();
    fs::create_directories(target);
    for (const auto& entry : fs::directory_iterator(folder)) {
      if (entry.is_regular_file()) fs::copy(entry, target, fs::copy_options::overwrite_existing);
    }
  } catch (const fs::filesystem_error& error) {
    result_.warnings.push_back(
        {Code("not_written"), fmt::format("The journals could not be copied to {}: {}.",
                                          job_.keep_journals.string(), error.code().message())});
  }

  launch::Supervisor& supervisor_;
  const Job& job_;
  const KernelFilter filter_;
  const std::optional<launch::Clock::time_point> deadline_;
  const launch::Clock::time_point began_ = launch::Clock::now();
  std::unique_ptr<launch::ScratchDirectory> scratch_ = std::make_unique<launch::ScratchDirectory>();
  launch::Program program_;
  std::vector<journal::Journals> runs_;
  std::optional<SamplingSession> sampling_;
  bool cut_short_ = false, has_ended_ = false;
  Recording result_;
};

}  // namespace

Recording record_runs(launch::Supervisor& supervisor, const Job& job) {
  return Runner(supervisor, job).record();
}

}  // namespace kanalyze::run
