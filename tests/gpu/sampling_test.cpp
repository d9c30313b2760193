#include <algorithm>

#include "gpu/profiled.hpp"

using namespace kanalyze;
using namespace kanalyze::test;

namespace {

constexpr double bytes_per_mebibyte = 1 << 20;

/// The heaviest groups of a kernel, the longest launches first.
std::vector<Sampled> sampled_of(const Report& report, const std::string& kernel) {
  std::vector<Sampled> found;
  for (const SurveyGroup& group : report.survey.value().groups) {
    if (group.kernel == kernel) found.push_back(group.sampled.value());
  }
  return found;
}

}  // namespace

TEST_CASE("sampled bytes and verdicts are those of known kernels", "[timing][sampling]") {
  const TempDir folder;
  const std::string path = folder / "report.json";
  const Outcome outcome = run_on_gpu(join({kanalyze_command(), "survey", "--counters", "-o", path},
                                          sample_command("known_traffic")));
  CHECK(outcome.status == 0);
  const Report report = load(path);
  CHECK(report.warnings.empty());
  const auto reads = sampled_of(report, "read_words");
  CHECK(std::abs(value(reads.at(0).dram_read_bytes) / (768 * bytes_per_mebibyte) - 1) < 0.03);
  CHECK(std::abs(value(reads.at(1).dram_read_bytes) / (192 * bytes_per_mebibyte) - 1) < 0.03);
  CHECK(value(reads.at(0).verdict.limiter) == "dram");
  CHECK(value(sampled_of(report, "fp64_chain").at(0).verdict.limiter) == "fp64");
  CHECK(value(sampled_of(report, "three_phases").at(0).tail_pct) > 25);
  CHECK(value(report.sampling.at(0).dram.peak_pct) > 80);
}

TEST_CASE("watch and two surveys share a GPU, and each survey warns of the other",
          "[timing][sampling]") {
  const TempDir folder;
  const std::string survey = R"("$0" survey --counters -q -o "$2/$n.json" "$1")";
  const Outcome outcome =
      run_on_gpu({"sh", "-c",
                  "for n in a b; do " + survey +
                      R"( & done; "$0" watch --duration 2 -o "$2/watch.json" && wait)",
                  kanalyze_command(), sample_command("known_traffic").front(), folder.path()});
  CHECK(outcome.status == 0);
  CHECK_THAT(outcome.out, ContainsSubstring("GPU 0  SM"));
  CHECK(value(load(folder / "watch.json").sampling.at(0).dram.peak_pct) > 80);
  for (const char* name : {"a.json", "b.json"}) {
    const Report report = load(folder / name);
    CHECK(report.sampling.at(0).samples > 1000);
    CHECK_FALSE(warns(report, "no_samples"));
    CHECK(warns(report, "gpu_shared"));
  }
}
