#include "run/survey.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/sampled/attribute.hpp"
#include "analysis/sampled/whole_gpu.hpp"
#include "analysis/steps/analyze_steps.hpp"
#include "analysis/steps/early_starts.hpp"
#include "analysis/survey/groups.hpp"
#include "analysis/survey/summarize.hpp"
#include "base/units.hpp"
#include "journal/reader.hpp"
#include "kanalyze/error.hpp"
#include "run/assemble.hpp"
#include "run/diagnosis.hpp"
#include "run/origins/resolve.hpp"

namespace kanalyze::run {
namespace {

void add_samples(Report& report, const activity::Run& run, const analysis::Grouping& grouping,
                 const SampledRun& sampled, const std::vector<analysis::Board>& boards) {
  analysis::attribute_samples(report, run, grouping, sampled.gpus, boards);
  for (int index = 0; index < std::ssize(run.devices); ++index) {
    const std::string& uuid = run.devices[index].uuid;
    const bool has_some = sampled.gpus.contains(uuid),
               has_problem = sampled.problems.contains(uuid);
    if (has_some && !has_problem) continue;
    const std::string& why = has_problem ? sampled.problems.at(uuid) : sampled.problem;
    if (!has_some) report.survey->unknown["sampled"] = why;
    add_warning(report, {Code("no_samples"),
                         fmt::format("The survey has no counters of GPU {}{}. {}", index,
                                     has_some ? " for the end of the run" : "", why)});
  }
}

std::map<int, CounterTrack> counter_tracks(const activity::Run& run, const Recording& recording) {
  std::map<int, CounterTrack> tracks;
  for (int index = 0; recording.samples && index < std::ssize(run.devices); ++index) {
    const auto found = recording.samples->gpus.find(run.devices[index].uuid);
    if (found != recording.samples->gpus.end()) tracks[index] = analysis::track_of(found->second);
  }
  return tracks;
}

void add_survey(Report& report, activity::Run& run, const Recording& recording) {
  const auto cut_short = std::ranges::count(run.processes, false, &activity::Process::finished);
  run.start_ns = recording.start_ns;
  // What happened after the last record of a run that was cut short is unknown, not idle time.
  if (cut_short < std::ssize(run.processes)) run.end_ns = std::max(run.end_ns, recording.end_ns);
  report.devices = run.devices;
  if (!resolve_origins(run, recording.journals, report)) return;
  const activity::Run charged = analysis::without_early_starts(run);
  Survey& survey = report.survey.emplace(analysis::summarize(charged));
  const analysis::Grouping grouping(charged, survey);
  const auto boards = boards_of(run.devices, recording.boards, recording.energy_after);
  if (recording.samples) add_samples(report, charged, grouping, *recording.samples, boards);
  analysis::analyze_steps(charged, grouping, boards, survey);

  if (cut_short > 0) {
    add_warning(report,
                {Code("survey_incomplete"),
                 fmt::format("{} ended before handing over the last records, so the survey lacks "
                             "the end of that work. A normal exit keeps everything.",
                             counted(cut_short, "process", "processes"))});
  }
  const auto allocates_managed = [](const SurveyCalls& calls) {
    return calls.name.ends_with("Managed");
  };
  if (std::ranges::any_of(survey.api, allocates_managed)) {
    add_warning(report, {Code("managed_memory"),
                         "The program uses managed memory, whose migrations are not traced. They "
                         "count as the time of the kernel or the host that waits for them."});
  }
  if (survey.dropped_records > 0) {
    add_warning(report,
                {Code("records_dropped"),
                 fmt::format("The survey lacks {}, so its counts and times are too low. Either GPU "
                             "work was unfinished at exit (synchronise first) or memory ran out.",
                             counted(survey.dropped_records, "record"))});
  }
}

}  // namespace

Outcome run_survey(launch::Supervisor& supervisor, Job job, const TimelineWriter& timeline) {
  job.plan.counters = false;
  job.plan.trace = true;
  return survey_of(job, record_runs(supervisor, job), timeline);
}

Outcome survey_of(const Job& job, const Recording& recording, const TimelineWriter& timeline) {
  Outcome outcome = judge(job, recording);
  Report& report = outcome.report;
  for (const auto& process : recording.journals) add_warnings(report, process);

  activity::Run run = journal::trace_of(recording.journals);
  const auto failed = [](const auto& process) { return process.failure.has_value(); };
  outcome.nothing_to_select =
      run.devices.empty() && std::ranges::none_of(recording.journals, failed);
  if (!run.devices.empty()) {
    add_survey(report, run, recording);
    if (report.survey)
      add_energy(*report.survey, run.devices, recording.energy_before, recording.energy_after);
  } else if (run.processes.empty()) {
    add_warning(report, why_no_cuda());
  } else if (outcome.nothing_to_select) {
    add_warning(report, {Code("no_context"),
                         "The program started CUDA but never used a GPU. Check that it was "
                         "asked to, and that CUDA_VISIBLE_DEVICES leaves it one."});
  }
  try {
    if (timeline && report.survey) timeline(run, counter_tracks(run, recording));
  } catch (const std::runtime_error& error) {
    add_warning(report, {Code("not_written"), error.what()});  // It must not cost the report.
  }
  const bool written = std::ranges::count(report.warnings, "not_written", &Warning::code) == 0;
  if (outcome.status == exit_status::ok && (!report.survey || !written)) {
    outcome.status = exit_status::not_measured;
  }
  return outcome;
}

}  // namespace kanalyze::run
