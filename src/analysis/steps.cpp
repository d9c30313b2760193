#include "analysis/steps.hpp"

#include "metrics/thresholds.hpp"

namespace kanalyze::analysis {
namespace {

double volume(const Dim3& shape) {
  return static_cast<double>(shape[0]) * static_cast<double>(shape[1]) *
         static_cast<double>(shape[2]);
}

}  // namespace

void Subject::explain(std::string_view path, std::string_view why) const {
  launch.unknown.emplace(path, why);
}

Number Subject::field(std::string_view path, Value value) const {
  if (!value.known()) explain(path, value.why());
  return value.number();
}

Value Subject::derived(std::string_view path, Number number) const {
  return number ? *number : Value::unknown(launch.unknown.at(std::string(path)));
}

double Subject::blocks() const { return volume(launch.grid); }

double Subject::threads_per_block() const { return volume(launch.block); }

double Subject::warps_per_block() const { return std::ceil(threads_per_block() / warp_size); }

Value Subject::elapsed_cycles() const { return counters["duration"] * counters["sm_clock"] / 1e9; }

Value Subject::active_share() const {
  return smaller(counters["sm_active_max"] / elapsed_cycles(), 1);
}

Value Subject::fp16_pct() const {
  return 100 * 1e9 * derived("flops.fp16", launch.flops.fp16) / counters["duration"] /
         derived("peak.fp16_flops_per_s", launch.peak.fp16_flops_per_s);
}

bool Subject::fp16_only_moves() const {
  constexpr double most_instructions_share = 0.1;
  return counters["hadd"] + counters["hmul"] <= 0 &&
         fp16_pct() < most_instructions_share * counters["issue_pct"];
}

bool Subject::uses_tensor_cores() const {
  return launch.speed_of_light.tensor_pct > metrics::thresholds().stray_tensor_pct;
}

bool Subject::is_tensor_kernel() const {
  return launch.speed_of_light.tensor_pct >= metrics::thresholds().tensor_kernel_from_pct;
}

}  // namespace kanalyze::analysis
