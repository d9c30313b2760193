// The launcher's reading of records that the injected library wrote on a GPU.
#include <fstream>

#include "analysis/analyze.hpp"
#include "journal/reader.hpp"
#include "journal/writer.hpp"
#include "launch/session.hpp"
#include "run/compare_runs.hpp"
#include "run/outcome.hpp"
#include "support/catch.hpp"

using namespace kanalyze;
using namespace kanalyze::run;
using journal::Journals;
using test::codes_of;
using test::Words;

namespace {

Journals recorded(const std::string& name) {
  Journals journals(1);
  std::ifstream in(test::fixture("launch/" + name + ".jsonl"));
  for (std::string line; std::getline(in, line);) journals[0].add(journal::Block::record, line);
  return journals;
}

run::Outcome outcome_of(Journals journals, const Options& options = {}) {
  run::Outcome outcome = conclude({.plan = {options}}, {std::move(journals)});
  analysis::analyze(outcome.report);
  return outcome;
}

}  // namespace

TEST_CASE("a recorded run that kill ended is a success with a verdict") {
  const run::Outcome outcome = outcome_of(recorded("kill"), {.strict = true});
  CHECK(outcome.status == 0);
  REQUIRE(test::kernels_of(outcome.report.launches) == Words(2, "compute_tendencies_x"));
  CHECK(outcome.report.devices.at(0).chip == "GH100");
  CHECK(outcome.report.launches[1].instance == 2);
  CHECK(outcome.report.launches[1].verdict.limiter == "small_grid");
}

TEST_CASE("a recorded run with no match lists the near misses first") {
  const run::Outcome outcome = outcome_of(recorded("no_match"), {.kernel_names = {"tendencys_z"}});
  CHECK(outcome.status == 125);
  CHECK_THAT(
      test::warning(outcome.report, "no_match"),
      ContainsSubstring("first:\n  compute_tendencies_z\n") && ContainsSubstring("pack_edges"));
}

TEST_CASE("recorded runs of application replay join into whole launches") {
  const Report report =
      outcome_of(combine_runs({recorded("application_1"), recorded("application_2")}, false))
          .report;
  REQUIRE(report.launches.size() == 2);
  CHECK(report.unmeasured.empty());
  CHECK(report.launches[0].replay == "application");
  CHECK(report.launches[0].duration_ns > 0);
  CHECK(codes_of(outcome_of(recorded("application_1")).report.unmeasured) == Words(2, "lost"));
}

TEST_CASE("a recorded journal cut at any point warns, and accounts for each selected launch") {
  const test::TempDir folder;
  journal::Writer writer(folder.path());
  std::ifstream in(test::fixture("launch/kill.jsonl"));
  const std::filesystem::path file = *std::filesystem::directory_iterator(folder.path());
  std::vector<std::size_t> selected_by;
  for (std::string line; std::getline(in, line);) {
    writer.write(journal::Block::record, line);
    if (line.find("\"selected\"") != std::string::npos) selected_by.push_back(file_size(file));
  }
  const std::string whole = test::read_file(file);
  for (std::size_t size = 0; size < whole.size(); size += 97) {
    test::write_file(file, whole.substr(0, size));
    const run::Outcome outcome =
        outcome_of(journal::Reader(folder.path()).finish(), {.strict = true});
    const Report& report = outcome.report;
    CHECK(std::ssize(report.launches) + std::ssize(report.unmeasured) ==
          std::ranges::upper_bound(selected_by, size) - selected_by.begin());
    CHECK(outcome.status == 125);
    CHECK_FALSE(test::warning(report, "records_cut_short").empty());
    CHECK(test::warning(report, "capture_damaged").empty());
  }
}
