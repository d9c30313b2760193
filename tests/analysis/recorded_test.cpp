// Today's analysis on counters that were recorded on GPUs.
#include <sstream>

#include "analysis/analyze.hpp"
#include "analysis/recordings.hpp"
#include "analysis/sample_checks.hpp"
#include "gpu/profiled.hpp"
#include "metrics/sets.hpp"

namespace kanalyze::test {
namespace {

const Words full_recordings = {"flaws", "products", "sound_kernels", "torch", "weather"};

/// The report as if it had been recorded with a smaller set.
Report reduced(Report report, const std::string& set_name) {
  const CounterSet set = metrics::load_set(set_name);
  for (Launch& launch : report.launches) {
    Counters kept;
    for (const auto& request : set.counters) {
      for (const std::string& name : request.names) {
        if (launch.counters.contains(name)) kept.set(name, launch.counters.get(name));
      }
    }
    launch.counters = kept;
  }
  analysis::analyze(report);
  return report;
}

std::string json_of(const Report& report) {
  std::ostringstream out;
  write_json(out, report);
  return out.str();
}

}  // namespace

TEST_CASE("each recorded flaw is found and its repair gained what is estimated") {
  const Report report = analysed("flaws");
  check_twins(report,
              {"small_grid", "tail_effect", "low_occupancy", "uncoalesced_access", "bank_conflicts",
               "divergence", "register_spills", "accidental_fp64", "atomic_contention"});
  check_estimates(report);
}

TEST_CASE("advice on occupancy names what its estimate assumes") {
  Report report = analysed("flaws");
  report.launches = {only_launch(report, "lookup<Flawed")};
  CHECK_THAT(report.launches[0].findings.at(0).advice,
             ContainsSubstring("The estimate is for an occupancy of 100"));
  // A synthetic carve-out: the driver allows as few blocks, though they need far less.
  report.launches[0].shared_bytes = 8192;
  analysis::analyze(report);
  CHECK_THAT(report.launches[0].findings.at(0).advice, ContainsSubstring("Carveout"));
}

TEST_CASE("cuDNN's attention is not blamed for its few warps") {
  Report report = read_report(fixture("projection/h100/torch.json"));
  analysis::analyze(report);
  CHECK(only_launch(report, "sdpa").verdict.limiter == "tensor");
}

TEST_CASE("a product that loads through TMA has no intensity at L1") {
  const Launch launch = launches_of(analysed("products"), "nvjet").at(0);
  CHECK_FALSE(launch.roofline.value().l1_flops_per_byte);
  CHECK(launch.unknown.contains("roofline.l1_flops_per_byte"));
  CHECK(launch.roofline->l2_flops_per_byte > 0);
}

TEST_CASE("the barriers around a launch do not count as its use of L2") {
  const Report report = analysed("short_kernels");
  const Launch empty = launches_of(report, "empty").at(0);
  CHECK(value(empty.counters.get("lts__throughput.avg.pct_of_peak_sustained_elapsed")) > 16);
  CHECK(value(empty.speed_of_light.memory_pct) < 1);
  CHECK(value(empty.bytes.l2) < 10e3);
  // Half of what is read and written also crosses between the halves of L2.
  const std::vector<Launch> copies = launches_of(report, "copy");
  CHECK(value(copies.at(0).bytes.l2) == Approx(1.5 * (2 << 20)).epsilon(0.01));
  CHECK(value(copies.at(1).bytes.l2) == Approx(1.5 * (128 << 20)).epsilon(0.01));
  CHECK(value(copies.at(1).speed_of_light.l2_pct) == Approx(80).margin(0.5));
}

TEST_CASE("the demo's recording has every counter and today's analysis") {
  Report report = read_report(source_dir() / "samples/recorded/weather.json");
  const std::string recorded = json_of(report);
  analysis::analyze(report);
  CHECK((json_of(report) == recorded));
  CHECK_THAT(recorded, !ContainsSubstring("needs --set"));
}

TEST_CASE("recorded cuBLAS products count 2MNK operations") {
  check_products(analysed("products"));
}

TEST_CASE("recorded kernels of known work have the right counts") {
  check_known_work(analysed("sound_kernels"));
}

TEST_CASE("recorded kernels without a flaw get no advice") {
  const std::string name = GENERATE("products", "sound_kernels", "torch", "weather");
  CAPTURE(name);
  check_no_advice(analysed(name));
}

TEST_CASE("the tail found in a cuBLAS kernel costs what is estimated") {
  const Report report = analysed("torch_mv");
  const Launch& spilling = report.launches.at(0);
  const Launch& one_wave = report.launches.at(1);
  const auto block_ns = [](const Launch& launch) {
    return value(launch.duration_ns) / launch.grid[0];
  };
  REQUIRE(spilling.findings.size() == 1);
  CHECK(spilling.findings[0].id == "tail_effect");
  CHECK(value(spilling.findings[0].estimated_speedup) ==
        Approx(block_ns(spilling) / block_ns(one_wave)).epsilon(0.1));
  CHECK(one_wave.findings.empty());
}

TEST_CASE("library kernels that no rule was adjusted on get only the documented findings") {
  Report report = read_report(fixture("projection/h100/torch.json"));
  analysis::analyze(report);
  Words found;
  for (const Launch& launch : report.launches) {
    for (const Finding& finding : launch.findings) found.push_back(finding.id);
  }
  CHECK(report.launches.size() == 17);
  CHECK(found == Words{"tail_effect", "small_grid"});
}

TEST_CASE("recorded tensor products have the limiter tensor in the smaller sets") {
  const Report report = analysed(GENERATE("products_quick", "products_sol"));
  REQUIRE(report.launches.size() == 3);
  for (const Launch& product : report.launches) CHECK(value(product.verdict.limiter) == "tensor");
}

TEST_CASE("the parts of the SM in sol give the verdict that all its parts give") {
  const Report full = analysed(GENERATE(from_range(full_recordings)));
  const Report sol = reduced(full, "sol");
  for (std::size_t i = 0; i < full.launches.size(); ++i) {
    const Launch& whole = full.launches[i];
    const Launch& parts = sol.launches[i];
    CAPTURE(whole.kernel.substr(0, 120));
    CHECK_FALSE(parts.estimated);
    CHECK(value(parts.verdict.limiter) == value(whole.verdict.limiter));
    const double sm_pct = value(whole.speed_of_light.sm_pct);
    CHECK(value(parts.speed_of_light.sm_pct) == Approx(sm_pct).margin(sm_pct < 50 ? 7 : 0.1));
  }
}

TEST_CASE("a stall's share and meaning fit the flaw") {
  const Report report = analysed("flaws");
  const Stall conflicts = only_launch(report, "private_rows<Flawed>").stalls.at(0);
  CHECK(conflicts.reason == "mio_throttle");
  CHECK(conflicts.share_pct > 80);
  CHECK_THAT(conflicts.meaning, ContainsSubstring("shared memory"));
}

TEST_CASE("efficiency matches what the flawed kernels' source says") {
  const Report report = analysed("flaws");
  const auto of = [&](const std::string& name) {
    return only_launch(report, name + "<Flawed>").efficiency.value();
  };
  CHECK(value(of("swapped_indices").load_bytes_per_sector) == 4);
  CHECK(value(of("one_field").load_bytes_per_sector) == 8);
  CHECK(value(of("transpose").store_bytes_per_sector) == 4);
  // Each of a warp's loads from the tile takes 32 wavefronts instead of one.
  CHECK(value(of("unpadded_tile").bank_conflicts) == Approx(31 * 4096 * 4096 / 32.0).epsilon(0.01));
  CHECK(value(of("two_materials").active_threads_per_warp) == Approx(16).margin(0.5));
  CHECK(value(of("tight_bounds").local_bytes) > 0);
  CHECK(value(only_launch(report, "reverse<Flawed>").occupancy.limiter) == "shared_memory");
}

TEST_CASE("constants loaded by FP16 instructions do not make an FP16 kernel") {
  const Launch counter = only_launch(analysed("flaws"), "one_counter<Flawed>");
  REQUIRE(value(counter.flops.fp16) > 0);
  CHECK_FALSE(counter.roofline.value().precision);
}

TEST_CASE("a kernel without tensor operations shows no tensor activity in sol") {
  const Report full = analysed("torch");
  const Report sol = reduced(full, "sol");
  for (std::size_t i = 0; i < full.launches.size(); ++i) {
    const auto& counts = full.launches[i].flops.tensor;
    if (std::ranges::any_of(counts, [](const auto& count) { return count.second > 0; })) continue;
    CAPTURE(i);
    CHECK(value(sol.launches[i].speed_of_light.tensor_pct) < 0.05);
  }
}

TEST_CASE("analysing again changes nothing and keeps why there are no source lines") {
  Report report = analysed("sound_kernels");
  report.launches.at(0).unknown["source"] = "no -lineinfo";
  report.launches.at(1).unknown["source.text"] = "no file";
  analysis::analyze(report);
  CHECK(report.launches[0].unknown.at("source") == "no -lineinfo");
  CHECK(report.launches[1].unknown.at("source.text") == "no file");
  const std::string once = json_of(report);
  analysis::analyze(report);
  CHECK(json_of(report) == once);
}

}  // namespace kanalyze::test
