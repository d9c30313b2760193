// Origins and regions. The programs print the lines that they launch from.
#include <algorithm>

#include "gpu/profiled.hpp"

namespace kanalyze::test {
namespace {

Profiled surveyed(const Words& options, const Words& program) {
  const TempDir folder;
  const std::string path = folder / "report.json";
  Profiled run{run_on_gpu(join(join({kanalyze_command(), "survey", "-o", path}, options), program)),
               load(path)};
  REQUIRE(run.outcome.status == 0);
  REQUIRE(run.report.survey);
  return run;
}

SurveyGroup group_where(const Profiled& run, const auto& fits) {
  const auto& groups = run.report.survey->groups;
  const auto found = std::ranges::find_if(
      groups, [&](const SurveyGroup& group) { return group.origin && fits(group); });
  REQUIRE(found != groups.end());
  return *found;
}

void check_line(const Profiled& run, const Origin& origin, const std::string& mark,
                const std::string& file) {
  INFO(mark);
  CHECK(value(origin.file).ends_with(file));
  CHECK(origin.line.value_or(0) == printed(run.outcome, "line_" + mark));
}

TEST_CASE("each kind of launch gets its own line", "[shared][origins]") {
  const Profiled run = surveyed({}, sample_command("known_lines kinds graph"));
  for (int grid = 1; grid <= 8; ++grid) {
    const auto group = group_where(run, [&](const auto& g) { return g.grid == Dim3{grid, 1, 1}; });
    check_line(run, *group.origin, std::to_string(grid), "known_lines.cu");
    if (grid == 8) CHECK(group.origin->nvtx == Words{"decode", "attention"});
  }
}

TEST_CASE("a range of a capture selects the graph's launches", "[shared][origins]") {
  const Profiled run = profile("--nvtx-include regex:^att", sample_command("known_lines graph"));
  REQUIRE(run.report.launches.size() == 3);
  for (const Launch& launch : run.report.launches) {
    check_line(run, launch.origin.value(), "8", "known_lines.cu");
    CHECK(launch.nvtx == Words{"decode", "attention"});
  }
}

TEST_CASE("a region has the time of its work and not of its calls", "[timing][origins]") {
  const std::string option = GENERATE("--profile-from-start=off", "--nvtx-include=regex:step 1.");
  const Survey survey = *surveyed({option}, sample_command("known_lines region")).report.survey;
  CHECK(survey.launches == 10);
  CHECK(survey.wall_ns == Approx(survey.kernels.at(0).total_ns).epsilon(0.05));
  CHECK(value(survey.verdict.bound) == "kernels");
}

TEST_CASE("top measures a later step, and leaves its pause out of the survey",
          "[timing][origins]") {
  const bool kill = GENERATE(false, true);
  const Profiled run =
      profile(kill ? "--top 2 --set sol --kill" : "--top 2 --set sol",
              sample_command(kill ? "known_lines endless_steps" : "known_lines steps"));
  CHECK(run.outcome.status == 0);
  CHECK(run.report.warnings.empty());
  CHECK_THAT(run.outcome.err, !ContainsSubstring("running the program again"));
  CHECK((run.outcome.out == "steps 100\n") != kill);
  const Launch spin = only_launch(run.report, "spin");
  CHECK(spin.grid[0] == 2);
  const Steps& steps = run.report.survey.value().steps.value();
  CHECK(steps.duration_ns == Approx(value(spin.duration_ns)).epsilon(0.15));
  CHECK(run.report.survey->time.host_ns < 0.1e9);
}

TEST_CASE("tracing leaves no instructions in a kernel that top measures", "[timing][origins]") {
  const std::string counter = "smsp__inst_executed.sum";
  const Launch alone = only_launch(
      profile("-k plain -c 1 --metrics " + counter, sample_command("known_lines steps")).report,
      "plain");
  const Launch after_tracing =
      only_launch(profile("--top 1 -k plain --kill --set sol --metrics " + counter,
                          sample_command("known_lines endless_steps"))
                      .report,
                  "plain");
  CHECK(value(after_tracing.counters.get(counter)) == value(alone.counters.get(counter)));
}

TEST_CASE("PyTorch's kernels get their operator and module", "[shared][python][origins]") {
  require_gpu();
  const char* probe = "import importlib.util as u, sys; sys.exit(not u.find_spec('torch'))";
  if (run({"python3", "-c", probe}).status != 0) skip("python3 has no torch");
  const Profiled run =
      surveyed({}, {"python3", source_dir() / "tests/gpu/scripts/torch_origins.py"});
  const auto origin_of = [&](const char* name, bool backward) {
    INFO(name << (backward ? " backward" : ""));
    return *group_where(run, [&](const SurveyGroup& group) {
              return group.origin->operator_ == name && group.origin->backward == backward;
            }).origin;
  };
  for (const bool backward : {false, true}) {
    const Origin linear = origin_of("aten::linear", backward);
    check_line(run, linear, "linear", "torch_origins.py");
    CHECK(value(linear.module) == "Sequential/Block/Linear");
    CHECK(linear.nvtx == Words{"step #"});
    check_line(run, origin_of("aten::tanh", backward), "tanh", "torch_origins.py");
  }
  check_line(run, origin_of("aten::exp", true), "custom_backward", "torch_origins.py");
  check_line(run, origin_of("aten::cos", false), "captured", "torch_origins.py");
  CHECK(origin_of("aten::cos", false).nvtx == Words{"captured"});
}

}  // namespace
}  // namespace kanalyze::test
