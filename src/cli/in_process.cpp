#include "cli/in_process.hpp"

#include <iostream>

#include "cli/deliver.hpp"
#include "cli/profile_options.hpp"
#include "journal/codec.hpp"
#include "kanalyze/error.hpp"
#include "launch/installation.hpp"
#include "model/kernel_filter.hpp"
#include "run/assemble.hpp"
#include "run/diagnosis.hpp"

namespace kanalyze::cli {
namespace {

/// Every kernel in a pass is measured, so -k chooses afterwards.
void keep_chosen(run::Outcome& outcome) {
  Report& report = outcome.report;
  std::set<std::string> names;
  for (const Launch& launch : report.launches) names.insert(launch.kernel);
  const KernelFilter filter(report.options.kernel_names);
  std::erase_if(report.launches, [&](const Launch& launch) {
    return !filter.matches(launch.kernel, launch.mangled);
  });
  if (names.empty() || !report.launches.empty()) return;
  run::add_warning(report, run::why_no_match(names, report.options));
  outcome.status = exit_status::not_measured;
}

}  // namespace

int in_process(const std::vector<std::string>& words) {
  if (words.empty()) throw Error("--in-process is a part of Python's kanalyze.measure.");
  const Arguments arguments(profile_syntax(), {words.begin() + 1, words.end()});
  const auto operands = arguments.operands(1);
  const std::filesystem::path folder = operands.front();
  if (words.front() == "plan") {
    Plan plan = plan_from(arguments);
    plan.capture_directory = folder;
    journal::write_plan(plan, folder / "plan.json");
    std::cout << launch::private_file("libkanalyze_measure.so").string();
    return exit_status::ok;
  }
  const run::Job job{.command = {operands.begin() + 1, operands.end()},
                     .plan = journal::read_plan(folder / "plan.json")};
  const OutputFile output = reserve_output(arguments);
  run::Outcome outcome = run::conclude(job, {.journals = journal::Reader(folder).finish()});
  keep_chosen(outcome);
  return deliver(std::move(outcome), output, true);
}

}  // namespace kanalyze::cli
