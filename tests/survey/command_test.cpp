#include <algorithm>
#include <nlohmann/json.hpp>

#include "kanalyze/report.hpp"
#include "support/catch.hpp"
#include "support/paths.hpp"
#include "support/process.hpp"

using namespace kanalyze;
using namespace kanalyze::test;
namespace fs = std::filesystem;

namespace {

const std::string stand_in = build_dir() / "tests" / "survey_stand_in";

struct Folder : TempDir {
  [[nodiscard]] Outcome kanalyze(const std::vector<std::string>& words,
                                 const std::map<std::string, std::string>& environment = {}) const {
    return run_kanalyze(words,
                        {.directory = path(), .environment = environment, .input = "hello\n"});
  }
  [[nodiscard]] Report report() const { return read_report(path() / "kanalyze-1.json"); }
  [[nodiscard]] bool warns(const std::string& code) const {
    return std::ranges::count(report().warnings, code, &Warning::code) > 0;
  }
};

}  // namespace

TEST_CASE_METHOD(Folder, "a survey leaves the program its streams and writes a report") {
  const Outcome outcome = kanalyze({"survey", stand_in, "plain"});
  CHECK(outcome.status == 0);
  CHECK(outcome.out == "hello\n");
  CHECK_THAT(outcome.err, ContainsSubstring("BOUND BY"));
  const Survey survey = report().survey.value();
  CHECK(survey.launches == 10);
  CHECK(survey.kernels.at(0).kernel == "heavy");
  CHECK(survey.kernels.at(0).total_ns == 15'000);
  CHECK_FALSE(survey.gpus.at(0).energy_j);
  CHECK(survey.unknown.contains("energy_j"));
  CHECK(report().warnings.empty());

  for (const char* format : {"text", "json", "csv", "markdown", "html"}) {
    INFO(format);
    CHECK_THAT(kanalyze({"report", "kanalyze-1.json", "--format", format}).out,
               ContainsSubstring("heavy"));
  }
}

TEST_CASE_METHOD(Folder, "processes land in one survey and so does one that outlives the program") {
  CHECK(kanalyze({"survey", "sh", "-c", R"("$0" plain 4; "$0" plain 50000 &)", stand_in}).status ==
        0);
  CHECK(report().survey->processes == 2);
  CHECK(report().survey->launches == 50'004);
  CHECK(report().devices.size() == 1);
}

TEST_CASE_METHOD(Folder, "a survey survives the way its program ends") {
  const auto [mode, status, warning] =
      GENERATE(table<std::string, int, std::string>({{"fail", 3, "program_failed"},
                                                     {"crash", 137, "survey_incomplete"},
                                                     {"drop", 0, "records_dropped"}}));
  CHECK(kanalyze({"survey", stand_in, mode}).status == status);
  CHECK(warns(warning));
  CHECK(report().survey->launches == 10);
  CHECK(report().survey->dropped_records == (mode == "drop" ? 7 : 0));
}

TEST_CASE_METHOD(Folder, "a survey that times out keeps what it has") {
  CHECK(kanalyze({"survey", "--timeout", "2", stand_in, "hang"}).status == 124);
  CHECK(report().survey->launches == 10);
}

TEST_CASE_METHOD(Folder, "a survey of nothing fails and leaves no files") {
  const Outcome outcome = kanalyze({"survey", "--trace", "trace.json", "true"});
  CHECK(outcome.status == 125);
  CHECK_THAT(outcome.err, ContainsSubstring("nothing was measured"));
  CHECK(fs::is_empty(path()));
  CHECK(kanalyze({"survey", "./absent"}).status == 127);
}

TEST_CASE_METHOD(Folder, "the injected library reports a missing CUPTI and lets the program run") {
  const Outcome outcome = kanalyze({"survey", stand_in, "real"}, {{"KANALYZE_CUPTI_DIR", path()}});
  CHECK(outcome.status == 125);
  CHECK(report().exit_code == 0);
  CHECK(warns("no_cupti"));
}

TEST_CASE_METHOD(Folder, "a bad trace path is refused before the program starts") {
  write_file(path() / "old.json", "kept");
  for (const std::vector<std::string>& options :
       std::vector<std::vector<std::string>>{{"--trace", "old.json"},
                                             {"--trace", "absent/trace.json"},
                                             {"-f", "-o", "old.json", "--trace", "./old.json"}}) {
    std::vector<std::string> words = {"survey"};
    words.insert(words.end(), options.begin(), options.end());
    words.push_back(stand_in);
    const Outcome outcome = kanalyze(words);
    CHECK(outcome.status == 2);
    CHECK(outcome.out.empty());
  }
  CHECK(kanalyze({"survey", "-f", "--trace", "old.json", stand_in, "old.json"}).status == 2);
  CHECK(read_file(path() / "old.json") == "kept");
}

TEST_CASE_METHOD(Folder, "the trace holds every event in the Trace Event Format") {
  const Outcome outcome = kanalyze({"survey", "--trace", "trace.json", stand_in, "odd_name"});
  CHECK(outcome.status == 0);
  CHECK(outcome.err.find('\x1b') == std::string::npos);
  const auto trace = nlohmann::json::parse(read_file(path() / "trace.json"));
  std::map<std::string, double> microseconds;
  for (const auto& event : trace.at("traceEvents")) {
    CHECK(event.at("pid").is_number_integer());
    if (event.at("ph") != "X") continue;
    CHECK(event.at("ts") > 0);
    microseconds[event.at("name")] += event.at("dur").get<double>();
  }
  CHECK(microseconds.size() == 3);
  CHECK(microseconds["heavy"] == 15);
  CHECK(microseconds["cudaLaunchKernel"] == 5);
}

TEST_CASE_METHOD(Folder, "a survey of some of a job's ranks says so") {
  REQUIRE(kanalyze({"survey", "env", "RANK=1", "WORLD_SIZE=4", stand_in, "plain"}).status == 0);
  CHECK(warns("rank_missing"));
}

TEST_CASE_METHOD(Folder, "top repeats the program with the same input and measures the heaviest") {
  const Outcome outcome = kanalyze({"--top", "1", stand_in, "plain"});
  CHECK(outcome.status == 0);
  CHECK(outcome.out == "hello\n");
  CHECK_THAT(outcome.err, ContainsSubstring("It read hello with the set full"));
  CHECK(outcome.err.find("gain most overall") < outcome.err.find("BOUND BY"));
  const Report top = report();
  REQUIRE(top.launches.size() == 1);
  CHECK(top.launches[0].kernel == "heavy");
  CHECK(top.launches[0].instance == 2);
  CHECK(top.survey->launches == 10);
  CHECK(top.devices.size() == 1);
  CHECK(top.options.top == 1);
  CHECK_THAT(outcome.err, ContainsSubstring("Unknown: no measured launch has the counters"));
}

TEST_CASE_METHOD(Folder, "top chooses among the kernels that match") {
  SECTION("some do") {
    CHECK(kanalyze({"--top", "5", "-k", "light", "--set", "sol", stand_in, "plain"}).status == 0);
    CHECK(report().kernels.at(0).kernel == "light");
    CHECK(report().kernels.size() == 1);
    CHECK(report().options.set == "sol");
  }
  SECTION("none does") {
    const Outcome outcome = kanalyze({"--top", "5", "-k", "lihgt", stand_in, "plain"});
    CHECK(outcome.status == 125);
    CHECK_THAT(report().warnings.at(0).message, ContainsSubstring("light\n  heavy"));
    CHECK(report().survey);
  }
}

TEST_CASE_METHOD(Folder, "top does not repeat a program that failed") {
  CHECK(kanalyze({"--top", "1", stand_in, "fail"}).status == 3);
  CHECK(report().survey);
  CHECK_FALSE(warns("second_run"));
}

TEST_CASE_METHOD(Folder, "top says that it was the second run that failed") {
  CHECK(kanalyze({"--top", "1", stand_in, "fail_again"}).status == 1);
  const std::vector<Warning> warnings = report().warnings;
  REQUIRE_FALSE(warnings.empty());
  for (const Warning& warning : warnings) CHECK(warning.message.starts_with("In the second run: "));
  CHECK(warnings.back().message.ends_with("ended with: Traceback / out of memory"));
}

TEST_CASE_METHOD(Folder, "a survey says that it cannot see managed memory move") {
  REQUIRE(kanalyze({"survey", stand_in, "managed"}).status == 0);
  CHECK(warns("managed_memory"));
}

TEST_CASE_METHOD(Folder, "a saved survey can be shown whole or for one kernel") {
  Report saved{.survey = Survey{.gains = std::vector<Gain>{}, .gains_cover_pct = 40}};
  for (int i = 10; i < 40; ++i) {
    const std::string name = "kernel" + std::to_string(i);
    saved.survey->kernels.push_back({name, name, name});
    saved.survey->gains->push_back({name, name});
  }
  write_report(saved, path() / "saved.json");
  CHECK_THAT(kanalyze({"report", "saved.json"}).out,
             !ContainsSubstring("kernel39") && ContainsSubstring("Only 40.0 % of kernel time"));
  for (const char* format : {"text", "markdown", "html"}) {
    CHECK_THAT(kanalyze({"report", "saved.json", "--all", "--format", format}).out,
               ContainsSubstring("kernel39"));
  }
  CHECK_THAT(kanalyze({"report", "saved.json", "-k", "kernel39"}).out,
             ContainsSubstring("start with kernel39"));
}

TEST_CASE_METHOD(Folder, "top refuses options that choose launches") {
  const Outcome outcome = kanalyze({"--top", "1", "-c", "3", stand_in});
  CHECK(outcome.status == 2);
  CHECK_THAT(outcome.err, ContainsSubstring("--launch-count"));
  CHECK(kanalyze({"--top", "0", stand_in}).status == 2);
}
