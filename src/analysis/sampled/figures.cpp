#include "analysis/sampled/figures.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analysis/sampled/verdict.hpp"
#include "analysis/sampled/whole_gpu.hpp"
#include "base/units.hpp"
#include "model/sampled_fields.hpp"

namespace kanalyze::analysis {
namespace {

// Replay's duration of a launch is this much longer than its traced one, on an H100. Its
// percentages are of that time.
constexpr double replay_adds_ns = 1500;

/// The rates as replay would measure them.
Rates as_replayed(Rates rates, double duration_ns) {
  const double share = duration_ns / (duration_ns + replay_adds_ns);
  for (Bounded& pct : rates.pct) pct = {share * pct.value, share * pct.error};
  // The sampled counter is of instructions executed, which reads a little above issued ones.
  Bounded& issue = rates.pct[Signal::issue];
  issue.error = std::hypot(issue.error, 1.5 + 0.07 * issue.value);
  return rates;
}

Bounded busiest(const std::vector<Bounded>& parts) {
  const double value = std::ranges::max(parts, {}, &Bounded::value).value;
  return {value, std::ranges::max(parts, {}, &Bounded::high).high() - value};
}

std::string why_open(const Rates& rates, const SurveyGroup& group) {
  if (rates.sampled_ns == 0) return "no sample covers its launches.";
  if (rates.overlaps)
    return "it runs beside other work, from which the samples cannot tell it apart.";
  return fmt::format(
      "too few of its launches of {} fell into a burst to tell it from its neighbours.",
      format_duration(group.total_ns / static_cast<double>(group.launches)));
}

}  // namespace

Sampled figures_of(const Rates& traced, const SurveyGroup& group, const Device& device,
                   const SampleHeader& header) {
  const double duration_ns = group.total_ns / static_cast<double>(group.launches);
  const Rates rates = as_replayed(traced, duration_ns);
  Sampled sampled;
  const auto set = [&](Number Sampled::* member, Bounded figure, Bounded basis, std::string why) {
    const SampledField& field = *std::ranges::find(sampled_fields, member, &SampledField::member);
    if (why.empty() && (rates.sampled_ns == 0 || basis.error > most_error_points))
      why = why_open(rates, group);
    why.empty() ? set_figure(sampled, field, figure.value, figure.error)
                : void(sampled.unknown[field.name] = why);
  };
  const auto& pct = rates.pct;
  const auto why = [&](Signal signal) { return why_unsampled(signal, header); };
  for (const auto& [member, signal] :
       {std::pair(&Sampled::l1_pct, Signal::l1), std::pair(&Sampled::tensor_pct, Signal::tensor),
        std::pair(&Sampled::l2_sector_pct, Signal::l2_sectors),
        std::pair(&Sampled::fp64_pipe_pct, Signal::fp64)}) {
    set(member, pct[signal], pct[signal], why(signal));
  }
  const Bounded sm =
      busiest({pct[Signal::issue], pct[Signal::tensor], pct[Signal::fp64], pct[Signal::special]});
  set(&Sampled::sm_pct, sm, sm, why(Signal::issue));
  const Bounded sectors = pct[Signal::l2_sectors], pipe = pct[Signal::fp64];
  set(&Sampled::l2_pct, l2_from_sectors(sectors, header).value_or(Bounded{}), sectors,
      why_no_l2(header));
  // An addition or a multiplication fills the pipe as an FMA does, with half of the FLOPs.
  set(&Sampled::fp64_pct, {pipe.value, pipe.error + pipe.value / 2}, pipe, why(Signal::fp64));

  const Bounded read = pct[Signal::dram_read], write = pct[Signal::dram_write];
  const Bounded dram = rates.dram();
  set(&Sampled::dram_pct, dram, dram, why(Signal::dram_write));
  const double bytes = header.dram_bytes_per_ns / 100 * (duration_ns + replay_adds_ns);
  set(&Sampled::dram_read_bytes, {bytes * read.value, bytes * read.error}, dram,
      why(Signal::dram_read));
  set(&Sampled::dram_write_bytes, {bytes * write.value, bytes * write.error}, dram,
      why(Signal::dram_write));

  add_verdict(sampled, rates, header, group, device);
  if (!sampled.verdict.bound) {
    const char* lacking = sampled.sm_pct ? "dram_pct" : "sm_pct";
    sampled.unknown["verdict"] = why_unknown(sampled, lacking);
    sampled.verdict.reason = "Unknown: " + sampled.unknown["verdict"];
  }
  return sampled;
}

void look_inside(Sampled& sampled, int work, double duration_ns,
                 const std::vector<Stretch>& stretches, const SampleHeader& header) {
  constexpr int least_bins = 8, most_bins = 64;
  double finest_ns = INFINITY;
  for (const Stretch& stretch : stretches) {
    if (std::ranges::count(stretch.pieces, work, &Piece::work) == 0) continue;
    finest_ns = std::min<double>(finest_ns, stretch.samples.front().interval_ns);
  }
  const int count = static_cast<int>(std::min<double>(duration_ns / finest_ns, most_bins));
  if (count < least_bins) return;
  std::vector<Span> bins(count);
  for (const Stretch& stretch : stretches) {
    if (stretch.samples.front().interval_ns > duration_ns / count) continue;
    stretch.for_each_sample([&](const CounterSample& sample, const std::vector<Piece>& pieces) {
      if (pieces.size() != 1 || pieces.front().work != work) return;
      const auto& [start_ns, end_ns, unused] = pieces.front();
      if (sample.start_ns < start_ns || sample.end_ns > end_ns) return;
      const std::int64_t middle_ns = (sample.start_ns + sample.end_ns) / 2;
      bins[count * (middle_ns - start_ns) / (end_ns - start_ns)].add(Span::of(sample, header));
    });
  }
  if (std::ranges::count(bins, 0.0, &Span::sampled_ns) > count * 3 / 4) return;
  for (int i = 0; i < count; ++i) {
    bins[i].start_ns = std::llround(duration_ns * i / count);
    bins[i].end_ns = std::llround(duration_ns * (i + 1) / count);
  }
  Series& inside = sampled.inside.emplace(series_of(bins, 0, 0));
  inside.groups.clear();
  for (const char* link : {"pcie_pct", "nvlink_pct"}) inside.values.erase(link);

  const auto warps = inside.values.find("warps_pct");
  if (warps == inside.values.end() || !warps->second.back()) return;
  const double half = *std::ranges::max(warps->second) / 2;
  const auto last_full = std::find_if(warps->second.rbegin(), warps->second.rend(),
                                      [&](Number pct) { return !pct || *pct >= half; });
  sampled.tail_pct = 100.0 * static_cast<double>(last_full - warps->second.rbegin()) / count;
}

}  // namespace kanalyze::analysis
