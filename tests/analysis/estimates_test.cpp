// The limits on estimated speed-ups, on synthetic launches.
#include "support/catch.hpp"
#include "synthetic.hpp"

namespace kanalyze::synthetic {
namespace {

/// Shared loads that take eight times their steps, and keep L1 as busy as `values` says.
Launch conflicted(Values values) {
  values.merge(Values{{"l1_pct", 60},
                      {"l1_wavefronts", 8e6},
                      {"shared_loads", 1e6},
                      {"shared_load_bytes", 128e6},
                      {"shared_load_wavefronts", 8e6},
                      {"shared_conflicts", 7e6},
                      {"stall_mio_throttle", 1e6}});
  return launch(values, "full");
}

}  // namespace

TEST_CASE("a flaw gains nothing while another part of the SM is saturated") {
  CHECK(analysed(conflicted({})).findings.at(0).id == "bank_conflicts");
  const Values busy = GENERATE(
      Values{{"sm_pct", 90}, {"constant_cache_pct", 90}, {"issue_pct", 30}},
      Values{{"sm_pct", 90}, {"fp16_pipe_pct", 90}},
      Values{{"sm_pct", 90}, {"tensor_pipe_pct", 90}, {"hfma", 11.52e9}}, Values{{"sm_pct", 90}});
  CAPTURE(busy.begin()->first);
  CHECK(analysed(conflicted(busy)).findings.empty());
}

TEST_CASE("fuller warps cannot lift arithmetic above its roof") {
  // Divergent integer code, around FP64 arithmetic that runs in full warps at 60 % of its peak.
  const Launch done = analysed(launch({{"sm_pct", 90},
                                       {"issue_pct", 90},
                                       {"fp64_pipe_pct", 60},
                                       {"dfma", 3.84e9},
                                       {"instructions", 36e7},
                                       {"thread_instructions", 432e7}},
                                      "full"));
  CHECK(done.roofline.value().roof_pct == 60);
  CHECK(done.findings.at(0).id == "divergence");
  CHECK(done.findings.at(0).estimated_speedup.value() == Approx(90.0 / 60));
}

TEST_CASE("a kernel that gets advice is not told that it is at its roof") {
  const Launch sound = launch({{"dram_pct", 90}, {"duration", 1e5}}, "full");
  const Launch wasteful = launch({{"dram_pct", 90},
                                  {"dram_read", 9e8},
                                  {"global_bytes", 1e8},
                                  {"global_requests", 1e6},
                                  {"global_sectors", 28e6},
                                  {"l2_sectors_from_l1", 28e6},
                                  {"l2_requests_from_l1", 28e6},
                                  {"l2_pct", 80},
                                  {"stall_long_scoreboard", 1e6}},
                                 "full");
  const Report report = analysed({sound, sound, wasteful});
  REQUIRE(report.launches[0].verdict.at_roof);
  const KernelSummary& row = report.kernels.at(0);
  CHECK(row.findings.at(0).id == "uncoalesced_access");
  CHECK_THAT(row.verdict.reason, !ContainsSubstring("at its roof"));
}

TEST_CASE("analysing again brings a survey's gains up to date") {
  Report report{.devices = {gpu()}, .launches = {launch({{"sm_active_mean", 2.5e5}})}};
  Survey& survey = report.survey.emplace();
  survey.wall_ns = 2e6;
  survey.kernels = {{.mangled = "synthetic", .run_pct = 50}};
  survey.gains = std::vector{Gain{.finding = "divergence"}};
  analysis::analyze(report);
  REQUIRE(survey.gains.value().size() == 1);
  CHECK(survey.gains.value()[0].finding == "tail_effect");
  CHECK(survey.gains.value()[0].saved_ns == Approx(7.5e5));
}

}  // namespace kanalyze::synthetic
