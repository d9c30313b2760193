#include <sstream>

#include "analysis/sample_checks.hpp"
#include "gpu/profiled.hpp"
#include "model/instruction_kind.hpp"
#include "model/vocabulary.hpp"

namespace kanalyze::test {
namespace {

Report recorded(const std::string& options, const Words& program) {
  Profiled run = profile("--strict " + options, program);
  REQUIRE(run.outcome.status == 0);
  return std::move(run.report);
}

void require_torch() {
  require_gpu();
  const auto probe = "import importlib.util as u, sys; sys.exit(not u.find_spec('torch'))";
  if (run({"python3", "-c", probe}).status != 0) skip("python3 has no torch");
}

/// The samples may have been compiled elsewhere, so that the findings' lines have no text.
void read_sample_lines(Report& report) {
  for (Launch& launch : report.launches) {
    for (Finding& finding : launch.findings) {
      SourcePlace& place = finding.source.value();
      std::istringstream lines(read_file(source_dir() / "samples/findings" /
                                         std::filesystem::path(place.file).filename()));
      for (int line = 0; line < place.line; ++line) std::getline(lines, place.text.emplace());
    }
  }
}

}  // namespace

TEST_CASE("each flaw is found on its line and its repair gains what was estimated",
          "[timing][source][findings]") {
  Words ids = finding_ids;
  std::erase(ids, "tensor_cores_unused");  // These two are in library_calls.py.
  std::erase(ids, "unaligned_product");
  Report report =
      recorded("--set full --source -k Flawed -k Repaired", join(sample_command("flaws"), ids));
  read_sample_lines(report);
  check_twins(report, ids);
  check_estimates(report);
  check_lines(report);
}

TEST_CASE("calls of libraries get advice for their caller",
          "[timing][python][torch][source][findings]") {
  require_torch();
  const Report report = recorded("--set full --source --profile-from-start off",
                                 {"python3", source_dir() / "samples/findings/library_calls.py"});
  check_library_calls(report);
  const Finding strided = launches_of(report, "scale").at(0).findings.at(0);
  CHECK_THAT(value(strided.source.value().text), ContainsSubstring("# The load."));
}

TEST_CASE("instructions are counted as the hardware counts them, in window after window",
          "[timing][source][findings]") {
  const std::string selection = " -k materials -k fill_input";
  const Words program = sample_command("flaws divergent_gather divergence divergent_gather");
  const Report hardware = recorded("--metrics smsp__inst_executed.sum" + selection, program);
  // Unlike `sol`, `quick` has no pass of its own that patches the kernel.
  const std::string set = GENERATE("quick", "sol");
  const Report report = recorded("--source --set " + set + selection, program);
  REQUIRE(report.launches.size() == 10);
  for (std::size_t i = 0; i < report.launches.size(); ++i) {
    double executed = 0;
    for (const Instruction& one : report.launches[i].instructions)
      executed += count_of(one, &WorkCounts::executed);
    CAPTURE(set, i);
    const Number expected = hardware.launches.at(i).counters.get("smsp__inst_executed.sum");
    CHECK(executed == Approx(value(expected)).epsilon(0.01));
  }
}

TEST_CASE("the default set counts the operations of tensor products", "[timing][findings]") {
  check_products(recorded("", sample_command("blas_products bf16 tf32 fp64 fp16 int8 fp32")));
}

TEST_CASE("cuBLAS products count 2MNK operations and get no advice", "[timing][findings]") {
  const Report report =
      recorded("--set full", sample_command("blas_products bf16 tf32 fp64 fp16 int8 fp32"));
  check_products(report);
  check_no_advice(report);
}

TEST_CASE("a tensor-bound product has the limiter tensor in the smaller sets",
          "[timing][findings]") {
  const std::string set = GENERATE("quick", "sol");
  const Report report = recorded("--set " + set, sample_command("blas_products bf16 tf32 fp64"));
  REQUIRE(report.launches.size() == 3);
  for (const Launch& product : report.launches) CHECK(value(product.verdict.limiter) == "tensor");
}

TEST_CASE("CUB and kernels of known work get the right counts and no advice",
          "[timing][findings]") {
  const Report report = recorded("--set full -k cub:: -k half_chain -k scale_and_shift -k plain_",
                                 sample_command("sound_kernels cub known plain"));
  check_known_work(report);
  check_no_advice(report);
}

TEST_CASE("PyTorch's everyday kernels get no advice", "[timing][python][torch][findings]") {
  require_torch();
  check_no_advice(recorded("--set full --profile-from-start off",
                           {"python3", source_dir() / "samples/findings/torch_kernels.py"}));
}

TEST_CASE("the hottest line is the planted slow one", "[timing][source][findings]") {
  const Launch launch = only_launch(
      recorded("--source -k slow_line", sample_command("flaws slow_line")), "slow_line");
  REQUIRE_FALSE(launch.source.empty());
  const SourceLine& hottest = launch.source.front();
  CAPTURE(hottest.file, hottest.line);
  const std::string text = read_file(source_dir() / "samples/findings/flaws.cu");
  const std::string before = text.substr(0, text.find("// The slow line."));
  CHECK(hottest.file.ends_with("flaws.cu"));
  CHECK(hottest.line == 1 + std::ranges::count(before, '\n'));
  CHECK((hottest.stall == "long_scoreboard" || hottest.stall == "lg_throttle"));
}

}  // namespace kanalyze::test
