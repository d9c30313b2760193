// The roofline: arithmetic intensity at each memory level, and the lowest roof above the launch.
#include <algorithm>
#include <array>

#include "analysis/steps.hpp"
#include "metrics/thresholds.hpp"

namespace kanalyze::analysis {
namespace {

/// An amount of work, and the rate at which the chip can do it.
struct Roof {
  std::string name;
  Value amount, peak_per_s;

  [[nodiscard]] Value seconds() const { return amount <= 0 ? 0 : amount / peak_per_s; }
};

std::vector<Roof> arithmetic_roofs(const Subject& subject) {
  const Launch& launch = subject.launch;
  const auto roof = [&](const std::string& name, Number flops, Number peak) {
    return Roof{name, subject.derived("flops." + name, flops),
                subject.derived("peak." + name + "_flops_per_s", peak)};
  };
  std::vector<Roof> roofs = {roof("fp64", launch.flops.fp64, launch.peak.fp64_flops_per_s),
                             roof("fp32", launch.flops.fp32, launch.peak.fp32_flops_per_s)};
  if (!subject.fp16_only_moves())
    roofs.push_back(roof("fp16", launch.flops.fp16, launch.peak.fp16_flops_per_s));
  for (const auto& [type, ops] : launch.flops.tensor) {
    if (ops == 0.0) continue;
    roofs.push_back({"tensor_" + type, subject.derived("flops.tensor." + type, ops),
                     subject.derived("peak.tensor_flops_per_s." + type,
                                     launch.peak.tensor_flops_per_s.at(type))});
  }
  // Without their counts, a kernel on the tensor cores would seem to do no arithmetic.
  if (launch.flops.tensor.empty() &&
      launch.speed_of_light.tensor_pct > metrics::thresholds().stray_tensor_pct) {
    const Value uncounted = subject.derived("flops.tensor", std::nullopt);
    roofs.push_back({"tensor", uncounted, uncounted});
  }
  return roofs;
}

std::array<Roof, 3> memory_roofs(const Subject& subject) {
  const Launch& launch = subject.launch;
  return {{
      {"dram", dram_bytes(subject.counters),
       subject.derived("peak.dram_bytes_per_s", launch.peak.dram_bytes_per_s)},
      {"l2", subject.derived("bytes.l2", launch.bytes.l2),
       subject.derived("peak.l2_bytes_per_s", launch.peak.l2_bytes_per_s)},
      {"l1", subject.derived("bytes.l1", launch.bytes.l1),
       subject.derived("peak.l1_bytes_per_s", launch.peak.l1_bytes_per_s)},
  }};
}

/// The roof under which the work takes longest, or else the first that is unknown.
Roof slowest(const std::vector<Roof>& roofs) {
  const auto unknown = std::ranges::find(roofs, false, [](auto& r) { return r.seconds().known(); });
  if (unknown != roofs.end()) return *unknown;
  return std::ranges::max(roofs, {}, [](const Roof& roof) { return *roof.seconds(); });
}

}  // namespace

void derive_roofline(const Subject& subject) {
  const Roof arithmetic = slowest(arithmetic_roofs(subject));
  const Value seconds = subject.counters["duration"] / 1e9;
  if (const Value share = arithmetic.seconds() / seconds; !share.known()) {
    subject.explain("roofline", share.why());
    return;
  }

  Roofline& roofline = subject.launch.roofline.emplace();
  roofline.flops_per_s = *arithmetic.amount / *seconds;
  if (arithmetic.amount > 0) {
    roofline.precision = arithmetic.name;
    roofline.peak_flops_per_s = arithmetic.peak_per_s.number();
  } else {
    subject.explain("roofline.precision", "no floating-point arithmetic");
    subject.explain("roofline.peak_flops_per_s", "no floating-point arithmetic");
  }
  const auto [dram, l2, l1] = memory_roofs(subject);
  const auto intensity = [&](const Roof& level) {
    return subject.field("roofline." + level.name + "_flops_per_byte",
                         ratio(arithmetic.amount, level.amount, "no traffic at this level"));
  };
  roofline.dram_flops_per_byte = intensity(dram);
  roofline.l2_flops_per_byte = intensity(l2);
  constexpr double bypassed_below = 0.01;
  if (subject.launch.shared_bytes > 0 && l1.amount / l2.amount < bypassed_below) {
    subject.explain("roofline.l1_flops_per_byte",
                    "the data bypasses L1 on its way to shared memory");
  } else {
    roofline.l1_flops_per_byte = intensity(l1);
  }

  const Roof limiting = slowest({arithmetic, dram, l2, l1});
  roofline.roof_pct = subject.field("roofline.roof_pct", 100 * limiting.seconds() / seconds);
  if (roofline.roof_pct) {
    roofline.limiting_roof = limiting.name;
  } else {
    subject.explain("roofline.limiting_roof", limiting.seconds().why());
  }
}

}  // namespace kanalyze::analysis
