// What findings and verdicts say, on recorded launches.
#include "analysis/analyze.hpp"
#include "analysis/recordings.hpp"
#include "analysis/sample_checks.hpp"
#include "gpu/profiled.hpp"

namespace kanalyze::test {

TEST_CASE("each flaw that was recorded with its instructions is found on its line") {
  const Report report = analysed("flaws_source");
  check_twins(report,
              {"uncoalesced_access", "bank_conflicts", "repeated_loads", "narrow_accesses",
               "expensive_arithmetic", "small_blocks", "barrier_waits", "divergent_gather"});
  check_estimates(report);
  check_lines(report);
}

TEST_CASE("recorded calls of libraries get advice for their caller") {
  check_library_calls(analysed("library_calls"));
}

TEST_CASE("the default set counts the operations of recorded tensor products") {
  check_products(analysed("products_default"));
}

TEST_CASE("a kernel that only waits is promised nothing") {
  CHECK(only_launch(analysed("flaws_source"), "spin").findings.empty());
}

TEST_CASE("one block with little data gets no estimate, with the reason") {
  const Report report = analysed("flaws_source", [](Launch& launch) {
    launch.counters.set("sm__sass_thread_inst_executed_op_ffma_pred_on.sum", 1e5);  // Synthetic.
  });
  const Launch launch = only_launch(report, "spin");
  CHECK(launch.findings.at(0).id == "small_grid");
  CHECK_FALSE(launch.findings[0].estimated_speedup);
  CHECK(launch.unknown.contains("findings.estimated_speedup"));
  const auto row = std::ranges::find(report.kernels, "spin", &KernelSummary::kernel);
  CHECK_FALSE(row->findings.at(0).estimated_speedup);
}

TEST_CASE("without --source a finding has no line, and says why") {
  const Launch launch = only_launch(analysed("flaws"), "transpose<Flawed");
  CHECK_FALSE(launch.findings.at(0).source);
  CHECK(launch.unknown.at("findings.source") == "needs --source");
  CHECK(launch.unknown.at("findings.expensive_arithmetic") == "needs --source");
}

TEST_CASE("without nvdisasm a slow path is still found, but its absence proves nothing") {
  const Report report = analysed("flaws_source", [](Launch& launch) {
    for (Instruction& one : launch.instructions) one.text.reset();
    launch.unknown["instructions.text"] = "no nvdisasm";
  });
  CHECK(only_launch(report, "tiny_quotients<Flawed").findings.at(0).id == "expensive_arithmetic");
  CHECK(only_launch(report, "wrap_around<Flawed").unknown.at("findings.expensive_arithmetic") ==
        "no nvdisasm");
}

TEST_CASE("without counts, findings take their lines from the samples") {
  const Report report = analysed("flaws_source", [](Launch& launch) {
    for (Instruction& one : launch.instructions) one.counts.reset();
  });
  const Finding finding = only_launch(report, "unpadded_tile<Flawed").findings.at(0);
  CHECK_THAT(value(finding.source.value().text), ContainsSubstring("= tile[threadIdx.x][row]"));
  CHECK(only_launch(report, "::transpose<Flawed").findings.at(0).source);
}

TEST_CASE("a library's kernel keeps its flaw, and a user's is not taken for a library's") {
  const auto named = [](const std::string& name) {
    Report report = analysed("flaws");
    report.launches = {only_launch(report, "tight_bounds<Flawed")};
    report.launches[0].kernel = name;
    analysis::analyze(report);
    return report.launches[0];
  };
  const Finding of_library = named("at::native::kernel").findings.at(0);
  CHECK(of_library.id == "register_spills");
  CHECK_THAT(of_library.advice, ContainsSubstring("shapes"));
  for (const char* name : {"transpose_like_cublas", "wrapped_transpose", "input_layer_fusion"})
    CHECK_FALSE(named(name).library);
}

TEST_CASE("padding is not advised for rows that have it") {
  const auto advice = [](std::int64_t row_bytes) {
    const Report report =
        analysed("flaws", [&](Launch& launch) { launch.shared_bytes = 32 * row_bytes; });
    return only_launch(report, "unpadded_tile<Flawed").findings.at(0).advice;
  };
  CHECK_THAT(advice(32 * 4L), ContainsSubstring("pad "));
  CHECK_THAT(advice(33 * 4L), !ContainsSubstring("pad"));
  CHECK_THAT(advice(36 * 4L), !ContainsSubstring("pad"));
}

TEST_CASE("no register limit is suggested") {
  const Report report = analysed("flaws", [](Launch& launch) {
    launch.registers_per_thread = 255;  // Synthetic: these, and not shared memory, cap occupancy.
    launch.shared_bytes = 0;
  });
  const Finding finding = only_launch(report, "reverse<Flawed").findings.at(0);
  CHECK_THAT(finding.evidence, ContainsSubstring("255 registers"));
  CHECK_THAT(finding.advice, !ContainsSubstring("launch_bounds") && !ContainsSubstring("maxrreg"));
}

TEST_CASE("a busy cache or scheduler is no roof, even when no rule could be checked") {
  const Report report = analysed(GENERATE("flaws", "flaws_source"), [](Launch& launch) {
    launch.counters.set("sm__sass_sectors_mem_global.sum", std::nullopt);
  });
  for (const Launch& launch : report.launches) {
    CAPTURE(launch.kernel, launch.verdict.reason);
    if (launch.verdict.at_roof) CHECK(value(launch.roofline.value().roof_pct) >= 70);
  }
}

TEST_CASE("bank conflicts are a share, and L2's hits are those of reads") {
  const Report report = analysed("flaws_source");
  // The tile's store takes one step and its load 32, where two would do.
  const Efficiency tile = only_launch(report, "unpadded_tile<Flawed").efficiency.value();
  CHECK(value(tile.bank_conflict_pct) == Approx(1550).epsilon(0.01));
  // A copy reads nothing twice, though its writes count as hits.
  const Efficiency copy = only_launch(report, "copy<Repaired").efficiency.value();
  CHECK(value(copy.l2_read_hit_pct) < 1);
  CHECK(value(copy.l2_hit_pct) > 40);
}

TEST_CASE("the instruction mix explains an issue-bound kernel") {
  const Launch launch = only_launch(analysed("flaws_source"), "wrap_around<Flawed");
  CHECK(launch.instruction_mix.at(0).kind == "integer");
  CHECK(launch.instruction_mix[0].share_pct > 70);
}

}  // namespace kanalyze::test
