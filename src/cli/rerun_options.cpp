#include "cli/rerun_options.hpp"

#include <fmt/format.h>

#include <climits>
#include <iomanip>
#include <sstream>

#include "cli/profile_options.hpp"

namespace kanalyze::cli {
namespace {

saved::Tolerance tolerance_from(const Arguments& arguments) {
  saved::Tolerance tolerance{.relative = arguments.number("tolerance").value_or(0),
                             .absolute = arguments.number("abs-tolerance").value_or(0)};
  for (const std::string& name : arguments.list("as")) {
    const auto type = saved::type_named(name);
    if (!type) {
      throw Error(
          fmt::format("--as takes f16, bf16, f32 or f64, not '{}'. Whole numbers are "
                      "compared exactly, with no --as.",
                      name));
    }
    tolerance.types.push_back(*type);
  }
  const bool has_limit = arguments.has("tolerance") || arguments.has("abs-tolerance");
  if (has_limit == tolerance.types.empty())
    throw Error("--as and --tolerance go together, as in --as f32 --tolerance 1e-5.");
  return tolerance;
}

}  // namespace

void add_profile_options(Syntax& syntax, const std::vector<std::string>& names) {
  for (const Option& option : profile_syntax().options) {
    if (std::ranges::count(names, option.names.substr(option.names.find(',') + 1)) > 0)
      syntax.options.push_back(option);
  }
}

void add_rerun_options(Syntax& syntax, const std::string& default_set) {
  syntax.options.insert(
      syntax.options.end(),
      {{"nvcc-flags", "FLAGS", "More flags for compiling a .cu file, such as '-Iinclude -DN=4'"},
       {"as", "f16|bf16|f32|f64", "Compare results as this type, and not byte for byte"},
       {"tolerance", "T", "The relative error that still matches"},
       {"abs-tolerance", "T", "An absolute error that matches too"},
       {"cache-control", "all|none", "Flush L2 before each run, or warm it (default: all)"},
       {"timeout", "S", "Give up on a run after S seconds (default: 100 times the saved kernel's)"},
       {"device", "N", "The CUDA device to run on (default: 0)"},
       {"set", "sol|quick|full|FILE", "The counters to collect (default: " + default_set + ")"},
       {"no-counters", "", "Only check and time, which is quicker and needs no permission"}});
  add_profile_options(syntax, {"metrics", "source", "output", "force", "quiet", "keep-captures"});
}

run::RerunJob rerun_job_from(const Arguments& arguments, const std::string& default_set) {
  std::vector<std::string> words = {"--set=" + arguments.text("set").value_or(default_set)};
  for (const std::string& list : arguments.texts("metrics")) words.push_back("--metrics=" + list);
  if (arguments.has("source")) words.emplace_back("--source");
  if (arguments.has("no-counters") && (words.size() > 1 || arguments.has("set")))
    throw Error("--no-counters cannot go with --set, --metrics or --source. Drop one of them.");
  run::RerunJob job{.plan = plan_from(Arguments(profile_syntax(), words)),
                    .keep_journals = journal_folder(arguments)};
  job.plan.origins = false;
  job.plan.counters = !arguments.has("no-counters");
  job.order.tolerance = tolerance_from(arguments);
  job.order.cold_cache = arguments.choice("cache-control", {"all", "none"}) != "none";
  job.order.timeout_s = seconds(arguments, "timeout");
  job.plan.options.replay_timeout_s =
      std::max(job.plan.options.replay_timeout_s, job.order.timeout_s.value_or(0));
  job.order.device =
      static_cast<int>(parse_integer("device", arguments.text("device").value_or("0"), 0, INT_MAX));
  return job;
}

std::vector<std::string> nvcc_flags_from(const Arguments& arguments) {
  std::vector<std::string> flags;
  for (const std::string& text : arguments.texts("nvcc-flags")) {
    std::istringstream words(text);
    for (std::string word; words >> std::quoted(word);) flags.push_back(word);
  }
  return flags;
}

std::string shell_word(const std::string& word) {
  const auto is_plain = [](unsigned char byte) {
    return std::isalnum(byte) != 0 ||
           std::string_view("_-+=.,/:@%").find(byte) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
  std::string quoted = "'";
  for (const char byte : word) quoted += byte == '\'' ? std::string("'\\''") : std::string(1, byte);
  return quoted + "'";
}

}  // namespace kanalyze::cli
