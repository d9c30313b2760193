// The parts of the launcher that start no process, on synthetic journals.
#include "run/assemble.hpp"

#include "cupti/permission.hpp"
#include "journal/codec.hpp"
#include "journal/reader.hpp"
#include "kanalyze/error.hpp"
#include "launch/session.hpp"
#include "run/compare_runs.hpp"
#include "run/merge.hpp"
#include "run/progress.hpp"
#include "run/source_text.hpp"
#include "support/catch.hpp"

using namespace kanalyze;
using namespace kanalyze::run;
using namespace kanalyze::journal;
using test::codes_of;
using test::Words;

namespace {

ProcessJournal journal_of(const std::vector<Record>& records, const std::string& uuid = "GPU-a") {
  ProcessJournal process;
  process.add(Block::record, format_record(Gpu{{.uuid = uuid}, 2}));
  process.add(Block::record, format_record(Kernel{0, "_Z4fluxv", true}));
  for (const auto& record : records) process.add(Block::record, format_record(record));
  return process;
}

Report report_of(Journals journals) {
  Report report;
  assemble(report, std::move(journals));
  return report;
}

Report rank_report(int rank, const std::string& uuid) {
  return report_of(
      {journal_of({Process{.pid = 100 + rank, .rank = rank}, Selected{}, Measured{}}, uuid)});
}

}  // namespace

TEST_CASE("a launch carries what its records say") {
  const Report report =
      report_of({journal_of({Process{.pid = 7, .rank = 3},
                             Selected{.instance = 5,
                                      .grid = {8, 2, 1},
                                      .cluster = Dim3{2, 1, 1},
                                      .registers_per_thread = 40,
                                      .blocks_per_sm = 6,
                                      .nvtx = {"step"},
                                      .from_graph = true},
                             Measured{.passes = 10,
                                      .replay = "window",
                                      .replay_matched = false,
                                      .cache = "cold",
                                      .no_source_reason = "no line information"}})});
  const Launch& launch = report.launches.at(0);
  CHECK(std::tie(launch.id, launch.pid, launch.rank, launch.instance) == std::tuple(1, 7, 3, 5));
  CHECK(std::tie(launch.kernel, launch.mangled) == std::tuple("flux", "_Z4fluxv"));
  CHECK(std::tie(launch.grid, launch.cluster) == std::tuple(Dim3{8, 2, 1}, Dim3{2, 1, 1}));
  CHECK(std::tie(launch.registers_per_thread, launch.occupancy.blocks_per_sm) == std::tuple(40, 6));
  CHECK(std::tie(launch.passes, launch.replay, launch.replay_matched, launch.cache) ==
        std::tuple(10, "window", false, "cold"));
  CHECK(std::tie(launch.nvtx, launch.from_graph) == std::tuple(Words{"step"}, true));
  CHECK(launch.unknown.at("source") == "no line information");
}

TEST_CASE("a GPU is one device whatever each process numbers it") {
  const Report report =
      report_of({journal_of({Selected{}, Measured{}}, "GPU-a"),
                 journal_of({Gpu{{.ordinal = 1, .uuid = "GPU-a"}}, Selected{}, Measured{},
                             Selected{.sequence = 1, .device = 1}, Measured{1}},
                            "GPU-b")});
  REQUIRE(report.devices.size() == 2);
  CHECK(report.devices.at(report.launches.at(1).device).uuid == "GPU-b");
  CHECK(report.launches.at(2).device == report.launches.at(0).device);
}

TEST_CASE("records that make no sense are counted and the rest is kept") {
  auto process = journal_of({Measured{9}, Selected{.kernel = 9}, Selected{1}, Measured{1},
                             Selected{.sequence = 2, .device = 9}, Measured{2}});
  process.add(Block::record, "not json");
  const Report report = report_of({process});
  CHECK(report.launches.size() == 1);
  CHECK(codes_of(report.unmeasured) == Words{"lost"});
  CHECK_THAT(test::warning(report, "capture_damaged"), ContainsSubstring("4 of"));
}

TEST_CASE("a requested counter that the chip lacks is warned of") {
  Report report{.options = {.metrics = {"odd.sum"}}};
  assemble(report, {journal_of({Gpu{{.missing_counters = {{"odd.sum", "GH100 has no such counter"},
                                                          {"other", ""}}}}})});
  CHECK(codes_of(report.warnings) == Words{"counter_missing"});
}

TEST_CASE("a launch whose shape changed between runs is not mixed") {
  const Report report =
      report_of(combine_runs({{journal_of({Selected{.grid = {1, 1, 1}}, PassStored{}})},
                              {journal_of({Selected{.grid = {2, 1, 1}}, Measured{}})}},
                             false));
  CHECK(report.launches.empty());
  CHECK(codes_of(report.unmeasured) == Words{"run_differs", "run_differs"});
}

TEST_CASE("a launch that needs fewer passes keeps its result from an earlier run") {
  const Report report = report_of(combine_runs(
      {{journal_of({Selected{}, Measured{}})}, {journal_of({Selected{}, PassStored{}})}}, false));
  CHECK(report.launches.size() == 1);
  CHECK(report.unmeasured.empty());
}

TEST_CASE("a worker that one run lacks is noticed beside its twin") {
  const auto stored = journal_of({Selected{}, PassStored{}});
  const Report report =
      report_of(combine_runs({{stored, stored}, {journal_of({Selected{}, Measured{}})}}, false));
  CHECK(report.launches.size() == 1);
  CHECK(codes_of(report.unmeasured) == Words{"run_differs"});
}

TEST_CASE("source lines get their text where the file can be read") {
  const test::TempDir folder;
  test::write_file(folder / "a.cu", "one\r\n\t  x = y;  \r\n");
  Report report;
  report.launches.push_back(
      {.source = {
           {folder / "a.cu", 2}, {folder / "a.cu", 3}, {folder / "gone.cu", 1}, {"/dev/zero", 1}}});
  fill_source_text(report);
  const auto& lines = report.launches[0].source;
  CHECK(lines[0].text == "x = y;");
  CHECK(std::ranges::count(lines, std::optional<std::string>(), &SourceLine::text) == 3);
  CHECK_THAT(report.launches[0].unknown.at("source.text"),
             ContainsSubstring("Line 3 of " + (folder / "a.cu")));
}

TEST_CASE("progress is silent on a short run and without news") {
  using namespace std::chrono_literals;
  Progress progress({.options = {.launch_count = 9}});
  const Journals journals = {journal_of({Selected{}, Measured{}, Selected{1}})};
  CHECK_FALSE(progress.line(journals, 1s));
  CHECK(progress.line(journals, 4s) == "4 s, 1 of 2 selected launches measured; at most 8 to go.");
  CHECK_FALSE(progress.line(journals, 100s));
}

TEST_CASE("progress counts failures apart and takes its pace from after start-up") {
  using namespace std::chrono_literals;
  const Plan by_count = {.options = {.launch_count = 5}};
  const Plan by_survey = {.instances = {{"a", {1, 2, 3}}, {"b", {1, 2}}}};
  for (const Plan& plan : {by_count, by_survey}) {
    Progress progress(plan);
    progress.line({journal_of({Selected{}, Measured{}})}, 50s);
    const Journals later = {journal_of({Selected{}, Measured{}, Selected{1}, Skipped{1, "no_room"},
                                        Selected{2}, Skipped{2, "no_room"}})};
    CHECK(progress.line(later, 90s) ==
          "90 s, 1 of 3 selected launches measured, 2 failed (no_room); at most 2 to go, about "
          "40 s left.");
  }
}

TEST_CASE("progress does not promise that an interrupt keeps a part of the passes") {
  using namespace std::chrono_literals;
  const Journals journals = {journal_of({Selected{}, Measured{}})};
  CHECK(Progress(Plan{}).line(journals, 4s) ==
        "4 s, 1 of 1 selected launches measured. Ctrl-C keeps them; -k and -c select fewer.");
  CHECK(Progress({.options = {.replay_mode = "application"}}).line(journals, 4s) ==
        "4 s, 1 of 1 selected launches measured in this run. -k and -c select fewer.");
}

TEST_CASE("merging keeps each launch on its GPU and reports what does not fit") {
  Report odd = rank_report(2, "GPU-b");
  odd.options.cache_control = "none";
  odd.exit_code = 3;
  Merger merger;
  merger.add(odd, "two.json");
  merger.add(rank_report(0, "GPU-a"), "zero.json");
  const Report merged = std::move(merger).finish();
  CHECK(merged.launches.at(0).rank == 0);
  CHECK(merged.devices.at(merged.launches.at(0).device).uuid == "GPU-a");
  CHECK(merged.devices.at(merged.launches.at(1).device).uuid == "GPU-b");
  CHECK(merged.exit_code == 3);
  CHECK_THAT(test::warning(merged, "reports_differ"), ContainsSubstring("--cache-control"));
  CHECK_THAT(test::warning(merged, "rank_missing"), ContainsSubstring("Rank 1 "));
  CHECK(test::warning(merged, "gpus_mixed").empty());
}

TEST_CASE("merging warns of mixed GPU models and of launches selected differently") {
  Report odd = rank_report(1, "GPU-b");
  odd.devices.at(0).name = "Another GPU";
  odd.options.nvtx_include = {"step"};
  Merger merger;
  merger.add(rank_report(0, "GPU-a"), "zero.json");
  merger.add(odd, "one.json");
  const Report merged = std::move(merger).finish();
  CHECK_THAT(test::warning(merged, "gpus_mixed"), ContainsSubstring("Another GPU"));
  CHECK_THAT(test::warning(merged, "reports_differ"), ContainsSubstring("--nvtx-include"));
}

TEST_CASE("permission follows from the driver's setting and our capabilities") {
  const std::string closed = "ModifyDeviceFiles: 1\nRmProfilingAdminOnly: 1\n";
  CHECK_THAT(cupti::counter_permission("RmProfilingAdminOnly: 0\n", ""),
             ContainsSubstring("every user"));
  CHECK_THAT(cupti::counter_permission("", ""), ContainsSubstring("trial decides"));
  CHECK_THAT(cupti::counter_permission(closed, "CapEff:\t0000004000000000\n"),
             ContainsSubstring("CAP_PERFMON"));
  CHECK_THAT(cupti::counter_permission(closed, "CapEff:\t0000000000200000\n"),
             ContainsSubstring("CAP_SYS_ADMIN"));
  CHECK_THROWS_WITH(cupti::counter_permission(closed, "CapEff:\t00000000a80425fb\n"),
                    ContainsSubstring("NVreg_RestrictProfilingToAdminUsers=0"));
}
