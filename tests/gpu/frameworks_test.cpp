// Python programs. Each script checks its own result, and ends with status 0 only if it is right.
#include <algorithm>
#include <span>

#include "gpu/profiled.hpp"

namespace kanalyze::test {
namespace {

constexpr double scaled_floats = 1 << 20;  // COUNT in scripts/driver.py.
constexpr int script_skipped = 77;

std::string script(const std::string& name) {
  return source_dir() / "tests" / "gpu" / "scripts" / name;
}

/// Profiles `python3 ARGUMENTS`, or skips if `module` is missing or cannot use the GPU.
Profiled profile_python(const std::string& module, const std::string& options,
                        const Words& arguments, RunOptions how = {}) {
  require_gpu();
  const std::string probe =
      "import importlib.util as u, sys; sys.exit(not u.find_spec(sys.argv[1]))";
  if (run({"python3", "-c", probe, module}).status != 0) skip("python3 has no " + module);
  how.environment["PYTHONDONTWRITEBYTECODE"] = "1";
  Profiled result = profile(options, join({"python3"}, arguments), how);
  if (result.outcome.status == script_skipped) skip(module + " cannot use this GPU");
  CHECK(result.outcome.status == 0);
  CHECK_THAT(result.outcome.out, ContainsSubstring("checksum"));
  CHECK(result.report.unmeasured.empty());
  return result;
}

Profiled profile_torch(const std::string& cases, const RunOptions& how = {}) {
  return profile_python("torch", "--nvtx-include measured",
                        join({script("torch_cases.py")}, split(cases)), how);
}

/// The launches inside an NVTX range. There must be some.
std::vector<Launch> in_range(const Report& report, const std::string& range) {
  std::vector<Launch> found;
  for (const Launch& launch : report.launches) {
    if (std::ranges::count(launch.nvtx, range) > 0) found.push_back(launch);
  }
  INFO("range " << range);
  CHECK_FALSE(found.empty());
  return found;
}

double fp32_in(const Report& report, const std::string& range) {
  double total = 0;
  for (const Launch& launch : in_range(report, range)) total += value(launch.flops.fp32);
  return total;
}

bool uses_tensor_cores(const Report& report, const std::string& range) {
  return std::ranges::any_of(in_range(report, range), [](const Launch& launch) {
    return value(launch.speed_of_light.tensor_pct) > 0;
  });
}

void check_training(const Report& report) {
  // The backward pass runs on a thread of its own, and takes three matrix products.
  CHECK(in_range(report, "backward").size() >= 3);
  CHECK(fp32_in(report, "backward") >= 2.0 * 128 * (256 * 256 + 2 * 256 * 64));
  CHECK(fp32_in(report, "training") > fp32_in(report, "backward"));
}

void check_scalings(const Report& report, std::size_t count) {
  CHECK(report.launches.size() == count);
  for (const Launch& launch : report.launches) CHECK(value(launch.flops.fp32) == scaled_floats);
}

TEST_CASE("PyTorch and cuBLAS and cuDNN kernels are measured", "[shared][python][torch]") {
  const Report report = profile_torch("eager sgemm bf16_gemm convolution training graph").report;
  CHECK(fp32_in(report, "eager") == scaled_floats);
  CHECK(fp32_in(report, "graph") == scaled_floats);
  check_training(report);

  const double product_ratio = fp32_in(report, "sgemm") / (2.0 * 512 * 512 * 512);
  show("FP32 operations of a cuBLAS product over 2MNK", product_ratio);
  CHECK(product_ratio >= 1);
  CHECK(product_ratio <= 1.1);
  CHECK(uses_tensor_cores(report, "bf16_gemm"));
  CHECK(uses_tensor_cores(report, "convolution"));
  for (const Launch& launch : report.launches) CHECK(launch.replay == "window");
}

TEST_CASE("matrix products are selected by name and count", "[shared][python][torch]") {
  const Words cases = {script("torch_cases.py"), "bf16_gemm", "training"};
  const Report report = profile_python("torch", "-k gemm -k nvjet -c 5", cases).report;
  REQUIRE(report.launches.size() == 5);
  CHECK(value(report.launches[0].speed_of_light.tensor_pct) > 0);
  CHECK(value(report.launches[1].flops.fp32) >= 2.0 * 128 * 256 * 256);
  check_windowed(report);
}

TEST_CASE("PyTorch is measured with expandable segments", "[shared][python][torch]") {
  const RunOptions expandable{
      .environment = {{"PYTORCH_CUDA_ALLOC_CONF", "expandable_segments:True"}}};
  const Report report = profile_torch("eager training", expandable).report;
  CHECK(fp32_in(report, "eager") == scaled_floats);
  check_training(report);
  check_windowed(report);
}

TEST_CASE("Triton kernels are measured with pointers and with TMA descriptors",
          "[shared][python][triton]") {
  const Report report = profile_torch("triton tma").report;
  check_scalings(report, 2);
  check_windowed(report);
  CHECK(value(only_launch(report, "scale_by_descriptor").bytes.dram_read) >=
        0.95 * 4 * scaled_floats);
}

TEST_CASE("source lines lead into a Triton kernel's Python file",
          "[timing][python][triton][source]") {
  const Report report = profile_python("torch", "--source --nvtx-include measured",
                                       {script("torch_cases.py"), "eager", "triton"})
                            .report;
  const Launch scale = in_range(report, "triton").at(0);
  REQUIRE_FALSE(scale.source.empty());
  CHECK(scale.source[0].file.ends_with("triton_scale.py"));
  CHECK_THAT(value(scale.source[0].text), ContainsSubstring("tl."));
  // PyTorch's own kernels are built without line information.
  CHECK_THAT(in_range(report, "eager").at(0).unknown.at("source"),
             ContainsSubstring("PyTorch ships"));
}

TEST_CASE("kernels made by torch.compile are measured", "[shared][python][triton]") {
  const RunOptions no_workers{.environment = {{"TORCHINDUCTOR_COMPILE_THREADS", "1"}}};
  const Report report = profile_torch("compiled", no_workers).report;
  CHECK_FALSE(launches_of(report, "triton_").empty());
  CHECK(fp32_in(report, "compiled") == scaled_floats);
  check_windowed(report);
}

TEST_CASE("a program that uses torch.profiler runs on with a warning", "[shared][python][torch]") {
  const Report report = profile_torch("own_profiler").report;
  CHECK(warns(report, "other_profiler"));
  check_scalings(report, 2);
}

TEST_CASE("torchrun ranks land in one report with their ranks", "[shared][python][processes]") {
  const Words arguments =
      join(split("-m torch.distributed.run --nproc-per-node 2 --rdzv-backend c10d "
                 "--rdzv-endpoint 127.0.0.1:0 --local-addr 127.0.0.1"),
           {script("torch_ranks.py")});
  const RunOptions loopback{.environment = {{"GLOO_SOCKET_IFNAME", "lo"}}};
  const Report report = profile_python("torch", "-k MulFunctor", arguments, loopback).report;
  check_scalings(report, 4);
  REQUIRE(report.kernels.size() == 1);
  REQUIRE(report.kernels[0].ranks.size() == 2);
  for (const RankShare& share : report.kernels[0].ranks) CHECK(share.launches == 2);
}

TEST_CASE("workers made by fork and spawn or leaving by os._exit land in one report",
          "[shared][python][processes]") {
  const Report report = profile_python("ctypes", "", {script("workers.py")}).report;
  check_scalings(report, 3);
  CHECK(report.kernels.size() == 3);
}

Report profile_array_library(const std::string& name) {
  return profile_python(name, "", {script("array_libraries.py"), name}).report;
}

TEST_CASE("CuPy kernels are measured", "[shared][python][cupy]") {
  const Report report = profile_array_library("cupy");
  check_scalings(report, 2);
  check_windowed(report);
}

TEST_CASE("Numba kernels are measured", "[shared][python][numba]") {
  const Report report = profile_array_library("numba");
  check_scalings(report, 2);
  check_windowed(report);
}

TEST_CASE("JAX is measured with its default preallocation", "[full][python][jax]") {
  const Report report = profile_array_library("jax");
  check_windowed(report);
  // XLA may launch more kernels while it compiles. The program's own come last.
  REQUIRE(report.launches.size() >= 2);
  for (const Launch& launch : std::span(report.launches).last(2)) {
    CHECK(value(launch.flops.fp32) == scaled_floats);
  }
}

TEST_CASE("a JAX training step is measured inside the graph that XLA makes of it",
          "[full][python][jax]") {
  const Report report =
      profile_python("jax", "--profile-from-start off", {script("jax_training.py")}).report;
  check_windowed(report);
  CHECK(std::ranges::any_of(report.launches, &Launch::from_graph));
  CHECK(std::ranges::any_of(report.launches, [](const Launch& launch) {
    return value(launch.speed_of_light.tensor_pct) > 0;
  }));
}

}  // namespace
}  // namespace kanalyze::test
