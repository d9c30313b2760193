#include "run/top.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <sstream>

#include "analysis/analyze.hpp"
#include "analysis/survey/gains.hpp"
#include "base/units.hpp"
#include "kanalyze/error.hpp"
#include "launch/messages.hpp"
#include "launch/repeated_streams.hpp"
#include "launch/scratch_directory.hpp"
#include "model/kernel_filter.hpp"
#include "model/modes.hpp"
#include "run/assemble.hpp"
#include "run/diagnosis.hpp"
#include "run/step_chooser.hpp"
#include "run/survey.hpp"

namespace kanalyze::run {
namespace {

/// The end of `text` on one line, as a warning must be.
std::string last_lines(const std::string& text) {
  constexpr std::size_t most_lines = 3;
  std::vector<std::string> lines;
  std::istringstream in(text);
  for (std::string line; std::getline(in, line);) {
    if (!line.empty()) lines.push_back(line);
    if (lines.size() > most_lines) lines.erase(lines.begin());
  }
  return fmt::format("{}", fmt::join(lines, " / "));
}

/// Lists the planned launches that the second run neither measured nor listed, and counts them.
std::int64_t list_missing(Report& report, const Plan& plan) {
  const std::int64_t listed = std::ssize(report.unmeasured);
  for (const SurveyKernel& kernel : report.survey->kernels) {
    if (!plan.instances.contains(kernel.mangled)) continue;
    for (const Representative& chosen : kernel.representatives) {
      const auto is_it = [&](const auto& launch) {
        return launch.instance == chosen.instance && launch.rank == chosen.rank &&
               launch.mangled == kernel.mangled;
      };
      if (std::ranges::any_of(report.launches, is_it) ||
          std::ranges::any_of(report.unmeasured, is_it))
        continue;
      report.unmeasured.push_back(
          {chosen.pid.value_or(0), chosen.rank, kernel.kernel, kernel.mangled, chosen.instance,
           Code("run_differs"),
           "The survey saw this launch, but the second run never reached it."});
    }
  }
  return std::ssize(report.unmeasured) - listed;
}

/// The survey, which also measures if it can.
Job first_run_of(Job job) {
  Plan& plan = job.plan;
  plan.trace = job.sample = true;
  // --source takes the counters from the moment that a kernel is loaded.
  plan.counters = !plan.options.source && replay_mode(plan.options) != ReplayMode::application;
  plan.await_instances = plan.counters || plan.options.kill;
  if (!job.keep_journals.empty()) job.keep_journals /= "survey";
  return job;
}

Outcome joined(Outcome measured, Outcome surveyed, const Plan& plan) {
  join_runs(measured.report, std::move(surveyed.report), plan);
  apply_strict(measured);
  return {std::move(measured.report), measured.status};
}

}  // namespace

std::map<std::string, std::vector<std::int64_t>> heaviest_launches(
    const Survey& survey, const std::vector<std::string>& patterns, std::int64_t count) {
  const KernelFilter filter(patterns);
  std::map<std::string, std::vector<std::int64_t>> instances;
  std::map<std::string_view, double> step_ns;
  for (const SurveyGroup& group : survey.groups)
    step_ns[group.mangled] += group.step_ns.value_or(0);
  std::vector<std::reference_wrapper<const SurveyKernel>> ranked(survey.kernels.begin(),
                                                                 survey.kernels.end());
  std::ranges::stable_sort(ranked, std::greater(),
                           [&](const SurveyKernel& kernel) { return step_ns[kernel.mangled]; });
  for (const SurveyKernel& kernel : ranked) {
    if (std::ssize(instances) == count) break;
    if (!filter.matches(kernel.kernel, kernel.mangled)) continue;
    for (const Representative& launch : kernel.representatives) {
      std::vector<std::int64_t>& chosen = instances[kernel.mangled];
      const auto place = std::ranges::lower_bound(chosen, launch.instance);
      if (place == chosen.end() || *place != launch.instance) chosen.insert(place, launch.instance);
    }
  }
  return instances;
}

void join_runs(Report& measured, Report surveyed, const Plan& plan) {
  const auto renumber = [&](auto& items) {
    for (auto& item : items)
      item.device = journal::add_device(measured.devices, surveyed.devices.at(item.device));
  };
  renumber(surveyed.survey->gpus);
  renumber(surveyed.survey->groups);
  renumber(surveyed.sampling);
  measured.sampling = std::move(surveyed.sampling);
  measured.survey = std::move(surveyed.survey);
  for (Warning& warning : measured.warnings) {
    const bool repeated =
        std::ranges::count(surveyed.warnings, warning.message, &Warning::message) > 0;
    if (!repeated && !plan.trace) warning.message.insert(0, "In the second run: ");
  }
  for (Warning& warning : surveyed.warnings) add_warning(measured, std::move(warning));
  if (measured.launches.empty()) return;
  if (const std::int64_t missing = list_missing(measured, plan); missing > 0) {
    add_warning(
        measured,
        {Code("run_differs"),
         fmt::format("The second run never reached {} chosen from the survey. --top needs "
                     "a program that does the same work each time; otherwise use -k in its place.",
                     counted(missing, "launch", "launches"))});
  }
  measured.survey->gains.emplace();  // Marks the report as one whose gains the analysis ranks.
  analysis::analyze(measured);
  if (const auto labels = analysis::timed_differently(measured); !labels.empty()) {
    add_warning(measured,
                {Code("duration_differs"),
                 fmt::format("When measured, {} ran much longer or shorter than in the "
                             "survey, so the estimates for the run may not hold. {}",
                             fmt::join(labels, ", "),
                             cache_control(measured.options) == CacheControl::none
                                 ? "Check that the launches repeat the same work."
                                 : "If its data stays in L2, add --cache-control none.")});
  }
}

Outcome run_top(launch::Supervisor& supervisor, Job job) {
  const launch::ScratchDirectory scratch;
  launch::RepeatedStreams streams(scratch.path());
  job.streams = &streams;
  Job first = first_run_of(job);
  StepChooser chooser(first.plan);
  if (first.plan.await_instances) first.chooser = &chooser;
  Recording recording = record_runs(supervisor, first);
  Outcome surveyed = survey_of(first, recording);
  // The measured launches do not depend on samples, so their lack must not fail --strict.
  std::erase_if(surveyed.report.warnings,
                [](const Warning& warning) { return warning.code == "no_samples"; });
  const bool ended_early =
      surveyed.status != exit_status::ok ||
      std::ranges::count(surveyed.report.warnings, "interrupted", &Warning::code) > 0;
  if (surveyed.report.survey) {
    first.plan.instances = chooser.adopt(recording.journals, *surveyed.report.survey);
    const auto has_results = [](const auto& process) { return process.finished_launches > 0; };
    if (!first.plan.instances.empty() ||
        (ended_early && std::ranges::any_of(recording.journals, has_results))) {
      return joined(conclude(first, std::move(recording)), std::move(surveyed), first.plan);
    }
  }
  if (ended_early) return surveyed;
  recording = {};

  const Survey& survey = *surveyed.report.survey;
  const Options& options = job.plan.options;
  job.plan.instances = heaviest_launches(survey, options.kernel_names, options.top.value());
  if (job.plan.instances.empty()) {
    std::set<std::string> ran;
    for (const SurveyKernel& kernel : survey.kernels) ran.insert(kernel.kernel);
    add_warning(surveyed.report, why_no_match(ran, options));
    surveyed.status = exit_status::not_measured;
    return surveyed;
  }
  if (job.show_progress) {
    launch::say(fmt::format("surveyed; running the program again to measure {}.",
                            counted(std::ssize(job.plan.instances), "kernel")));
  }
  try {
    Outcome measured = conclude(job, record_runs(supervisor, job));
    if (const std::string errors = streams.last_errors();
        measured.report.exit_code != 0 && !errors.empty()) {
      add_warning(measured.report,
                  {Code("run_differs"), "Its stderr ended with: " + last_lines(errors)});
    }
    return joined(std::move(measured), std::move(surveyed), job.plan);
  } catch (const Error& error) {
    add_warning(surveyed.report, {Code("run_differs"),
                                  std::string("The second run did not start: ") + error.what()});
    surveyed.status = exit_status::not_measured;
    return surveyed;
  }
}

}  // namespace kanalyze::run
