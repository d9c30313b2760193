#include "synthetic.hpp"

#include "model/vocabulary.hpp"
#include "support/catch.hpp"

namespace kanalyze::synthetic {
namespace {

Verdict verdict_of(const Values& values) { return analysed(launch(values)).verdict; }

Launch named(const std::string& kernel, Values values = {}, std::vector<std::string> nvtx = {}) {
  Launch made = launch(std::move(values));
  made.kernel = made.mangled = kernel;
  made.nvtx = std::move(nvtx);
  return made;
}

std::vector<std::string> labels_of(std::vector<Launch> launches) {
  std::vector<std::string> labels;
  for (const auto& row : analysed(std::move(launches)).kernels) labels.push_back(row.label);
  return labels;
}

}  // namespace

TEST_CASE("a kernel's own fences load L2, but are neither bytes nor hits") {
  const Launch done = analysed(launch({{"l2_pct", 80},
                                       {"l2_sectors", 3.24e6},
                                       {"l2_barriers", 3.2e6},
                                       {"l2_hits", 3.21e6},
                                       {"l2_misses", 3e4}},
                                      "full"));
  CHECK(done.speed_of_light.l2_pct.value() == Approx(0.99 * 80));
  CHECK(done.bytes.l2 == 32 * 4e4);
  CHECK(done.efficiency.value().l2_hit_pct == 25);
}

TEST_CASE("FLOPs count a fused multiply-add and a packed instruction twice") {
  const Launch done = analysed(launch({{"dadd", 1e9},
                                       {"dmul", 1.4e9},
                                       {"dfma", 2e9},
                                       {"fadd", 1},
                                       {"ffma", 10},
                                       {"ffma2", 100},
                                       {"hmul", 1},
                                       {"hfma", 10}}));
  CHECK(done.flops.fp64 == 6.4e9);
  CHECK(done.flops.fp32 == 421);
  CHECK(done.flops.fp16 == 42);
  CHECK(done.peak.fp64_flops_per_s == 12.8e12);
  CHECK(done.speed_of_light.fp64_pct.value() == Approx(50));
}

TEST_CASE("the verdict names the busiest unit or the one whose work it carries") {
  const auto [values, bound, limiter] = GENERATE(table<Values, std::string, std::string>({
      {{{"l2_pct", 93}, {"dram_pct", 89}}, "memory", "dram"},
      {{{"l2_pct", 93}, {"dram_pct", 40}}, "memory", "l2"},
      // A stencil, whose limiter must not turn on a point of DRAM load, then a stream.
      {{{"l2_pct", 77}, {"dram_pct", 61}, {"dram_read", 41e7}, {"l2_sectors", 3e7}},
       "memory",
       "l2"},
      {{{"l2_pct", 77}, {"dram_pct", 63}, {"dram_read", 42e7}, {"l2_sectors", 3e7}},
       "memory",
       "l2"},
      {{{"l2_pct", 93}, {"dram_pct", 89}, {"dram_read", 42e7}, {"l2_sectors", 3e7}},
       "memory",
       "dram"},
      {{{"l2_pct", 77}, {"dram_pct", 63}, {"dram_read", 60e7}, {"l2_sectors", 3e7}},
       "memory",
       "dram"},
      {{{"l1_pct", 70}, {"lsu_pipe_pct", 70}}, "memory", "l1"},
      {{{"fp64_pipe_pct", 50}}, "compute", "fp64"},
      {{{"issue_pct", 99}, {"fma_pipe_pct", 95}, {"ffma", 12e9}}, "compute", "fp32"},
      {{{"issue_pct", 90}, {"alu_pipe_pct", 50}}, "compute", "issue"},
      {{{"fma_pipe_pct", 60}}, "compute", "integer"},
      {{{"tensor_pipe_pct", 90}, {"l1_pct", 70}}, "compute", "tensor"},
      {{{"writeback_pct", 90}, {"issue_pct", 20}}, "compute", "sm"},
      {{{"issue_pct", 49}, {"dram_pct", 49}}, "latency", "stalls"},
      {{{"occupancy", 20}}, "latency", "low_occupancy"},
      {{{"sm_active_max", 3e5}}, "latency", "small_grid"},
  }));
  const Verdict verdict = verdict_of(values);
  CAPTURE(verdict.reason);
  CHECK(verdict.bound == bound);
  CHECK(verdict.limiter == limiter);
  CHECK(std::ranges::count(verdict_limiters, limiter) == 1);
}

TEST_CASE("a second unit is named only when it is busy enough to matter") {
  CHECK(verdict_of({{"dram_pct", 90}, {"fp64_pipe_pct", 60}}).secondary == "fp64");
  CHECK_FALSE(verdict_of({{"dram_pct", 90}, {"issue_pct", 9}}).secondary);
}

TEST_CASE("a small grid is explained with its numbers") {
  Launch small = launch();
  small.grid = {4, 1, 1};
  CHECK(analysed(small).verdict.reason ==
        "1,024 threads in 4 blocks cannot fill 100 SMs that hold 204,800 threads.");
}

TEST_CASE("a kernel at its roof is told so and gets no advice") {
  Launch stream = launch({{"dram_pct", 88}, {"dram_read", 8.8e8}, {"occupancy", 12}}, "full");
  stream.occupancy.blocks_per_sm = 1;
  const Launch done = analysed(stream);
  CHECK(done.verdict.at_roof);
  CHECK_THAT(done.verdict.reason, ContainsSubstring("(880 GB/s of 1 TB/s)"));
  CHECK_THAT(done.verdict.reason, ContainsSubstring("at its roof"));
  CHECK(done.findings.empty());
}

TEST_CASE("half-empty warps are blamed on the block size when it explains them") {
  Launch narrow = launch(
      {{"sm_pct", 90}, {"issue_pct", 90}, {"instructions", 1e6}, {"thread_instructions", 16e6}},
      "full");
  CHECK_THAT(analysed(narrow).findings.at(0).summary, ContainsSubstring("different paths"));
  narrow.block = {33, 1, 1};
  narrow.occupancy.blocks_per_sm = 32;
  CHECK(analysed(narrow).findings.at(0).advice == "Make the block size a multiple of 32 threads.");
  narrow.block = {16, 1, 1};
  const Finding finding = analysed(narrow).findings.at(0);
  CHECK(finding.id == "small_blocks");
  CHECK(finding.estimated_speedup.value() == Approx(2).epsilon(0.01));
}

TEST_CASE("FP64 arithmetic is an accident only on narrow data") {
  Values values = {{"sm_pct", 90},
                   {"fp64_pipe_pct", 90},
                   {"issue_pct", 45},
                   {"dfma", 5e9},
                   {"conversions", 1e8},
                   {"thread_instructions", 5.2e9},
                   {"instructions", 5.2e9 / 32},
                   {"global_requests", 2e6},
                   {"store_requests", 1e6},
                   {"store_bytes", 128e6}};
  CHECK(analysed(launch(values, "full")).findings.at(0).id == "accidental_fp64");
  values["accesses_64_bit"] = 1e6;
  CHECK(analysed(launch(values, "full")).verdict.at_roof);
}

TEST_CASE("a tensor peak is the dense one unless the product exceeds it") {
  const auto peak_for = [](double ops) {
    return analysed(launch({{"tensor_ops_bf16", ops}, {"tensor_peak_bf16", 8e5}}, "full"))
        .peak.tensor_flops_per_s.at("bf16");
  };
  CHECK(peak_for(3e11) == 4e14);
  CHECK(peak_for(5e11) == 8e14);
}

TEST_CASE("one pass gives marked estimates and no FLOPs") {
  const Launch done = analysed(
      launch({{"issue_pct", 10}, {"tensor_pipe_pct", 85}, {"dram_read", 2e8}, {"l2_sectors", 3e7}},
             "quick"));
  CHECK(done.estimated);
  CHECK(done.speed_of_light.sm_pct == 85);
  CHECK(done.speed_of_light.dram_pct.value() == Approx(20));
  CHECK(done.speed_of_light.memory_pct.value() == Approx(30));
  CHECK(done.verdict.limiter == "tensor");
  CHECK_THAT(done.verdict.reason, ContainsSubstring("estimated"));
  CHECK_FALSE(done.flops.fp32);
  CHECK(done.unknown.at("flops.fp32") == "needs --set sol");
  CHECK(why_unjudged(done, "divergence") == "needs --set full");
  CHECK_FALSE(analysed(launch()).estimated);
}

TEST_CASE("a rule without its counters is silent and names the set that has them") {
  const Launch done = analysed(launch());
  CHECK(why_unjudged(done, "bank_conflicts") == "needs --set full");
  CHECK(why_unjudged(done, "tail_effect").empty());
  CHECK(done.findings.empty());
  const Launch full = analysed(launch({}, "full"));
  for (const auto& id : finding_ids)
    CHECK(why_unjudged(full, id) == (id == "expensive_arithmetic" ? needs_source : ""));
}

TEST_CASE("a counter that the chip lacks makes what depends on it null with the reason") {
  Device integrated = gpu();
  integrated.missing_counters["dram__bytes_read.sum"] = "GB20B has no such counter";
  Launch without = launch({{"issue_pct", 90}});
  Counters kept;
  for (const auto& [name, value] : without.counters) {
    if (name.find("dram") == std::string_view::npos) kept.set(name, value);
  }
  without.counters = kept;
  const Launch done = analysed(without, integrated);
  CHECK(done.speed_of_light.sm_pct == 90);
  CHECK_FALSE(done.speed_of_light.memory_pct);
  CHECK_FALSE(done.verdict.bound);
  for (const auto* path : {"bytes.dram_read", "speed_of_light.memory_pct", "verdict"}) {
    CHECK(done.unknown.at(path) == "dram__bytes_read.sum: GB20B has no such counter");
  }
}

TEST_CASE("a counter under another chip's name fills the same field") {
  Launch renamed;
  renamed.counters.set("dram__bytes_op_read.sum", 64);
  CHECK(analysed(renamed).bytes.dram_read == 64);
}

TEST_CASE("any one counter may be null or zero") {
  const Launch whole = launch({{"sm_pct", 30}, {"instructions", 1e6}}, "full");
  std::vector<Launch> launches;
  for (const auto& [name, value] : whole.counters) {
    for (const Number broken : {Number(), Number(0)}) {
      launches.emplace_back(whole).counters.set(name, broken);
    }
  }
  for (const Launch& done : analysed(launches).launches) {
    CHECK(done.verdict.bound.has_value() != done.unknown.contains("verdict"));
    for_each_field(done.speed_of_light, [&](std::string_view name, const Number& pct) {
      CHECK((pct ? std::isfinite(*pct)
                 : done.unknown.contains("speed_of_light." + std::string(name))));
    });
    for (const Finding& finding : done.findings) CHECK(std::isfinite(*finding.estimated_speedup));
  }
  CHECK_THAT(analysed(launch({{"l2_pct", Number()}})).verdict.reason, ContainsSubstring("MIG"));
}

TEST_CASE("occupancy names the resource that caps it") {
  const auto [threads, registers, shared, blocks, limiter, pct] =
      GENERATE(table<int, int, int, int, std::string, double>({
          {256, 32, 0, 8, "warps", 100},
          {256, 65, 0, 3, "registers", 37.5},
          {128, 32, 49152, 4, "shared_memory", 25},
          {128, 32, 8192, 3, "shared_memory", 18.75},
          {32, 32, 0, 32, "blocks", 50},
      }));
  Launch shaped = launch();
  shaped.grid = {150L * blocks, 1, 1};
  shaped.block = {threads, 1, 1};
  shaped.registers_per_thread = registers;
  shaped.shared_bytes = shared;
  shaped.occupancy.blocks_per_sm = blocks;
  const Occupancy occupancy = analysed(shaped).occupancy;
  CHECK(occupancy.limiter == limiter);
  CHECK(occupancy.theoretical_pct == pct);
  CHECK(occupancy.waves == 1.5);
  CHECK(occupancy.tail_pct == 25);
}

TEST_CASE("the roofline picks the roof under which the work takes longest") {
  const Roofline roofline =
      analysed(launch({{"dfma", 1.6e9}, {"ffma", 2e9}, {"dram_read", 8e8}, {"l2_sectors", 5e7}}))
          .roofline.value();
  CHECK(roofline.precision == "fp64");
  CHECK(roofline.dram_flops_per_byte == 4);
  CHECK(roofline.l2_flops_per_byte == 2);
  CHECK_FALSE(roofline.l1_flops_per_byte);
  CHECK(roofline.limiting_roof == "dram");
  CHECK(roofline.roof_pct.value() == Approx(80));
}

TEST_CASE("plain FP16 is taken off the tensor pipe only on the chips where it runs there") {
  const auto [chip, tensor_pct] = GENERATE(table<std::string, double>(
      {{"GA100", 40}, {"GH100", 40}, {"TU104", 65}, {"GA102", 65}, {"AD102", 65}, {"GB100", 65}}));
  Device device = gpu();
  device.chip = chip;
  // A quarter of the FP16 peak.
  const Launch done = analysed(launch({{"tensor_pipe_pct", 65}, {"hfma", 3.2e9}}), device);
  CHECK(done.speed_of_light.tensor_pct.value() == Approx(tensor_pct));
}

TEST_CASE("a tensor kernel has no roofline until its operations are counted") {
  // The pipe is busy with none of the types that `sol` counts.
  const Launch done = analysed(launch({{"tensor_pipe_pct", 90}, {"ffma", 1e6}}));
  CHECK_FALSE(done.roofline);
  CHECK(done.unknown.at("roofline") == "needs --set full");
}

TEST_CASE("the roll-up weights by time and puts the heaviest kernel first") {
  std::vector launches = {named("light", {{"duration", 5e5}}),
                          named("heavy", {{"duration", 1e6}, {"dram_pct", 10}}),
                          named("heavy", {{"duration", 8e6}, {"dram_pct", 90}}),
                          named("heavy", {{"duration", 1e6}, {"dram_pct", 10}})};
  launches[1].rank = launches[3].rank = 1;
  launches[2].rank = 0;
  const auto rows = analysed(launches).kernels;
  REQUIRE(rows.size() == 2);
  const KernelSummary& heavy = rows.front();
  CHECK(heavy.label == "heavy");
  CHECK(heavy.launches == 3);
  CHECK(heavy.total_duration_ns == 1e7);
  CHECK(heavy.median_duration_ns == 1e6);
  CHECK(heavy.duration_spread_pct == 700);
  CHECK(heavy.speed_of_light.dram_pct == 74);
  CHECK(heavy.verdict.limiter == "dram");
  CHECK_THAT(heavy.verdict.reason, ContainsSubstring("1 of 3 launches, with 80.0 % of the time"));
  REQUIRE(heavy.ranks.size() == 2);
  CHECK(heavy.ranks[0].total_duration_ns == 8e6);
  CHECK(heavy.ranks[1].launches == 2);
}

TEST_CASE("a kernel's finding gains only on the launches that have it") {
  const Report report = analysed({launch({{"sm_active_mean", 2.5e5}}), launch()});
  CHECK(report.launches[0].findings.at(0).id == "tail_effect");
  CHECK(report.launches[0].findings.at(0).estimated_speedup == 4);
  CHECK(report.kernels.at(0).findings.at(0).estimated_speedup == 1.6);
}

TEST_CASE("NVTX ranges label kernels") {
  using Labels = std::vector<std::string>;
  const std::string kokkos = "Kokkos::Impl::cuda_parallel_launch_local_memory<Body>";
  CHECK(labels_of({named(kokkos, {}, {"step 1", "flux"}), named(kokkos, {}, {"step 2", "flux"})}) ==
        Labels{"flux"});
  CHECK(labels_of({named("gemm", {}, {"train", "forward"}),
                   named("gemm", {}, {"train", "backward"})}) == Labels{"train: gemm"});
  CHECK(labels_of({named("gemm", {}, {"warm up"}), named("gemm")}) == Labels{"gemm"});
  CHECK(labels_of({named(kokkos, {}, {"a\x1b"})}) == Labels{"a\\x1b"});
}

TEST_CASE("overloaded kernels get rows and labels of their own") {
  std::vector launches = {named("axpy"), named("axpy")};
  launches[1].mangled = "_Z4axpyPd";
  const auto labels = labels_of(launches);
  REQUIRE(labels.size() == 2);
  CHECK(labels[0] != labels[1]);
}

TEST_CASE("a launch on a device that the report lacks is refused") {
  Launch stray = launch();
  stray.device = -1;
  CHECK_THROWS_WITH(analysed(stray), ContainsSubstring("which the report does not list"));
}

}  // namespace kanalyze::synthetic
