#include "run/step_chooser.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/steps/step_finder.hpp"
#include "analysis/survey/kernel_tally.hpp"
#include "base/clock.hpp"
#include "base/log.hpp"
#include "journal/codec.hpp"
#include "model/kernel_filter.hpp"
#include "model/names.hpp"
#include "model/region.hpp"
#include "run/origins/region.hpp"
#include "run/top.hpp"

namespace kanalyze::run {
namespace {

using analysis::FoundSteps;
using analysis::StepSpan;

/// The layers of a model's forward pass repeat too, but have other work between their runs.
bool is_steady(const FoundSteps& steps) {
  constexpr double least_share = 0.8;
  if (!steps.reaches_end || steps.recent.size() < 2) return false;
  std::int64_t launches = 0;
  for (const StepSpan& step : steps.recent) launches += step.launches;
  const StepSpan& last = steps.recent.back();
  return static_cast<double>(launches) >=
         least_share * static_cast<double>(last.first_launch + last.launches -
                                           steps.recent.front().first_launch);
}

struct KernelInStep {
  analysis::KernelTally tally;
  std::int64_t launches = 0;           ///< In the whole run.
  std::int64_t first = 0, before = 0;  ///< Its first instance in the last step, and the one before.
};

std::vector<KernelInStep> kernels_in_last_step(const activity::Run& run, const FoundSteps& steps) {
  const activity::Process& process = run.processes[steps.process];
  const StepSpan &last = steps.recent.back(), &before = steps.recent[steps.recent.size() - 2];
  std::vector<KernelInStep> kernels(process.kernels.size());
  run.for_each_event([&](std::size_t index, const activity::Event& event) {
    if (index != steps.process || event.kind != activity::Kind::kernel) return;
    KernelInStep& kernel = kernels[event.name];
    kernel.launches = run.region.empty() ? kernel.launches + 1 : event.amount;
    const auto is_in = [&](const StepSpan& step) {
      return event.end_ns > step.start_ns && event.end_ns <= step.end_ns;
    };
    if (is_in(before) && kernel.before == 0) kernel.before = kernel.launches;
    if (!is_in(last)) return;
    if (kernel.first == 0) kernel.first = kernel.launches;
    kernel.tally.add({kernel.launches, static_cast<double>(event.end_ns - event.start_ns), 0,
                      process.pid, process.rank});
  });
  return kernels;
}

bool has_matching_kernel(const activity::Run& run, const Options& options) {
  const KernelFilter filter(options.kernel_names);
  return std::ranges::any_of(run.processes, [&](const activity::Process& process) {
    return std::ranges::any_of(process.kernels, [&](const std::string& mangled) {
      return filter.matches(kernel_name(mangled), mangled);
    });
  });
}

double time_of(const Survey& survey, const auto& by_mangled) {
  double total_ns = 0;
  for (const SurveyKernel& kernel : survey.kernels) {
    if (by_mangled.contains(kernel.mangled)) total_ns += kernel.total_ns;
  }
  return total_ns;
}

}  // namespace

void StepChooser::follow(const journal::Journals& journals, const std::function<void()>& make_way) {
  for (std::size_t index = 0; index < journals.size(); ++index) {
    const journal::ProcessJournal& process = journals[index];
    if (std::exchange(answered_[process.path], process.questions) == process.questions) continue;
    journal::StepAnswer answer;
    try {
      answer = decide(journals, index);
    } catch (const std::runtime_error& error) {
      log_debug("no step can be chosen:", error.what());  // The survey will say what is wrong.
    }
    if (!answer.kernels.empty()) make_way();
    journal::write_answer(answer, journal::answer_path(process.path.parent_path(),
                                                       process.header.pid, process.questions));
  }
}

/// A job with no regular step must end too. Its survey is good enough once it shows nothing new.
bool StepChooser::has_seen_enough(const activity::Run& run) {
  constexpr std::int64_t enough_ns = 10'000'000'000;
  std::size_t kernels = 0;
  for (const activity::Process& process : run.processes) kernels += process.kernels.size();
  if (std::exchange(kernels_seen_, kernels) != kernels) last_new_kernel_ns_ = run.end_ns;
  return now_ns() - last_new_kernel_ns_ >= enough_ns && has_matching_kernel(run, plan_.options);
}

journal::StepAnswer StepChooser::decide(const journal::Journals& journals, std::size_t asker) {
  const Options& options = plan_.options;
  const auto has_launched = [](const auto& process) { return !process.traced_kernels.empty(); };
  // The ranks of a job would each have to be held in the same step.
  const bool can_measure = plan_.counters && !journals[asker].failure &&
                           journals[asker].header.world_size.value_or(1) == 1 &&
                           std::ranges::count_if(journals, has_launched) <= 1;
  if (!can_measure && !options.kill) return {};

  activity::Run run = journal::trace_of(journals);
  if (!keep_region(run, journals)) return {.ask_again = true};
  const auto steps = analysis::find_steps(run);
  log_debug("asked for a step:",
            steps ? fmt::format("{} of {} launches, the last after {}", steps->count,
                                steps->launches, steps->recent.back().first_launch)
                  : "none");
  const bool may_stop = options.kill && has_seen_enough(run);
  if (!steps || !is_steady(*steps)) return {.ask_again = !may_stop, .stop = may_stop};
  if (!can_measure) {
    const bool stop = has_matching_kernel(run, options);
    return {.ask_again = !stop, .stop = stop};
  }

  const std::vector<KernelInStep> kernels = kernels_in_last_step(run, *steps);
  Survey step;
  std::map<std::string, std::int64_t> periods;
  for (std::size_t name = 0; name < kernels.size(); ++name) {
    const KernelInStep& known = kernels[name];
    if (known.first == 0 || known.before == 0) continue;
    SurveyKernel& kernel = step.kernels.emplace_back(known.tally.result());
    kernel.mangled = run.processes[steps->process].kernels[name];
    kernel.kernel = kernel_name(kernel.mangled);
    // A region may leave out some of a step's launches, which the instances count.
    periods[kernel.mangled] =
        chooses_region(options) ? known.first - known.before : kernel.launches;
  }
  std::ranges::stable_sort(step.kernels, std::greater(), &SurveyKernel::total_ns);
  for (auto& [mangled, instances] : heaviest_launches(step, options.kernel_names, *options.top)) {
    chosen_.kernels[mangled] = {periods.at(mangled), std::move(instances)};
    representatives_[mangled] =
        std::ranges::find(step.kernels, mangled, &SurveyKernel::mangled)->representatives;
  }
  constexpr std::int64_t most_steps = 3, most_left_out = 64;
  chosen_.most_launches =
      most_steps * steps->launches * (chooses_region(options) ? most_left_out : 1);
  chosen_.ask_again = chosen_.kernels.empty();  // -k may name a kernel of a later loop.
  return chosen_;
}

std::map<std::string, std::vector<std::int64_t>> StepChooser::adopt(
    const journal::Journals& journals, Survey& survey) const {
  const Options& options = plan_.options;
  constexpr double least_share = 0.5;
  if (time_of(survey, representatives_) <
      least_share *
          time_of(survey, heaviest_launches(survey, options.kernel_names, *options.top))) {
    return {};
  }
  std::map<std::string, std::vector<std::int64_t>> selected;
  for (const auto& process : journals) {
    for (const auto& [sequence, launch] : process.launches)
      selected[process.mangled(launch.selected.kernel)].push_back(launch.selected.instance);
  }
  auto representatives = representatives_;
  for (auto& [mangled, launches] : representatives) {
    for (Representative& launch : launches) {
      const auto again = std::ranges::find_if(selected[mangled], [&](std::int64_t instance) {
        return chosen_.kernels.at(mangled).repeats(launch.instance, instance);
      });
      if (again == selected[mangled].end()) return {};
      launch.instance = *again;
    }
  }
  for (SurveyKernel& kernel : survey.kernels) {
    const auto found = representatives.find(kernel.mangled);
    if (found != representatives.end()) kernel.representatives = found->second;
  }
  return selected;
}

}  // namespace kanalyze::run
