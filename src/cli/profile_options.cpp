#include "cli/profile_options.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <climits>

#include "cli/command.hpp"
#include "cli/counter_names.hpp"
#include "cli/other_profilers.hpp"
#include "kanalyze/error.hpp"
#include "metrics/sets.hpp"
#include "model/kernel_filter.hpp"
#include "model/modes.hpp"
#include "report/format.hpp"

namespace kanalyze::cli {
namespace {

std::string command_list() {
  std::string text = "\nCommands:\n";
  for (const auto& command : commands()) {
    const auto initial = static_cast<char>(std::toupper(command.summary.front()));
    text += fmt::format("  {:<9}{}{}\n", command.name, initial, command.summary.substr(1));
  }
  return text +
         "\nSee 'kanalyze COMMAND --help' for each.\n\nExample:\n  kanalyze -k gemm -k nvjet -c 5 "
         "python "
         "train.py\n";
}

std::optional<std::int64_t> top_count(const Arguments& arguments) {
  if (!arguments.has("top")) return std::nullopt;
  for (const std::string other : {"launch-count", "launch-skip", "per-kernel", "devices"}) {
    if (!arguments.has(other)) continue;
    throw Error("--top chooses the launches itself, so it cannot go with --" + other +
                ". Drop one of them; -k narrows the kernels that --top considers.");
  }
  return arguments.integer("top", 1);
}

void read_selection(const Arguments& arguments, Options& options) {
  options.top = top_count(arguments);
  options.kernel_names = arguments.texts("kernel-name");
  options.launch_count = arguments.integer("launch-count", 1);
  options.launch_skip = arguments.integer("launch-skip").value_or(0);
  options.per_kernel = arguments.has("per-kernel");
  for (const auto& ordinal : arguments.list("devices")) {
    options.devices.push_back(static_cast<int>(parse_integer("devices", ordinal, 0, INT_MAX)));
  }
  // Compiling the patterns refuses a bad one now.
  [[maybe_unused]] const KernelFilter filter(options.kernel_names);
}

void read_collection(const Arguments& arguments, Options& options) {
  // --top ranks findings, and most of those need the full set.
  options.set = arguments.text("set").value_or(options.top ? "full" : options.set);
  options.metrics = arguments.list("metrics");
  options.source = arguments.has("source");
  options.replay_mode =
      arguments.choice("replay-mode", {replay_mode_names.begin(), replay_mode_names.end()})
          .value_or(options.replay_mode);
  options.spill_limit_bytes = arguments.bytes("spill-limit");
  options.strict = arguments.has("strict");
  options.kill = arguments.has("kill");
  options.timeout_s = seconds(arguments, "timeout");
  options.replay_timeout_s =
      seconds(arguments, "replay-timeout").value_or(options.replay_timeout_s);
}

void refuse_contradictions(const Options& options) {
  if (options.kill && !options.launch_count && !options.top) {
    throw Error("--kill ends the program once -c is reached, so it needs -c N, or --top N.");
  }
  if (options.kill && options.per_kernel) {
    throw Error(
        "--kill cannot go with --per-kernel: a new kernel may always come, so the count "
        "is never reached. Drop one of them.");
  }
}

CounterSet counters_for(const Options& options) {
  CounterSet set = metrics::load_set(options.set);
  const bool is_builtin =
      std::ranges::count(metrics::builtin_sets(), options.set, &CounterSet::name) > 0;
  // Loading CUPTI takes time, so only names that a person typed are checked.
  std::vector<CounterRequest> typed = is_builtin ? std::vector<CounterRequest>() : set.counters;
  for (const auto& name : options.metrics) {
    typed.push_back({"", {name}});
    set.counters.push_back(typed.back());
  }
  if (!typed.empty()) refuse_unknown_counters(typed);
  return set;
}

}  // namespace

Syntax profile_syntax() {
  Syntax syntax{
      .command = "kanalyze",
      .usage = "[options] [--] PROGRAM [ARGUMENTS]",
      .description =
          "Measures a program's CUDA kernels with the GPU's counters, and says what limits them.",
      .options =
          {
              {"k,kernel-name", "TEXT",
               "Kernels whose name has TEXT, is that mangled name, or matches regex:E "
               "(repeatable)"},
              {"c,launch-count", "N", "Select N matching launches in each process (default: all)"},
              {"s,launch-skip", "N", "Pass over the first N matching launches"},
              {"per-kernel", "", "Count -c and -s for each distinct kernel"},
              {"devices", "LIST", "Only launches on these CUDA devices, such as 0,2"},
              {"top", "N",
               "Survey the run and measure the N heaviest kernels, in a later step or a second run "
               "(set: full)"},
              {"set", "sol|quick|full|FILE", "The counters to collect (default: sol)"},
              {"metrics", "LIST", "More raw counters; see 'kanalyze metrics'"},
              {"source", "", "Measure each source line, and give findings their lines"},
              {"replay-mode", "auto|window|kernel|application",
               "How launches are repeated for their passes (default: auto)"},
              {"cache-control", "all|none",
               "Flush L2 before each launch (default: all; none for quick)"},
              {"spill-limit", "SIZE",
               "Most host memory for saved device memory (default: half of what is available)"},
              {"replay-timeout", "S",
               "End the run when a replay is stuck for S seconds (default: 60)"},
              {"timeout", "S", "End the run after S seconds, and keep what was measured"},
              {"kill", "", "End the program once -c is reached, or --top has measured a step"},
              {"strict", "", "Exit with 125 if a launch goes unmeasured or data is missing"},
          },
      .runs_program = true,
      .epilogue = command_list()};
  auto& options = syntax.options;
  const auto region = region_options();
  options.insert(std::ranges::find(options, "devices", &Option::names), region.begin(),
                 region.end());
  for (auto& option : output_options()) options.push_back(std::move(option));
  options.push_back({"q,quiet", "", "Show no progress and no summary, only warnings"});
  options.push_back({"keep-captures", "FOLDER", "Keep the raw records, for a bug report"});
  options.push_back({"version", "", "Show the version"});
  return syntax;
}

Plan plan_from(const Arguments& arguments) {
  Plan plan;
  refuse_foreign_values(arguments);
  read_selection(arguments, plan.options);
  read_region(arguments, plan);
  read_collection(arguments, plan.options);
  const auto cache_control = arguments.choice("cache-control", {"all", "none"});
  refuse_contradictions(plan.options);
  plan.set = counters_for(plan.options);
  plan.options.cache_control = cache_control.value_or(plan.set.one_pass ? "none" : "all");
  return plan;
}

std::vector<Option> region_options() {
  return {
      {"nvtx-include", "RANGE", "Only launches inside this NVTX range, or regex:E (repeatable)"},
      {"nvtx-exclude", "RANGE", "No launches inside this NVTX range, or regex:E (repeatable)"},
      {"profile-from-start", "on|off", "With off, wait for cudaProfilerStart"},
      {"origins", "on|off", "Record the line of your code behind each launch (default: on)"}};
}

void read_region(const Arguments& arguments, Plan& plan) {
  Options& options = plan.options;
  options.nvtx_include = arguments.texts("nvtx-include");
  options.nvtx_exclude = arguments.texts("nvtx-exclude");
  options.profile_from_start = arguments.on_or_off("profile-from-start").value_or(true);
  plan.origins = arguments.on_or_off("origins").value_or(true);
  // Compiling the patterns refuses a bad one now.
  [[maybe_unused]] const KernelFilter included(options.nvtx_include),
      excluded(options.nvtx_exclude);
  for (const auto& range : options.nvtx_include) {
    if (std::ranges::find(options.nvtx_exclude, range) == options.nvtx_exclude.end()) continue;
    throw Error("the NVTX range '" + range + "' is both included and excluded. Drop one of them.");
  }
}

std::vector<Option> output_options() {
  return {
      {"o,output", "PATH",
       fmt::format(
           "The report; %p pid, %h host, %q{{VAR}} variable, %i first unused number (default: {})",
           default_output)},
      {"f,force", "", "Replace an existing report"}};
}

OutputFile reserve_output(const Arguments& arguments) {
  using report::Format;
  const std::string pattern = arguments.text("output").value_or(default_output);
  const Format implied = report::choose_format(std::nullopt, pattern);
  if (implied != Format::json && implied != Format::text) {
    throw Error(fmt::format(
        "the report is JSON, so '{}' would be misnamed. Give -o a .json file, then convert it with "
        "'kanalyze report FILE.json -o FILE{}'.",
        pattern, std::filesystem::path(pattern).extension().string()));
  }
  return {pattern, arguments.has("force"), arguments.operands(1)};
}

std::filesystem::path journal_folder(const Arguments& arguments) {
  std::string folder = arguments.text("keep-captures").value_or("");
  std::error_code error;
  if (!folder.empty()) std::filesystem::create_directories(folder, error);
  if (error) throw Error("cannot create " + folder + ": " + error.message() + ".");
  return folder;
}

std::optional<double> seconds(const Arguments& arguments, std::string_view name) {
  const auto value = arguments.number(name);
  if (value == 0.0) throw Error(fmt::format("--{} takes more than 0 seconds.", name));
  return value;
}

}  // namespace kanalyze::cli
