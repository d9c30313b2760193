// Findings about matrix products that get less from the tensor cores than they could.
#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>

#include "analysis/findings/culprit.hpp"
#include "analysis/findings/model.hpp"
#include "analysis/findings/rules.hpp"
#include "base/units.hpp"
#include "metrics/thresholds.hpp"

namespace kanalyze::analysis::findings {
namespace {

using metrics::thresholds;

/// Arithmetic outside the tensor cores, and the tensor type that could take its place.
struct Precision {
  const char *name, *add, *multiply, *fused, *opcode, *tensor_type, *advice;
  Number Flops::* flops;
};

constexpr std::array precisions = {
    Precision{
        "FP32", "fadd", "fmul", "ffma", "FFMA", "tf32",
        "If three digits in each input will do, call cuBLAS with CUBLAS_COMPUTE_32F_FAST_TF32 "
        "or with bf16 inputs, or use CUTLASS.",
        &Flops::fp32},
    Precision{"FP16", "hadd", "hmul", "hfma", "HFMA2", "fp16",
              "Call cuBLAS, or use CUTLASS or the wmma functions.", &Flops::fp16}};

/// Nearly all of a product's arithmetic is multiply-adds, on operands that it loads and reuses. A
/// polynomial or an iteration has the same arithmetic, but loads next to nothing.
bool is_product(const Subject& subject, const Precision& precision) {
  const Readings& counters = subject.counters;
  const Value fused = counters[precision.fused];
  const Loads loads = measured_loads(subject);
  constexpr double most_other = 0.1;
  return counters[precision.add] + counters[precision.multiply] < most_other * fused &&
         loads.xu < most_other * loads.narrow_flops &&
         loads.lsu > most_other * loads.narrow_flops &&
         2 * fused >= thresholds().product_from_flops_per_byte * dram_bytes(counters);
}

/// Whether the multiply-adds take both factors from registers. Unknown without the instructions.
std::optional<bool> multiplies_data(const Launch& launch, std::string_view opcode) {
  static const RE2 of_registers(R"( R\d+(, -?R\d+[\w.]*){2}, )");
  if (launch.instruction_mix.empty()) return std::nullopt;
  double all = 0, of_data = 0;
  for (const Instruction& one : launch.instructions) {
    if (!opcode_of(one).starts_with(opcode)) continue;
    all += count_of(one, &WorkCounts::executed);
    if (RE2::PartialMatch(*one.text, of_registers)) of_data += count_of(one, &WorkCounts::executed);
  }
  return of_data > 0.9 * all;
}

/// The gain of a good product whose operations take the fraction `at_peak` of the duration.
Estimate gain_of_good_product(const Subject& subject, double at_peak) {
  const double dram = measured_loads(subject).dram;
  return gain_from_time(subject, std::max(at_peak, dram) * 100 / thresholds().good_product_pct,
                        std::max(at_peak, dram));
}

}  // namespace

Result tensor_cores_unused(const Subject& subject) {
  const Launch& launch = subject.launch;
  const Precision& precision = precisions[launch.flops.fp16 > launch.flops.fp32 ? 1 : 0];
  const auto peak = launch.peak.tensor_flops_per_s.find(precision.tensor_type);
  const Number flops = launch.flops.*precision.flops;
  if (peak == launch.peak.tensor_flops_per_s.end() || !peak->second || !flops ||
      subject.is_tensor_kernel() || !is_product(subject, precision)) {
    return std::nullopt;
  }
  // While loads limit a kernel, its counters alone could be those of many other kernels.
  const bool at_full_speed = launch.library || 100 * measured_loads(subject).narrow_flops >=
                                                   thresholds().latency_below_pct;
  if (!multiplies_data(launch, precision.opcode).value_or(at_full_speed)) return std::nullopt;
  const double rate = *flops * 1e9 / *launch.duration_ns;
  Result finding =
      gain_of_good_product(subject, rate / *peak->second)
          .of({.summary = fmt::format(
                   "This looks like a matrix product in {}, which the tensor cores could do.",
                   precision.name),
               .evidence = fmt::format("It runs at {}, where the tensor cores' peak for {} is {}.",
                                       format_flop_rate(rate), precision.tensor_type,
                                       format_flop_rate(peak->second)),
               .advice = precision.advice});
  // The gain is then that of a rewrite.
  if (!at_full_speed) withhold_estimate(finding);
  return at_line(launch, executions_of({Kind::fp32, Kind::fp16}), std::move(finding));
}

Result unaligned_product(const Subject& subject) {
  const Launch& launch = subject.launch;
  // cuBLAS names its fallback kernels for the elements that they load at once.
  static const RE2 fallback(R"((?:tensorop|wmma)_\w*gemm\w*_align(\d+))");
  int elements = 0;
  if (!launch.library || !RE2::PartialMatch(launch.kernel, fallback, &elements))
    return std::nullopt;
  const bool is_16_bit = RE2::PartialMatch(launch.kernel, "f16|_h[0-9]+gemm");
  const bool is_fp64 = RE2::PartialMatch(launch.kernel, "_[dz][0-9]+gemm");
  const int needed = is_16_bit ? 8 : 4;
  if (is_fp64 || elements >= needed || !launch.roofline || !launch.roofline->peak_flops_per_s)
    return std::nullopt;
  const Roofline& roofline = *launch.roofline;
  return at_kernel(
      launch,
      gain_of_good_product(subject, *roofline.flops_per_s / *roofline.peak_flops_per_s)
          .of({.summary = "A dimension or an address of this product is unaligned, so a slow "
                          "kernel runs it.",
               .evidence =
                   fmt::format("It loads {} at a time, and runs at {} of a possible {}.",
                               counted(elements, "element"), format_flop_rate(roofline.flops_per_s),
                               format_flop_rate(roofline.peak_flops_per_s)),
               .advice = fmt::format(
                   "Pad every dimension of the product to a multiple of {}, or better of 64, "
                   "such as a vocabulary of 50,257 to 50,304. Start slices at such "
                   "multiples too.",
                   needed)}));
}

}  // namespace kanalyze::analysis::findings
