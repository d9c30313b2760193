#include "analysis/compare/diff.hpp"

#include <random>

#include "compare/synthetic.hpp"
#include "support/catch.hpp"

namespace kanalyze::test {
namespace {

using Words = std::vector<std::string>;

KernelChange only_change(const Report& before, const Report& after,
                         const compare::DiffOptions& options = {}) {
  const Diff diff = compare::diff(before, after, options);
  REQUIRE(diff.changes.size() == 1);
  return diff.changes.front();
}

std::string status(const std::vector<double>& before_us, const std::vector<double>& after_us) {
  return only_change(synthetic_report(before_us), synthetic_report(after_us)).status;
}

Words summaries(const KernelChange& change) {
  Words words;
  for (const auto& reason : change.reasons) words.push_back(reason.summary);
  return words;
}

Words statuses(const Diff& diff) {
  Words words;
  for (const auto& change : diff.changes) words.push_back(change.label + " " + change.status);
  return words;
}

TEST_CASE("a change in time must exceed both the noise and the threshold") {
  CHECK(status(steady_us, steady_us) == "unchanged");
  CHECK(status(steady_us, scaled(steady_us, 1.015)) == "unchanged");
  CHECK(status(steady_us, scaled(steady_us, 1.03)) == "slower");
  CHECK(status(steady_us, scaled(steady_us, 0.9)) == "faster");
  CHECK(status({80, 120, 100, 90, 110}, {130, 90, 120, 110, 100}) == "unchanged");
  CHECK(status(steady_us, {100, 100, 2500, 100, 100}) == "unchanged");
  CHECK(status({2, 2, 2}, {2.2, 2.2, 2.2}) == "unchanged");
}

TEST_CASE("chance seldom counts as a change while a real one of twice the scatter does") {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  const auto run = [&](double mean_us) {
    std::normal_distribution<double> scatter(mean_us, 5);
    std::vector<double> durations(20);
    for (double& duration : durations) duration = scatter(random);
    return durations;
  };
  int false_alarms = 0;
  int caught = 0;
  for (int i = 0; i < 500; ++i) {
    false_alarms += status(run(100), run(100)) != "unchanged" ? 1 : 0;
    caught += status(run(100), run(110)) == "slower" ? 1 : 0;
  }
  CHECK(false_alarms <= 15);
  CHECK(caught >= 490);
}

TEST_CASE("work that varies between launches is not taken for noise") {
  const std::vector<double> varied = {10, 1000, 300, 50, 700};
  CHECK(status(varied, scaled(varied, 1.1)) == "slower");
}

TEST_CASE("a slowdown of a minority of launches shows") {
  const auto change =
      only_change(synthetic_report(std::vector<double>(10, 100)),
                  synthetic_report({100, 200, 100, 200, 100, 200, 100, 200, 100, 100}));
  CHECK(change.status == "slower");
  CHECK(summaries(change) == Words{"only some launches: trimmed mean +33.3 % (100 us to 133 us)"});
}

TEST_CASE("a single launch has unknown noise and a warning") {
  const Diff diff = compare::diff(synthetic_report({100}), synthetic_report({110}));
  CHECK(*diff.changes.at(0).change_pct == Approx(10));
  CHECK_FALSE(diff.changes.at(0).noise_pct);
  CHECK(codes(diff.warnings) == Words{"few_launches", "unexplained"});
}

TEST_CASE("reasons name what changed with the limiting unit first") {
  Report before = synthetic_report();
  Report after = synthetic_report(scaled(steady_us, 2));
  for (auto& launch : before.launches) launch.flops.fp64 = 1e9;
  for (auto& launch : after.launches) {
    launch.bytes.dram_read = 300e6;
    launch.flops.fp64 = 1e9;
    launch.registers_per_thread = 40;
    launch.findings.push_back({.id = "uncoalesced_access"});
  }
  CHECK(summaries(only_change(before, after)) == Words{"DRAM bytes doubled (200 MB to 400 MB)",
                                                       "registers per thread rose 25 % (32 to 40)",
                                                       "new finding uncoalesced_access"});

  for (Report* report : {&before, &after}) {
    for (auto& launch : report->launches) launch.verdict = {"compute", "fp64"};
  }
  for (auto& launch : after.launches) launch.flops.fp64 = 3e9;
  before.launches[0].unknown["findings"] = "Use --set full.";
  for (auto& launch : before.launches) compare::slim_for_diff(launch);
  const Words reasons = summaries(only_change(before, after));
  CHECK(reasons.front() == "FP64 operations tripled (1 G to 3 G)");
  CHECK(reasons.size() == 3);
}

TEST_CASE("a change in verdict or launch count shows though the time is the same") {
  Report after = synthetic_report(std::vector<double>(10, 100));
  for (auto& launch : after.launches) launch.verdict = {"latency", "stalls"};
  const auto change = only_change(synthetic_report(), after);
  CHECK(change.status == "changed");
  CHECK(summaries(change) == Words{"was memory-bound (dram), now latency-bound (stalls)",
                                   "measured launches doubled (5 to 10)"});
}

TEST_CASE("an unknown value is never compared as zero") {
  Report after = synthetic_report();
  for (auto& launch : after.launches) launch.bytes = {};
  CHECK(only_change(synthetic_report(), after).status == "unchanged");
  for (auto& launch : after.launches) launch.duration_ns.reset();
  const auto change = only_change(synthetic_report(), after);
  CHECK(change.status == "unknown");
  CHECK_FALSE(change.change_pct);
  CHECK_FALSE(change.after->total_duration_ns);
}

TEST_CASE("kernels match by name and shape with the largest change first") {
  Report before = synthetic_report();
  add_kernel(before, "old_only", {30});
  add_kernel(before, "reshaped", {900}, 64);
  Report after = synthetic_report();
  add_kernel(after, "new_only", {20});
  add_kernel(after, "reshaped", {450}, 128);
  after.unmeasured.push_back({.kernel = "old_only"});
  const Diff paired = compare::diff(before, after);
  CHECK(statuses(paired) ==
        Words{"reshaped faster", "old_only removed", "new_only added", "triad unchanged"});
  CHECK(summaries(paired.changes[0]) == Words{"was grid 64, block 256"});
  CHECK(paired.changes[0].old_shape == Shape{{64, 1, 1}, {256, 1, 1}});
  CHECK(summaries(paired.changes[1]) == Words{"it ran unmeasured in the new report"});

  // Either of two old shapes may have become the new one.
  add_kernel(before, "reshaped", {800}, 32);
  const Diff diff = compare::diff(before, after);
  CHECK(statuses(diff) == Words{"reshaped removed", "reshaped removed", "reshaped added",
                                "old_only removed", "new_only added", "triad unchanged"});
  CHECK(summaries(diff.changes[0]) == Words{"the new report has it with grid 128, block 256"});
  CHECK(statuses(compare::diff(before, after, {.ignore_shape = true})).front() ==
        "reshaped faster");
}

TEST_CASE("overloads stay apart while a changed signature still matches") {
  const auto overloads = [](const std::string& second, double second_us) {
    Report report = synthetic_report({100});
    add_kernel(report, "triad", {second_us});
    report.launches.back().mangled = second;
    return report;
  };
  CHECK(statuses(compare::diff(overloads("_Zd", 500), overloads("_Zdi", 600))) ==
        Words{"triad [_Zdi] slower", "triad [_Ztriad] unchanged"});
}

TEST_CASE("a kernel goes by the label that its report gave it") {
  Report after = synthetic_report();
  after.kernels.push_back({.kernel = "triad", .label = "solver: triad"});
  CHECK(only_change(synthetic_report(), after).label == "solver: triad");
}

TEST_CASE("diff warns when the runs are not alike") {
  Report after = synthetic_report();
  CHECK(compare::diff(synthetic_report(), after).warnings.empty());
  after.devices[0].name = "Another GPU";
  after.options.set = "quick";
  after.command.emplace_back("--large");
  after.exit_code = 3;
  for (auto& launch : after.launches) {
    launch.sm_clock_hz = 1.4e9;
    launch.cache = "as_left";
  }
  const auto warnings = compare::diff(synthetic_report(), after).warnings;
  CHECK(codes(warnings) == Words{"gpu_differs", "clock_differs", "cache_differs", "set_differs",
                                 "command_differs", "program_failed"});
  CHECK_THAT(warnings.at(1).message, ContainsSubstring("1.98 GHz, then 1.4 GHz"));
}

TEST_CASE("a change in only the slowest launch is warned of") {
  const Diff diff = compare::diff(synthetic_report({100, 200, 400, 800, 1600}),
                                  synthetic_report({100, 200, 400, 800, 3200}));
  REQUIRE(codes(diff.warnings) == Words{"slowest_launches"});
  CHECK_THAT(diff.warnings[0].message, ContainsSubstring("triad moved its mean by +51.6 %"));
}

TEST_CASE("another memory clock is warned of") {
  Report after = synthetic_report();
  after.devices[0].memory_clock_hz = 2'000'000'000;
  CHECK(codes(compare::diff(synthetic_report(), after).warnings) == Words{"memory_clock_differs"});
}

TEST_CASE("the full set is suggested only to those who did not use it") {
  Report before = synthetic_report(), after = synthetic_report(scaled(steady_us, 2));
  CHECK(codes(compare::diff(before, after).warnings) == Words{"unexplained"});
  before.options.set = after.options.set = "full";
  CHECK(compare::diff(before, after).warnings.empty());
}

TEST_CASE("a green context explains a slowdown") {
  Report after = synthetic_report(scaled(steady_us, 2));
  for (Launch& launch : after.launches) launch.sm_count = 16;
  CHECK(compare::diff(synthetic_report(), after).changes.at(0).reasons.at(0).summary ==
        "ran on the whole GPU, now on 16 SMs");
}

TEST_CASE("a diff names the kernels whose replay ended otherwise") {
  Report after = synthetic_report();
  after.launches.back().replay_matched = false;
  compare::slim_for_diff(after.launches.back());
  CHECK(codes(compare::diff(synthetic_report(), after).warnings) == Words{"replay_differs"});
}

}  // namespace
}  // namespace kanalyze::test
