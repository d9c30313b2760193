#include "analysis/sample_checks.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "gpu/profiled.hpp"
#include "model/vocabulary.hpp"

namespace kanalyze::test {
namespace {

struct Twins {
  std::string id;
  Launch flawed, repaired;
};

/// The kernels are named FINDING::NAME<Flawed> and FINDING::NAME<Repaired>.
std::vector<Twins> twins_in(const Report& report) {
  std::vector<Twins> twins;
  for (const Launch& flawed : launches_of(report, "<Flawed>")) {
    const std::string name = flawed.kernel.substr(0, flawed.kernel.find('<'));
    twins.push_back(
        {name.substr(0, name.find(':')), flawed, only_launch(report, name + "<Repaired>")});
  }
  return twins;
}

Words ids_of(const Launch& launch) {
  Words ids(launch.findings.size());
  std::ranges::transform(launch.findings, ids.begin(), &Finding::id);
  return ids;
}

}  // namespace

void check_twins(const Report& report, const Words& ids) {
  std::set<std::string> proven;
  for (const auto& [id, flawed, repaired] : twins_in(report)) {
    CAPTURE(flawed.kernel, ids_of(flawed), ids_of(repaired));
    CHECK((!flawed.findings.empty() && flawed.findings.front().id == id));
    CHECK_FALSE(flawed.verdict.at_roof);
    CHECK(std::ranges::count(ids_of(repaired), id) == 0);
    proven.insert(id);
  }
  CHECK(proven == std::set(ids.begin(), ids.end()));
}

void check_estimates(const Report& report) {
  std::vector<double> errors;
  for (const auto& [id, flawed, repaired] : twins_in(report)) {
    const auto finding = std::ranges::find(flawed.findings, id, &Finding::id);
    REQUIRE(finding != flawed.findings.end());
    const double estimated = value(finding->estimated_speedup);
    const double measured = value(flawed.duration_ns) / value(repaired.duration_ns);
    CAPTURE(flawed.kernel, estimated, measured);
    CHECK(estimated <= 2 * measured);
    CHECK(estimated >= measured / 2);
    if (id == "small_grid" || id == "tail_effect" || id == "low_occupancy") {
      CHECK(estimated <= 100 / value(flawed.roofline.value().roof_pct));
    }
    // The twin's roofline is that of the work which no repair removes.
    CHECK(estimated <= measured * 100 / value(repaired.roofline.value().roof_pct));
    const auto [low, high] = finding->speedup_range.value();
    CHECK((1 <= low && low <= estimated && estimated <= high));
    errors.push_back(std::abs(estimated / measured - 1));
  }
  REQUIRE(errors.size() >= 9);
  std::ranges::sort(errors);
  CHECK(errors[errors.size() / 2] <= 0.25);
}

void check_products(const Report& report) {
  const Words types = {"bf16", "tf32", "fp64", "fp16", "int8"};
  const auto operations = Approx(2.0 * 4096 * 4096 * 4096).epsilon(0.01);
  REQUIRE(report.launches.size() == types.size() + 1);
  for (std::size_t i = 0; i < types.size(); ++i) {
    const Launch& product = report.launches[i];
    CAPTURE(types[i], product.verdict.reason);
    const std::string type = product.flops.tensor.contains(types[i]) ? types[i] : "16bit";
    CHECK(value(product.flops.tensor.at(type)) == operations);
    // The INT8 product is short, and keeps L2 about as busy as the tensor pipe.
    if (types[i] != "int8") CHECK(value(product.verdict.limiter) == "tensor");
    const Roofline roofline = product.roofline.value();
    CHECK(value(roofline.limiting_roof) == "tensor_" + type);
    // The pipe's own activity is an independent measure of the share of the peak.
    CHECK(value(roofline.roof_pct) == Approx(value(product.speed_of_light.tensor_pct)).margin(5));
  }
  CHECK(value(report.launches.back().flops.fp32) == operations);
  CHECK(value(report.launches.back().verdict.limiter) == "fp32");
}

void check_known_work(const Report& report) {
  const Launch chain = only_launch(report, "half_chain");
  CHECK(value(chain.flops.fp16) == Approx(4.0 * 8192 * (1U << 21U)).epsilon(0.001));
  CHECK(value(chain.verdict.limiter) == "fp16");
  CHECK(value(chain.roofline.value().limiting_roof) == "fp16");
  CHECK(value(chain.roofline.value().roof_pct) == Approx(95).margin(5));

  const Launch stream = only_launch(report, "scale_and_shift");
  constexpr double threads = 1U << 25U;
  CHECK(value(stream.flops.fp32) == 8 * threads);
  CHECK(value(stream.bytes.l1) == Approx(32 * threads).epsilon(0.01));
  CHECK(value(stream.bytes.l2) >= 32 * threads);
  const Roofline roofline = stream.roofline.value();
  CHECK(value(roofline.limiting_roof) == "dram");
  CHECK(value(roofline.dram_flops_per_byte) == Approx(0.25).epsilon(0.05));
  const Efficiency efficiency = stream.efficiency.value();
  CHECK(value(efficiency.load_bytes_per_sector) == 32);
  CHECK(value(efficiency.store_bytes_per_sector) == 32);
  CHECK(value(efficiency.active_threads_per_warp) == 32);
  CHECK(value(efficiency.bank_conflicts) == 0);
  CHECK(value(efficiency.local_bytes) == 0);
  CHECK(stream.stalls.at(0).reason == "long_scoreboard");
  CHECK(stream.verdict.at_roof);
}

void check_no_advice(const Report& report) {
  // These are sound as they stand, but a rewrite or another type makes them faster.
  const std::map<std::string, Words> expected = {{"plain_product", {"repeated_loads"}},
                                                 {"plain_stencil", {"repeated_loads"}},
                                                 {"_ffma_", {"tensor_cores_unused"}}};
  REQUIRE_FALSE(report.launches.empty());
  for (const Launch& launch : report.launches) {
    CAPTURE(launch.id, launch.kernel.substr(0, 120));
    const auto known = std::ranges::find_if(expected, [&](const auto& entry) {
      return launch.kernel.find(entry.first) != std::string::npos;
    });
    CHECK(ids_of(launch) == (known != expected.end() ? known->second : Words()));
    for (const auto& id : finding_ids)
      CHECK(why_unjudged(launch, id) == (id == "expensive_arithmetic" ? needs_source : ""));
  }
}

void check_lines(const Report& report) {
  const std::map<std::string, std::string> lines = {
      {"::transpose", "out[x * side + y] ="}, {"unpadded_tile", "= tile[threadIdx.x][row]"},
      {"all_pairs", "source = in[j]"},        {"bytes", "byte = "},
      {"wrap_around", "The modulo"},          {"tiny_quotients", "The division"},
      {"lone_sum", "__syncthreads"},          {"::copy", "__global__"}};
  for (const auto& [kernel, text] : lines) {
    const Finding finding = only_launch(report, kernel + "<Flawed>").findings.at(0);
    CAPTURE(kernel);
    const SourcePlace& place = finding.source.value();
    CHECK_THAT(value(place.text), ContainsSubstring(text));
    CHECK_THAT(finding.evidence, ContainsSubstring(".cuh:" + std::to_string(place.line)));
  }
  CHECK_THAT(only_launch(report, "::transpose<Flawed>").findings.at(0).evidence,
             ContainsSubstring("this store touches 32 sectors of 32 bytes where 4 would do"));
  CHECK_THAT(only_launch(report, "unpadded_tile<Flawed>").findings.at(0).evidence,
             ContainsSubstring("this load takes 32 steps where 1 would do"));
}

void check_library_calls(const Report& report) {
  const auto call = [&](const std::string& range) {
    const auto found = std::ranges::find(report.launches, Words{range}, &Launch::nvtx);
    REQUIRE(found != report.launches.end());
    return *found;
  };
  struct Case {
    const char *flawed, *mended, *library, *id, *advice;
  };
  for (const Case& one :
       {Case{"odd_product", "padded_product", "cuBLAS", "unaligned_product", "multiple of 8"},
        {"fp32_product", "tf32_product", "cuBLAS", "tensor_cores_unused", "matmul_precision"},
        {"transposing_copy", "plain_copy", "PyTorch", "uncoalesced_access", "transposed"},
        {"triton_strided", "triton_plain", "Triton", "uncoalesced_access", "tl.arange"},
        {"triton_tiny_blocks", "triton_plain", "Triton", "small_blocks", "num_warps"}}) {
    const Launch flawed = call(one.flawed);
    const Launch mended = call(one.mended);
    CAPTURE(one.flawed);
    CHECK(value(flawed.library) == one.library);
    CHECK_FALSE(flawed.verdict.at_roof);
    REQUIRE(ids_of(flawed) == Words{one.id});
    CHECK_THAT(flawed.findings[0].advice,
               ContainsSubstring(one.advice) && !ContainsSubstring("threadIdx"));
    const double measured = value(flawed.duration_ns) / value(mended.duration_ns);
    CHECK(value(flawed.findings[0].estimated_speedup) == Approx(measured).epsilon(0.3));
    CHECK(mended.findings.empty());
  }
  CHECK(value(call("padded_product").verdict.limiter) == "tensor");
  const Verdict attention = call("short_attention").verdict;
  CHECK(value(attention.bound) == "compute");
  CHECK_THAT(attention.reason, ContainsSubstring("TFLOP/s") && ContainsSubstring("take turns"));
}

}  // namespace kanalyze::test
