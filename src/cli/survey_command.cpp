#include <algorithm>
#include <iostream>
#include <optional>

#include "base/atomic_file.hpp"
#include "base/text.hpp"
#include "cli/arguments.hpp"
#include "cli/command.hpp"
#include "cli/deliver.hpp"
#include "cli/profile_options.hpp"
#include "kanalyze/error.hpp"
#include "report/survey/trace.hpp"
#include "run/survey.hpp"

namespace kanalyze::cli {
namespace {

namespace fs = std::filesystem;

Syntax survey_syntax() {
  Syntax syntax{
      .command = "kanalyze survey",
      .usage = "[options] [--] PROGRAM [ARGUMENTS]",
      .description =
          "Traces a whole run, with no replay or special permission, and says where its time goes.",
      .options = region_options(),
      .runs_program = true,
      .epilogue = "\nExample:\n  kanalyze survey --trace timeline.json python train.py\n"};
  for (auto& option : output_options()) syntax.options.push_back(std::move(option));
  syntax.options.insert(
      syntax.options.end(),
      {{"counters", "",
        "Also sample the GPU's counters, and give each kernel percentages and a verdict"},
       {"trace", "FILE", "Also write a timeline for Perfetto; takes the patterns of -o"},
       {"timeout", "S", "End the run after S seconds, and keep what was recorded"},
       {"q,quiet", "", "Show no summary, only warnings"},
       {"keep-captures", "FOLDER", "Keep the raw records, for a bug report"}});
  return syntax;
}

int survey_command(const std::vector<std::string>& words) {
  const Arguments arguments(survey_syntax(), words);
  run::Job job{.command = arguments.operands(1),
               .plan = {.options = {.timeout_s = seconds(arguments, "timeout")}},
               .keep_journals = journal_folder(arguments),
               .sample = arguments.has("counters")};
  read_region(arguments, job.plan);
  launch::Supervisor supervisor;
  const OutputFile output = reserve_output(arguments);
  std::optional<OutputFile> trace;
  run::TimelineWriter timeline;
  if (const auto pattern = arguments.text("trace")) {
    const auto is_listed = [&](const char* api) {
      return ("," + *pattern + ",").find("," + std::string(api) + ",") != std::string::npos;
    };
    if (std::ranges::any_of(
            std::array{"cuda", "nvtx", "osrt", "cublas", "cudnn", "mpi", "openacc", "openmp"},
            is_listed)) {
      throw Error(
          "--trace names a file for the timeline, such as timeline.json. A survey always traces "
          "CUDA calls, kernels and copies.");
    }
    trace.emplace(*pattern, arguments.has("force"), job.command);
    timeline = [&](const activity::Run& events, const auto& counters) {
      write_atomically(trace->path(),
                       [&](std::ostream& out) { report::write_trace(out, events, counters); });
    };
    if (std::error_code ignored; fs::equivalent(trace->path(), output.path(), ignored)) {
      throw Error("--trace and -o name the same file. Give each its own.");
    }
  }

  run::Outcome outcome = run::run_survey(supervisor, job, timeline);
  const bool has_trace =
      trace && outcome.report.survey &&
      std::ranges::count(outcome.report.warnings, "not_written", &Warning::code) == 0;
  const int status = deliver(std::move(outcome), output, arguments.has("quiet"));
  if (has_trace && !arguments.has("quiet")) {
    std::cerr << "Timeline: " << printable(trace->path().string()) << " (open it in Perfetto)\n";
  }
  return status;
}

const Registration survey_registration({"survey", "Trace a whole run and say where its time goes",
                                        survey_command});

}  // namespace
}  // namespace kanalyze::cli
