// What kanalyze does when the driver or CUPTI lets it down.
#include <algorithm>

#include "stand_in/oracle.hpp"
#include "support/catch.hpp"
#include "support/paths.hpp"

using namespace kanalyze;
using namespace kanalyze::test;

namespace {

const std::string failing_program = "5 short plain streams copies table with_variable";

Trial failing(const std::string& calls, int at, int times = 1, int result = 999) {
  return {failing_program,
          "",
          {{"STAND_IN_FAIL", calls},
           {"STAND_IN_FAIL_AT", std::to_string(at)},
           {"STAND_IN_FAIL_TIMES", std::to_string(times)},
           {"STAND_IN_FAIL_WITH", std::to_string(result)}}};
}

}  // namespace

TEST_CASE("counters that are busy for a moment are waited for") {
  constexpr int hardware_busy = 26;
  const Runs runs = check_trial(failing("cuptiRangeProfilerStart", 1, 2, hardware_busy));
  CHECK_THAT(runs.profiled.err, ContainsSubstring("cuptiRangeProfilerStart fails"));
  CHECK(runs.report.unmeasured.empty());
}

TEST_CASE("counters that stay busy are named, and the program runs on") {
  constexpr int hardware_busy = 26;
  const Runs runs = run_both(failing("cuptiRangeProfilerStart", 1, 1000000, hardware_busy));
  check_unharmed(runs);
  check_reported_once(runs);
  CHECK(runs.profiled.status == 125);
  CHECK_THAT(runs.profiled.err, ContainsSubstring("dcgmi profile --pause"));
}

TEST_CASE("a GPU is not taken for idle when cuCtxRecordEvent fails") {
  Trial trial = failing("cuCtxRecordEvent", 1, 1000000);
  trial.program = "5 streams contexts peers copies";
  const Runs runs = run_both(trial);
  check_unharmed(runs);
  check_inputs(runs);
  check_reported_once(runs);
}

TEST_CASE("a window that fails once is measured again") {
  const std::string call = GENERATE("cuptiRangeProfilerSetConfig", "cuptiRangeProfilerStart",
                                    "cuptiRangeProfilerStop", "cuptiRangeProfilerDecodeData");
  const Runs runs = check_trial(failing(call, 1));
  CHECK_THAT(runs.profiled.err, ContainsSubstring(call + " fails"));
}

TEST_CASE("no single failed call gives the program or the report a wrong result") {
  const unsigned seed = GENERATE(seeds(24));
  const Runs runs = run_both(seed % 4 == 0 ? failing("cupti[RP]*", int(seed / 4 * 37 % 200) + 1)
                                           : failing("cu[A-Z]*", int(seed * 37 % 307) + 1));
  check_inputs(runs);
  // Memory that cannot be put back ends the run, with a message.
  if (std::ranges::count(runs.report.warnings, "replay_corrupted", &Warning::code) > 0) {
    CHECK(runs.profiled.status == 125);
  } else {
    check_unharmed(runs);
  }
}

TEST_CASE("a program that has loaded CUPTI 12 is measured on a later driver") {
  const std::string old_cupti = stand_in_environment()["LD_LIBRARY_PATH"] + "/libcupti.so.12";
  const Runs runs = check_trial(
      {failing_program,
       "",
       {{"LD_PRELOAD", old_cupti}, {"ASAN_OPTIONS", "detect_leaks=0:verify_asan_link_order=0"}}});
  CHECK(runs.report.unmeasured.empty());
}

TEST_CASE("a CUPTI that would measure nothing on this driver is named") {
  const TempDir folder;
  std::filesystem::copy(stand_in_environment()["LD_LIBRARY_PATH"] + "/libcupti.so.12",
                        folder.path());
  const Runs runs = run_both({failing_program, "", {{"KANALYZE_CUPTI_DIR", folder.path()}}});
  CHECK(runs.profiled.status == 125);
  CHECK_THAT(runs.profiled.err, ContainsSubstring("CUPTI 12.9"));
}
