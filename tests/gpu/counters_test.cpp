// The counters and verdicts of kernels with known answers.
#include <cmath>

#include "gpu/profiled.hpp"

namespace kanalyze::test {
namespace {

double error_pct(const Number& measured, double expected) {
  return 100 * std::abs(value(measured) - expected) / expected;
}

void check_flops(const Profiled& run) {
  const Launch wide = only_launch(run.report, "fma_chain<double>");
  CHECK(value(wide.flops.fp64) == printed(run.outcome, "chain_flops_fp64"));
  CHECK(value(wide.flops.fp32) == 0);
  const Launch narrow = only_launch(run.report, "fma_chain<float>");
  CHECK(value(narrow.flops.fp32) == printed(run.outcome, "chain_flops_fp32"));
  CHECK(value(narrow.flops.fp64) == 0);
  const Launch mixed = only_launch(run.report, "mixed_arithmetic");
  CHECK(value(mixed.flops.fp64) == printed(run.outcome, "mixed_flops_fp64"));
  CHECK(value(mixed.flops.fp32) == printed(run.outcome, "mixed_flops_fp32"));
  CHECK(value(only_launch(run.report, "triad").flops.fp64) ==
        printed(run.outcome, "triad_flops_fp64"));
}

void check_accuracy(const Profiled& run, const std::string& mode, double event_ns) {
  const double bytes_error = error_pct(only_launch(run.report, "read_words").bytes.dram_read,
                                       printed(run.outcome, "stream_bytes"));
  show(mode + " replay, error of DRAM bytes read, %", bytes_error);
  CHECK(bytes_error <= 2);

  const Launch chain = only_launch(run.report, "fma_chain<double>");
  const double duration_error = error_pct(chain.duration_ns, event_ns);
  show(mode + " replay, error of duration against events, %", duration_error);
  CHECK(event_ns >= 1e6);
  CHECK(duration_error <= 3);
}

void check_verdicts(const Report& report, const std::string& mode) {
  const Launch chain = only_launch(report, "fma_chain<double>");
  show(mode + " replay, FMA chain, % of FP64 peak", value(chain.speed_of_light.fp64_pct));
  CHECK(value(chain.verdict.bound) == "compute");
  CHECK(value(chain.verdict.limiter) == "fp64");
  CHECK(value(chain.speed_of_light.fp64_pct) >= 95);
  CHECK(value(chain.speed_of_light.fp64_pct) <= 101);

  const Launch triad = only_launch(report, "triad");
  show(mode + " replay, triad, % of DRAM peak", value(triad.speed_of_light.dram_pct));
  CHECK(value(triad.verdict.bound) == "memory");
  CHECK(value(triad.verdict.limiter) == "dram");
}

/// Returns the largest difference between the two launches' percentages.
double check_agreement(const Launch& window, const Launch& kernel) {
  INFO(window.kernel);
  CHECK(value(window.duration_ns) >= 100e3);
  CHECK(value(window.flops.fp64) == value(kernel.flops.fp64));
  CHECK(value(window.flops.fp32) == value(kernel.flops.fp32));
  CHECK(value(window.verdict.bound) == value(kernel.verdict.bound));
  CHECK(value(window.verdict.limiter) == value(kernel.verdict.limiter));
  double largest = 0;
  for (const auto field : {&SpeedOfLight::sm_pct, &SpeedOfLight::l1_pct, &SpeedOfLight::l2_pct,
                           &SpeedOfLight::dram_pct, &SpeedOfLight::fp64_pct}) {
    const double in_window = value(window.speed_of_light.*field);
    const double in_kernel_mode = value(kernel.speed_of_light.*field);
    CHECK(in_window == Approx(in_kernel_mode).margin(3));
    largest = std::max(largest, std::abs(in_window - in_kernel_mode));
  }
  return largest;
}

void check_method(const Report& report, const std::string& replay, const std::string& cache) {
  CHECK_FALSE(report.launches.empty());
  CHECK(report.unmeasured.empty());
  for (const Launch& launch : report.launches) {
    INFO(launch.kernel);
    CHECK(launch.replay == replay);
    CHECK(launch.cache == cache);
  }
}

std::vector<std::int64_t> instances_of(const Report& report, const std::string& kernel) {
  std::vector<std::int64_t> instances;
  for (const Launch& launch : launches_of(report, kernel)) instances.push_back(launch.instance);
  return instances;
}

TEST_CASE("known kernels get their counts and verdicts in both replay modes",
          "[timing][counters]") {
  const double event_ns =
      printed(run_on_gpu(sample_command("known_answers chain_time")), "chain_event_ns");
  const Words program = sample_command("known_answers chain_fp64 chain_fp32 mixed stream triad");
  const auto measure = [&](const std::string& mode, const std::string& cache) {
    INFO(mode << " replay");
    const Profiled run =
        profile("-k fma_chain -k mixed -k read_words -k triad --replay-mode " + mode, program);
    CHECK(run.outcome.status == 0);
    check_method(run.report, mode, cache);
    check_flops(run);
    check_accuracy(run, mode, event_ns);
    check_verdicts(run.report, mode);
    return run.report;
  };
  const Report kernel = measure("kernel", "uncontrolled");
  const Report window = measure("window", "cold");
  for (const std::string name : {"read_words", "triad", "fma_chain<double>"}) {
    show(name + ", window against kernel replay, points",
         check_agreement(only_launch(window, name), only_launch(kernel, name)));
  }
}

TEST_CASE("large weather is not latency-bound and the replay modes agree on it",
          "[timing][weather]") {
  const Words program = sample_command("weather 4096 2048 2");
  const Profiled kernel = profile("-k tendencies -c 3 --replay-mode kernel", program);
  const Profiled window = profile("-k tendencies -c 3", program);
  CHECK(kernel.outcome.status == 0);
  CHECK(window.outcome.status == 0);
  CHECK(kernel.outcome.out == window.outcome.out);
  check_windowed(window.report);
  for (const std::string name : {"tendencies_x", "tendencies_z", "apply_tendencies"}) {
    const Launch launch = only_launch(window.report, name);
    REQUIRE(launch.verdict.bound.has_value());
    CHECK(value(launch.verdict.bound) != "latency");
    show(name + ", window against kernel replay, points",
         check_agreement(launch, only_launch(kernel.report, name)));
  }
}

TEST_CASE("small weather is latency-bound by its grid", "[timing][weather]") {
  const Profiled run = profile("-k compute_tendencies_x -c 1", sample_command("weather 40 20"));
  CHECK(run.outcome.status == 0);
  const Launch launch = only_launch(run.report, "compute_tendencies_x");
  CHECK(launch.grid == Dim3{7, 1, 1});
  CHECK(value(launch.verdict.bound) == "latency");
  CHECK(value(launch.verdict.limiter) == "small_grid");
  CHECK_FALSE(warns(run.report, "gpu_shared"));
}

TEST_CASE("one launch of weather gives a summary and a complete report", "[shared][weather]") {
  const Profiled run = profile("-k compute_tendencies_x -c 1", sample_command("weather"));
  CHECK(run.outcome.status == 0);
  CHECK(run.outcome.out == run_on_gpu(sample_command("weather")).out);
  for (const std::string text : {"compute_tendencies_x", "DRAM", "-BOUND", "report.json"}) {
    CHECK_THAT(run.outcome.err, ContainsSubstring(text));
  }

  const Launch launch = only_launch(run.report, "");
  CHECK(launch.mangled == "_Z20compute_tendencies_x5FieldS_");
  CHECK(launch.instance == 1);
  CHECK(launch.grid == Dim3{2048 * 1024 / 128, 1, 1});
  CHECK(launch.block == Dim3{128, 1, 1});
  CHECK(launch.registers_per_thread.value_or(0) > 0);
  CHECK(value(launch.flops.fp64) > 2048 * 1024);
  CHECK(value(launch.occupancy.achieved_pct) > 0);
  CHECK(value(launch.sm_clock_hz) > 0);
  CHECK(run.report.exit_code.value_or(-1) == 0);
  CHECK(run.report.kernels.size() == 1);
  REQUIRE(run.report.devices.size() == 1);
  CHECK(run.report.devices[0].sm_count > 0);
  if (run.report.devices[0].chip == "GH100") CHECK(launch.passes <= 10);
}

TEST_CASE("weather keeps its checksum in every mode while launches are skipped and counted",
          "[shared][weather]") {
  using Instances = std::vector<std::int64_t>;
  const Words program = sample_command("weather 96 48 6");
  const Outcome plain = run_on_gpu(program);
  REQUIRE(plain.status == 0);

  const Profiled together = profile("-k tendencies -s 4 -c 3 --replay-mode kernel", program);
  CHECK(together.outcome.out == plain.out);
  CHECK(instances_of(together.report, "tendencies_x") == Instances{3});
  CHECK(instances_of(together.report, "tendencies_z") == Instances{2});
  CHECK(instances_of(together.report, "apply_tendencies") == Instances{2});

  const Profiled each =
      profile("-k regex:_[xz]$ -k apply --per-kernel -s 2 -c 3 --strict", program);
  CHECK(each.outcome.status == 0);
  CHECK(each.outcome.out == plain.out);
  CHECK(each.report.kernels.size() == 3);
  check_windowed(each.report);
  for (const std::string name : {"tendencies_x", "tendencies_z", "apply_tendencies"}) {
    CHECK(instances_of(each.report, name) == Instances{3, 4, 5});
  }
}

TEST_CASE("the quick set measures many launches live and marks its estimates", "[shared][quick]") {
  const Words program = sample_command("weather 96 48 120");
  const Profiled run = profile("--set quick", program);
  CHECK(run.outcome.status == 0);
  CHECK(run.outcome.out == run_on_gpu(program).out);
  CHECK(run.report.launches.size() == 1 + 5 * 120);
  for (const Launch& launch : run.report.launches) {
    INFO(launch.kernel << " #" << launch.instance);
    REQUIRE(launch.passes == 1);
    REQUIRE(launch.replay == "none");
    REQUIRE(launch.cache == "as_left");
    REQUIRE(launch.estimated);
    REQUIRE(value(launch.duration_ns) > 0);
    REQUIRE_FALSE(launch.flops.fp64.has_value());
  }
}

TEST_CASE("the quick set tells a triad from an FMA chain", "[timing][quick]") {
  const Profiled run = profile("--set quick -k triad -k fma_chain",
                               sample_command("known_answers triad chain_fp64"));
  CHECK(run.outcome.status == 0);
  CHECK(value(only_launch(run.report, "triad").verdict.bound) == "memory");
  CHECK(value(only_launch(run.report, "fma_chain").verdict.bound) == "compute");
}

TEST_CASE("cache control decides whether an input comes from L2 or DRAM", "[timing][cache]") {
  const auto dram_share_pct = [](const std::string& control, const std::string& cache) {
    const Profiled run =
        profile("--cache-control " + control, sample_command("known_answers reuse"));
    CHECK(run.outcome.status == 0);
    check_method(run.report, "window", cache);
    std::vector<double> shares;
    for (const Launch& launch : launches_of(run.report, "read_words")) {
      shares.push_back(100 * value(launch.bytes.dram_read) / printed(run.outcome, "reuse_bytes"));
      show("cache control " + control + ", % of the input read from DRAM", shares.back());
    }
    CHECK(shares.size() == 2);
    return shares;
  };
  for (const double share : dram_share_pct("none", "as_left")) CHECK(share <= 5);
  for (const double share : dram_share_pct("all", "cold")) CHECK(share >= 95);
}

void check_launch_forms(const Report& report) {
  REQUIRE(report.devices.size() == 1);
  if (std::stod(report.devices[0].compute_capability) >= 9) {
    CHECK(only_launch(report, "update_in_cluster").cluster.value_or(Dim3{}) == Dim3{2, 1, 1});
  }
  CHECK(only_launch(report, "update_cooperatively").grid == Dim3{16, 1, 1});
}

TEST_CASE("kernel replay measures every launch form and leaves a graph untouched",
          "[shared][launches]") {
  const Profiled run =
      profile("--replay-mode kernel", sample_command("known_answers launch_forms capture"));
  check_tracked(run, {"update<Captured>"});
  check_launch_forms(run.report);
  CHECK(launches_of(run.report, "update<Captured>").empty());
  CHECK(warns(run.report, "graph_unmeasured"));
  for (const Launch& launch : run.report.launches) CHECK(launch.replay == "kernel");
}

TEST_CASE("window replay measures every launch form and extra counters", "[shared][launches]") {
  const Profiled run = profile("--metrics sm__ctas_launched.sum",
                               sample_command("known_answers launch_forms capture"));
  check_tracked(run);
  check_windowed(run.report);
  check_launch_forms(run.report);
  for (const Launch& launch : run.report.launches) {
    CHECK(value(launch.counters.get("sm__ctas_launched.sum")) == launch.grid[0]);
  }
}

TEST_CASE("kill ends the program once the count is reached", "[shared][selection]") {
  const Profiled run = profile("-k tendencies_z -c 2 --kill", sample_command("weather 96 48 100"));
  CHECK(run.outcome.status == 0);
  CHECK(run.report.launches.size() == 2);
  CHECK_THAT(run.outcome.out, !ContainsSubstring("checksum"));
}

TEST_CASE("kill lets two processes reach their counts and stops their script",
          "[shared][selection]") {
  const std::string script = R"("$0" 96 48 100 & "$0" 96 48 100 && echo went on)";
  const Profiled run = profile("-c 2 --kill", {"sh", "-c", script, sample("weather")});
  CHECK(run.outcome.status == 0);
  CHECK(run.report.launches.size() == 4);
  CHECK_THAT(run.outcome.out, !ContainsSubstring("went on"));
}

TEST_CASE("a name that matches nothing lists the kernels that ran with the closest first",
          "[shared][selection]") {
  const Profiled run = profile("-k compute_tendencys_z", sample_command("weather 40 20 1"));
  CHECK(run.outcome.status == 125);
  CHECK_THAT(run.outcome.out, ContainsSubstring("checksum"));
  CHECK_THAT(run.outcome.err, ContainsSubstring("pack_edges"));
  CHECK(run.outcome.err.find("compute_tendencies_z") < run.outcome.err.find("pack_edges"));
}

TEST_CASE("doctor finds that profiling works", "[shared][doctor]") {
  CHECK(run_on_gpu({kanalyze_command(), "doctor"}).status == 0);
}

}  // namespace
}  // namespace kanalyze::test
