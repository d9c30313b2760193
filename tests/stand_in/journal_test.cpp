// The real library's probes and its journal, on the stand-in GPU.
#include <algorithm>
#include <set>

#include "journal/codec.hpp"
#include "journal/reader.hpp"
#include "stand_in/oracle.hpp"
#include "support/catch.hpp"
#include "support/paths.hpp"

using namespace kanalyze;
using namespace kanalyze::test;

namespace {

struct StandIn : TempDir {
  /// Runs a script under kanalyze. $0 is the random program, and $journals the journals' folder.
  [[nodiscard]] Outcome profile(const std::string& option, const std::string& script) const {
    return run_kanalyze({option, "--timeout=100", "-o", "report.json", "sh", "-c",
                         "journals=$(dirname \"$KANALYZE_PLAN\"); " + script, program},
                        {.directory = path(), .environment = environment});
  }
  [[nodiscard]] bool warns(const std::string& code) const {
    const Report report = read_report(path() / "report.json");
    return std::ranges::count(report.warnings, code, &Warning::code) > 0;
  }

  std::map<std::string, std::string> environment = stand_in_environment();
  const std::string program = environment["LD_LIBRARY_PATH"] + "/random_program";
};

}  // namespace

TEST_CASE_METHOD(StandIn, "a journal that is cut short warns and fails strict and check") {
  // 48 bytes are the end block, so that cut leaves only whole blocks.
  const int bytes = GENERATE(0, 48, 100);
  // The launcher reads as the program runs. After a pause, it has read what is then cut off.
  const std::string pause = GENERATE("0", "0.5");
  CAPTURE(bytes, pause);
  const Outcome outcome =
      profile("--strict", R"("$0" 2 short && sleep )" + pause + " && truncate -s -" +
                              std::to_string(bytes) + R"( "$journals"/*.journal)");
  INFO(outcome.err);
  CHECK(outcome.status == (bytes == 0 ? 0 : 125));
  CHECK(warns("records_cut_short") == (bytes > 0));
  write_file(path() / "rules.toml", "[[rule]]\nfield = \"registers_per_thread\"\nmax = 255\n");
  CHECK(run_kanalyze({"check", "report.json", "--rules", "rules.toml"}, {.directory = path()})
            .status == (bytes == 0 ? 0 : 1));
}

TEST_CASE_METHOD(StandIn, "a survey goes on after a failed exec and knows when its end is lost") {
  // The kernel's name reaches the journal only if records are still collected as the program runs.
  const Outcome outcome = profile("survey", R"("$0" 2 in_struct bad_exec lingers &
      until grep -qs in_struct "$journals"/*.journal; do sleep 0.05; done; kill -9 $!)");
  INFO(outcome.err);
  CHECK(outcome.status == 0);
  CHECK(warns("survey_incomplete"));
}

TEST_CASE("a failed exec costs no launch") {
  const Runs surveyed = run_both({"2 short bad_exec", "survey"});
  INFO(surveyed.description);
  CHECK(surveyed.report.survey.value().launches == std::ssize(surveyed.launches));
  CHECK(surveyed.report.warnings.empty());
  CHECK(check_trial({"2 short bad_exec"}).report.unmeasured.empty());
}

TEST_CASE("a survey without origins calls no profiler and asks for only four callbacks") {
  const auto [calls, at, reached] =
      GENERATE(table<std::string, std::string, bool>({{"cupti[RP]*", "1", false},
                                                      {"cuptiEnableCallback", "4", true},
                                                      {"cuptiEnableCallback", "5", false}}));
  const Runs runs = run_both(
      {"2 short", "survey --origins=off", {{"STAND_IN_FAIL", calls}, {"STAND_IN_FAIL_AT", at}}});
  INFO(runs.description);
  CHECK((runs.profiled.err.find(" fails") != std::string::npos) == reached);
  CHECK(runs.profiled.status == (reached ? 125 : 0));
}

TEST_CASE_METHOD(StandIn, "both probes share one journal and one id for a launch") {
  Plan plan{.capture_directory = path(), .counters = true, .trace = true};
  plan.options.replay_mode = "window";
  plan.set.counters = {{"", {"stand_in__grid.min"}}};
  journal::write_plan(plan, path() / "plan.json");
  environment[plan_variable] = path() / "plan.json";
  environment["CUDA_INJECTION64_PATH"] = build_dir() / "lib/kanalyze/libkanalyze_inject.so";
  REQUIRE(run({program, "2", "short", "in_struct"}, {.environment = environment}).status == 0);

  const journal::Journals journals = journal::Reader(path()).finish();
  REQUIRE(journals.size() == 1);
  const journal::ProcessJournal& process = journals.front();
  std::filesystem::remove("/tmp/kanalyze-" + process.gpus.at(0).device.uuid + ".lock");
  CHECK(process.end);
  std::set<std::pair<std::uint32_t, std::string>> traced;
  journal::trace_of(journals).for_each_event([&](std::size_t, const activity::Event& event) {
    if (event.kind == activity::Kind::kernel)
      traced.emplace(event.correlation, process.traced_kernels.at(event.name));
  });
  REQUIRE(process.launches.size() > 1);
  for (const auto& [sequence, launch] : process.launches) {
    CHECK(launch.is<journal::Measured>());
    CHECK(traced.contains({launch.selected.correlation, process.mangled(launch.selected.kernel)}));
  }
}
