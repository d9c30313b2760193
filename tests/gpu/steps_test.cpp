#include <algorithm>

#include "gpu/profiled.hpp"

using namespace kanalyze;
using namespace kanalyze::test;

namespace {

/// Also checks the step against the program's own timer.
Survey with_steps(const std::string& program) {
  const TempDir folder;
  const std::string path = folder / "report.json";
  const Outcome outcome =
      run_on_gpu(join({kanalyze_command(), "survey", "-o", path}, sample_command(program)));
  const Survey survey = load(path).survey.value();
  REQUIRE(survey.steps);
  CHECK(survey.steps->duration_ns == Approx(printed(outcome, "step_ns")).epsilon(0.1));
  return survey;
}

SurveyKernel traced_kernel(const Survey& survey, const std::string& name) {
  const auto found = std::ranges::find(survey.kernels, name, &SurveyKernel::kernel);
  REQUIRE(found != survey.kernels.end());
  return *found;
}

}  // namespace

TEST_CASE("a kernel gains only until the other branch is the longer one", "[timing][steps]") {
  const std::string scenario = GENERATE("two_streams", "graph_branches");
  const Survey survey = with_steps("changes before " + scenario);
  CHECK(survey.steps->launches == 4);
  // The other branch takes three quarters or four fifths as long.
  const SurveyKernel changed = traced_kernel(survey, "changed");
  CHECK(changed.shortening.value().step_ns.value()[3] ==
        Approx(0.225 * changed.mean_ns).epsilon(0.3));
  CHECK(value(traced_kernel(survey, "other").critical_ns) <
        0.2 * traced_kernel(survey, "other").total_ns);
}

TEST_CASE("an early consumer is not charged for its producer", "[timing][steps]") {
  const SurveyKernel producer =
      traced_kernel(with_steps("changes before early_consumer"), "producer");
  CHECK(producer.kernel_time_pct > 95);
  CHECK(value(producer.critical_ns) > 0.95 * producer.total_ns);
}

TEST_CASE("a needless wait is found with its origin", "[timing][steps]") {
  const Survey survey = with_steps("changes before needless_wait");
  REQUIRE_FALSE(survey.findings.empty());
  CHECK(survey.findings[0].id == "needless_sync");
  CHECK(survey.findings[0].origin);
}
