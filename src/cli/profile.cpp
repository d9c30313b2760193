#include "cli/profile.hpp"

#include <iostream>

#include "cli/command.hpp"
#include "cli/deliver.hpp"
#include "cli/profile_options.hpp"
#include "common/text.hpp"
#include "common/version.hpp"
#include "kanalyze/error.hpp"
#include "survey/top.hpp"

namespace kanalyze::cli {
namespace {

/// A program that is not found may be a subcommand that was misspelt, or put after an option.
std::string command_hint(const std::string& program) {
  std::vector<std::string> names;
  for (const auto& command : commands()) names.emplace_back(command.name);
  const auto meant = suggestion(program, names);
  if (program == "help" || program == "version")
    return " Did you mean 'kanalyze --" + program + "'?";
  if (!meant || program.find('/') != std::string::npos) return "";
  return " Did you mean 'kanalyze " + *meant + "'?" +
         (*meant == program ? " A command comes before its options." : "");
}

std::optional<std::int64_t> top_count(const Arguments& arguments) {
  if (!arguments.has("top")) return std::nullopt;
  for (const std::string other : {"launch-count", "launch-skip", "per-kernel", "nvtx-include",
                                  "nvtx-exclude", "profile-from-start", "devices", "kill"}) {
    if (!arguments.has(other)) continue;
    throw Error("--top chooses the launches itself, so it cannot go with --" + other +
                ". Drop one of them; -k narrows the kernels that --top considers.");
  }
  return arguments.integer("top", 1);
}

launch::Job job_from(const Arguments& arguments) {
  return {.command = arguments.operands(1),
          .plan = plan_from(arguments),
          .show_progress = !arguments.has("quiet"),
          .keep_captures = capture_folder(arguments)};
}

}  // namespace

int profile(const std::vector<std::string>& words) {
  const Arguments arguments(profile_syntax(), words);
  if (arguments.has("version")) {
    std::cout << "kanalyze " << version() << '\n';
    return exit_status::ok;
  }
  const auto top = top_count(arguments);
  const launch::Job job = job_from(arguments);
  launch::Supervisor supervisor;
  const launch::OutputFile output = reserve_output(arguments);
  try {
    return deliver(top ? survey::run_top(supervisor, job, *top)
                       : launch::conclude(job, launch::record_runs(supervisor, job)),
                   output, arguments.has("quiet"));
  } catch (const Error& error) {
    if (error.status() != exit_status::not_found) throw;
    throw Error(error.what() + command_hint(job.command.front()), error.status());
  }
}

}  // namespace kanalyze::cli
