#include "run/saved/rerun.hpp"

#include <fmt/format.h>

#include <future>

#include "analysis/analyze.hpp"
#include "analysis/compare/reasons.hpp"
#include "analysis/rollup.hpp"
#include "base/threads.hpp"
#include "launch/installation.hpp"
#include "model/names.hpp"
#include "run/assemble.hpp"
#include "run/saved/save.hpp"

namespace kanalyze::run {
namespace {

struct Replayed {
  saved::Answer answer;
  Outcome outcome;
};

Replayed replay_once(Workshop& workshop, const RerunJob& rerun_job) {
  saved::write_order(rerun_job.order, workshop.folder());
  Job job{.command = {launch::private_file("kanalyze_rerun"), workshop.folder()},
          .plan = rerun_job.plan,
          .show_progress = false,
          .keep_journals = rerun_job.keep_journals};
  job.plan.options.profile_from_start = false;
  job.plan.options.cache_control = rerun_job.order.cold_cache ? "all" : "none";
  Recording recording = job.plan.counters
                            ? record_runs(workshop.supervisor(), job)
                            : Recording{.ending = workshop.supervisor().run({job.command})};
  const launch::Ending ending = recording.ending;
  if (ending.interrupted_by != 0) throw Error("interrupted.", 128 + ending.interrupted_by);
  auto answer = saved::take_answer(workshop.folder());
  if (!answer) {
    throw Error(fmt::format("the process that runs the kernel ended with status {}. "
                            "KANALYZE_LOG=debug shows how far it got.",
                            ending.status),
                exit_status::not_measured);
  }
  const bool has_counters = job.plan.counters && answer->timed;
  return {std::move(*answer),
          has_counters ? conclude(job, std::move(recording)) : judge(job, recording)};
}

/// With `persists`, a candidate that crashes or hangs is left out of another try.
Replayed replay(Workshop& workshop, RerunJob& job, bool persists) {
  const saved::Reader& file = workshop.file();
  job.order.file = file.path();
  // The replayer checks only what it reads, and this is done while CUDA starts.
  std::future<void> verified = [&] {
    const QuietScope quiet;
    return std::async(std::launch::async, [&] { file.verify(); });
  }();
  for (int layouts_left = 5;;) {
    Replayed replayed = replay_once(workshop, job);
    if (verified.valid()) verified.get();
    const saved::Answer& answer = replayed.answer;
    if (answer.address_taken && --layouts_left > 0) {
      job.order.reserves_first = true;
      continue;
    }
    if (!persists || answer.timed || answer.culprit.value_or(0) == 0) return replayed;
    job.order.candidates.at(*answer.culprit).failure = answer.error;
  }
}

void require_times(const saved::Answer& answer, const std::string& changed) {
  if (answer.timed) return;
  const std::string why = answer.error.value_or("it gave no reason.");
  if (!answer.culprit) throw Error(why, answer.status);
  if (*answer.culprit > 0) throw Error(changed + " cannot run: " + why, answer.status);
  const bool crashed = why.starts_with("it crashed");
  throw Error("the saved kernel cannot run: " + why +
                  (crashed ? " If it has pointers that are not plain addresses, save it again with "
                             "--all-memory. Pointers to functions, textures and ordinary host "
                             "memory cannot be restored."
                           : ""),
              answer.status);
}

/// What is known of a launch that has no counters.
Launch only_timed(const saved::Index& index, const saved::Candidate& candidate,
                  const saved::Attempt& attempt, bool cold_cache) {
  Launch launch;
  launch.mangled = candidate.mangled.empty() ? index.mangled : candidate.mangled;
  launch.kernel = kernel_name(launch.mangled);
  launch.grid = candidate.grid.value_or(index.grid);
  launch.block = candidate.block.value_or(index.block);
  launch.cluster = index.cluster;
  launch.registers_per_thread = attempt.result.registers_per_thread;
  launch.replay = "none";
  launch.cache = cold_cache ? "cold" : "as_left";
  return launch;
}

void warn_of_results(const Rerun& rerun, const saved::Index& index, Report& report) {
  if (rerun.matches == false)
    add_warning(report, {Code("results_differ"), "The results differ from the saved ones."});
  if (rerun.varies || rerun.saved_varies) {
    add_warning(report, {Code("results_vary"),
                         fmt::format("The {} kernel's results change from run to run.",
                                     rerun.saved_varies ? "saved" : "new")});
  }
  if (!index.has_results()) add_warning(report, no_results());
}

/// The report of candidate `which`, with the counters' reasons for how it differs from the first.
Outcome report_on(Replayed replayed, const RerunJob& job, const saved::Index& index,
                  std::size_t which) {
  const saved::Answer& answer = replayed.answer;
  const saved::Attempt& attempt = answer.attempts.at(which);
  Report& report = replayed.outcome.report;
  Rerun rerun{.matches = attempt.result.matches,
              .speedup = attempt.result.speedup,
              .speedup_range = attempt.result.speedup_range,
              .duration_ns = attempt.result.duration_ns,
              .saved_duration_ns = answer.attempts[0].result.duration_ns,
              .runs = attempt.runs,
              .varies = attempt.varies,
              .saved_varies = answer.attempts[0].varies,
              .difference = attempt.result.difference};
  const bool measured = report.launches.size() == which + 1;
  if (!measured) {
    report.devices = {answer.device};
    report.launches = {
        only_timed(index, job.order.candidates[which], attempt, job.order.cold_cache)};
  }
  analysis::analyze(report);
  if (measured && which > 0) {
    for (auto& reason : compare::reasons_for(
             {.before = {&report.launches.front()}, .after = {&report.launches.back()}}))
      rerun.reasons.push_back(std::move(reason.summary));
    report.launches.erase(report.launches.begin());
  }
  Launch& launch = report.launches.front();
  launch.id = launch.instance = 1;
  if (!measured) {
    launch.duration_ns = rerun.duration_ns;
    launch.unknown.erase("duration_ns");
  }
  if (!rerun.speedup) launch.unknown["rerun.speedup"] = "Nothing was changed.";
  if (!rerun.matches) {
    launch.unknown["rerun.matches"] =
        "The saved kernel's results vary from run to run, and by more than rounding.";
  }

  // These speak of the replayer as if it were the user's program.
  std::erase_if(report.warnings, [](const Warning& warning) {
    return warning.code == "device_printf" || warning.code == "none_selected";
  });
  if (answer.error)
    add_warning(report, {Code("replay_failed"), "No counters were measured: " + *answer.error});
  for (const Warning& warning : answer.warnings) add_warning(report, warning);
  if (which > 0 && answer.attempts[0].result.matches == false) {
    add_warning(report,
                {Code("conditions_differ"),
                 "The saved kernel does not give the saved results here either, so the "
                 "change may not be to blame. Rerun it with no change to see how it differs."});
  }
  warn_of_results(rerun, index, report);
  report.command = job.command;
  report.options.profile_from_start = true;
  replayed.outcome.status = rerun.matches == false ? exit_status::violation : exit_status::ok;
  launch.rerun = std::move(rerun);
  return std::move(replayed.outcome);
}

void note_measured_gains(const Trial& trial, const RerunVariant& variant, Launch& launch) {
  for (Finding& finding : launch.findings) {
    // Advice on arithmetic is bound to change the last digits.
    const bool rounds = finding.id == "expensive_arithmetic" && variant.difference &&
                        variant.difference->error.value_or(1) < 1e-3;
    if ((variant.matches == true || rounds) && std::ranges::count(trial.findings, finding.id) > 0)
      finding.measured_speedup = std::max(finding.measured_speedup, variant.speedup);
  }
}

}  // namespace

Outcome rerun(Workshop& workshop, RerunJob job, const Change& change) {
  job.order.candidates = {{}};
  if (change.any()) job.order.candidates.push_back(workshop.candidate_for(change));
  const std::size_t last = job.order.candidates.size() - 1;
  job.order.measured = job.plan.counters ? last + 1 : 0;
  Replayed replayed = replay(workshop, job, false);
  const std::string changed =
      change.with ? "the kernel from " + *change.with : "the changed launch";
  if (last < replayed.answer.attempts.size() && last > 0) {
    if (const auto& failure = replayed.answer.attempts[last].result.failure)
      throw Error(changed + " cannot run: " + *failure);
  }
  require_times(replayed.answer, changed);
  Outcome outcome = report_on(std::move(replayed), job, workshop.file().index(), last);
  Rerun& found = outcome.report.launches.front().rerun.value();
  found.with = change.with;
  if (change.with && workshop.has_saved_code(job.order.candidates.back()))
    found.reasons.insert(found.reasons.begin(), "its instructions are those of the saved kernel");
  outcome.report.kernels = analysis::roll_up(outcome.report.launches);
  return outcome;
}

Outcome tune(Workshop& workshop, RerunJob job, const std::vector<Trial>& trials) {
  job.order.candidates = {{}};
  for (const Trial& trial : trials) job.order.candidates.push_back(trial.candidate);
  job.order.measured = job.plan.counters ? 1 : 0;
  job.order.confirms_gains = true;
  Replayed replayed = replay(workshop, job, true);
  require_times(replayed.answer, "a variant");
  const auto attempts = replayed.answer.attempts;
  Outcome outcome = report_on(std::move(replayed), job, workshop.file().index(), 0);
  Launch& launch = outcome.report.launches.front();
  auto& variants = launch.rerun.value().variants;
  for (std::size_t i = 0; i < trials.size(); ++i) {
    RerunVariant& variant = variants.emplace_back(attempts.at(i + 1).result);
    variant.name = trials[i].name;
    variant.edit = trials[i].edit;
    variant.recommended = variant.faster && variant.matches == true;
    note_measured_gains(trials[i], variant, launch);
  }
  std::ranges::stable_sort(variants, std::greater(), &RerunVariant::speedup);
  if (const auto best = std::ranges::find_if(variants, &RerunVariant::recommended);
      best != variants.end()) {
    launch.rerun->speedup = best->speedup;
    launch.rerun->speedup_range = best->speedup_range;
    launch.unknown.erase("rerun.speedup");
  } else {
    launch.unknown["rerun.speedup"] = "No variant was faster and gave the same results.";
  }
  outcome.report.kernels = analysis::roll_up(outcome.report.launches);
  return outcome;
}

}  // namespace kanalyze::run
