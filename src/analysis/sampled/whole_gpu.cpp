#include "analysis/sampled/whole_gpu.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "analysis/sampled/units.hpp"
#include "base/units.hpp"
#include "model/codes.hpp"

namespace kanalyze::analysis {
namespace {

constexpr std::size_t most_overview_spans = 2000;
// A peak has to last about this long, so that it means the same in a burst as outside one.
constexpr double peak_ns = 900'000;

// Changing the interval takes about 0.4 s. A longer pause has another cause.
constexpr double longest_pause_ns = 1.5e9, recent_ns = 100e6;

double percent_of_peak(double rate, double peak) { return peak > 0 ? 100 * rate / peak : NAN; }

Number known(double value, double unit = 0.01) {
  return std::isfinite(value) ? Number(std::round(value / unit) / (1 / unit)) : std::nullopt;
}

}  // namespace

Span Span::of(const CounterSample& sample, const SampleHeader& header) {
  const auto& value = sample.values;
  const double dram = value[Signal::dram_read] + value[Signal::dram_write];
  // Each direction of a link has its own limit.
  const double pcie = std::max(value[Signal::pcie_read], value[Signal::pcie_write]);
  const double nvlink = std::max(value[Signal::nvlink_in], value[Signal::nvlink_out]);
  const auto l2 = l2_from_sectors({value[Signal::l2_sectors]}, header);
  Span span{sample.start_ns, sample.end_ns, sample.duration_ns()};
  span.pct_ns = {std::fmax(std::fmax(value[Signal::issue], value[Signal::tensor]),
                           std::fmax(value[Signal::fp64], value[Signal::special])),
                 value[Signal::tensor],
                 value[Signal::fp64],
                 value[Signal::l1],
                 l2 ? l2->value : NAN,
                 percent_of_peak(dram, header.dram_bytes_per_ns),
                 percent_of_peak(pcie, header.pcie_bytes_per_ns),
                 percent_of_peak(nvlink, header.nvlink_bytes_per_ns),
                 value[Signal::warps]};
  for (double& pct : span.pct_ns) pct *= span.sampled_ns;
  span.bytes = {dram * span.sampled_ns, pcie * span.sampled_ns, nvlink * span.sampled_ns};
  return span;
}

void Span::add(const Span& later, double share) {
  if (sampled_ns == 0) start_ns = later.start_ns;
  end_ns = later.end_ns;
  sampled_ns += share * later.sampled_ns;
  for (std::size_t i = 0; i < pct_ns.size(); ++i) pct_ns[i] += share * later.pct_ns[i];
  for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] += share * later.bytes[i];
  if (later.group == group) {
    group_ns += later.group_ns;
  } else if (later.group_ns > group_ns) {
    group = later.group;
    group_ns = later.group_ns;
  }
}

Series series_of(const std::vector<Span>& spans, std::int64_t origin_ns,
                 std::int64_t widest_gap_ns) {
  Series series;
  const auto append = [&](const Span& span) {
    series.time_ns.push_back(static_cast<double>(span.start_ns - origin_ns));
    series.groups.push_back(span.group);
    for (std::size_t i = 0; i < series_names.size(); ++i) {
      const Number pct = known(span.pct_ns[i] / span.sampled_ns, 0.1);
      series.values[series_names[i]].push_back(pct ? std::min(*pct, 100.0) : pct);
    }
  };
  for (const Span* before = nullptr; const Span& span : spans) {
    if (before != nullptr && span.start_ns - before->end_ns > (before->burst ? 0 : widest_gap_ns)) {
      append({.start_ns = before->end_ns});
    }
    append(span);
    before = &span;
  }
  if (!spans.empty())
    series.time_ns.push_back(static_cast<double>(spans.back().end_ns - origin_ns));
  std::erase_if(series.values, [](const auto& entry) {
    return std::ranges::none_of(entry.second, &Number::has_value);
  });
  return series;
}

CounterTrack track_of(const GpuSamples& samples) {
  return [samples](const auto& visit) {
    WholeGpu screen(samples.header, 0);
    std::array<Number, series_names.size()> shown{};
    const auto show = [&](std::int64_t time_ns, const Span& span) {
      for (std::size_t i = 0; i < shown.size(); ++i) {
        const Number pct = known(std::min(span.pct_ns[i] / span.sampled_ns, 100.0), 0.1);
        if (std::exchange(shown[i], pct) != pct) visit(time_ns, series_names[i], pct.value_or(NAN));
      }
    };
    std::int64_t end_ns = 0;
    for (const SampleStream next = samples.read(); const auto sample = next();) {
      if (!screen.admit(*sample)) continue;
      if (sample->start_ns > end_ns + sample->interval_ns / 2) show(end_ns, {});
      show(sample->start_ns, Span::of(*sample, samples.header));
      end_ns = sample->end_ns;
    }
    show(end_ns, {});
  };
}

std::optional<Warning> loss_warning(const GpuSampling& gpu, int number) {
  if (gpu.lost_ns <= 0.05 * gpu.duration_ns && gpu.impossible_samples <= 10 + gpu.samples / 20)
    return std::nullopt;
  return Warning{
      Code("samples_lost"),
      fmt::format("On GPU {}, the samples of {} were lost and {} were impossible. They are left "
                  "out. The sampler needs most of one processor core.",
                  number, format_duration(gpu.lost_ns), format_count(gpu.impossible_samples))};
}

bool WholeGpu::admit(const CounterSample& sample) {
  const bool continues = last_ && last_->turn == sample.turn;
  if (!is_possible(sample, header_) || (last_ && sample.start_ns < last_->start_ns)) {
    ++counts_.impossible_samples;
    skipped_ns_ += sample.interval_ns;
    return false;
  }
  const double gap_ns = continues ? static_cast<double>(sample.start_ns - last_->end_ns) : 0;
  if (gap_ns - skipped_ns_ > sample.interval_ns / 2.0) counts_.lost_ns += gap_ns - skipped_ns_;
  skipped_ns_ = 0;
  last_ = sample;
  return true;
}

void WholeGpu::add(const CounterSample& sample, std::optional<int> group, double group_ns) {
  Span span = Span::of(sample, header_);
  span.group = group;
  span.group_ns = group_ns;
  ++counts_.samples;
  if (sample.is_fine()) counts_.fine_ns += span.sampled_ns;
  counts_.sampled_ns += span.sampled_ns;
  const auto pause_ns = static_cast<double>(span.start_ns - recent_.end_ns);
  if (fills_pauses_ && recent_.sampled_ns > 0 && pause_ns > 0 && pause_ns < longest_pause_ns) {
    total_.add(recent_, pause_ns / recent_.sampled_ns);
  }
  total_.add(span);
  if (recent_.sampled_ns > 2 * recent_ns) {
    const Span older = std::exchange(recent_, {});
    recent_.add(older, recent_ns / older.sampled_ns);
  }
  recent_.add(span);
  window_.add(span);
  if (window_.sampled_ns >= peak_ns) {
    for (std::size_t i = 0; i < peak_pct_.size(); ++i) {
      peak_pct_[i] = std::max(peak_pct_[i], window_.pct_ns[i] / window_.sampled_ns);
    }
    for (std::size_t i = 0; i < peak_bytes_per_ns_.size(); ++i) {
      peak_bytes_per_ns_[i] =
          std::max(peak_bytes_per_ns_[i], window_.bytes[i] / window_.sampled_ns);
    }
    window_ = {};
  }
  add_to_timeline(span, sample);
}

/// Bursts 1, 2, 4, 8 and so on are kept in detail, and of those the last two.
void WholeGpu::add_to_timeline(Span span, const CounterSample& sample) {
  if (sample.is_fine() && std::exchange(burst_turn_, sample.turn) != sample.turn &&
      std::has_single_bit(++bursts_)) {
    for (Span& old : timeline_) {
      if (old.burst <= bursts_ / 4) old.burst.reset();
    }
  }
  if (sample.is_fine() && std::has_single_bit(bursts_)) span.burst = bursts_;
  timeline_.push_back(span);
  if (timeline_.size() >= coarsen_at_) coarsen();
}

void WholeGpu::coarsen() {
  for (;; step_ns_ *= 2) {
    std::vector<Span> merged;
    for (const Span& span : timeline_) {
      const bool joins = !merged.empty() && !span.burst && !merged.back().burst &&
                         span.end_ns - merged.back().start_ns <= step_ns_;
      joins ? merged.back().add(span) : merged.push_back(span);
    }
    timeline_ = std::move(merged);
    const auto overview =
        std::ranges::count(timeline_, std::optional<std::uint32_t>(), &Span::burst);
    if (std::cmp_less_equal(overview, most_overview_spans)) break;
  }
  coarsen_at_ = timeline_.size() + most_overview_spans;
}

GpuSampling WholeGpu::result() const {
  GpuSampling gpu = counts_;

  struct Row {
    const char* name;
    Load& load;
    std::string why;
  };
  const auto why = [&](Signal signal) { return why_unsampled(signal, header_); };
  const auto rows = std::to_array<Row>({{"sm", gpu.sm, why(Signal::issue)},
                                        {"tensor", gpu.tensor, why(Signal::tensor)},
                                        {"fp64_pipe", gpu.fp64_pipe, why(Signal::fp64)},
                                        {"l1", gpu.l1, why(Signal::l1)},
                                        {"l2", gpu.l2, why_no_l2(header_)},
                                        {"dram", gpu.dram, why(Signal::dram_write)},
                                        {"pcie", gpu.pcie, why(Signal::pcie_write)},
                                        {"nvlink", gpu.nvlink, why(Signal::nvlink_out)}});
  const std::size_t first_with_bytes = rows.size() - total_.bytes.size();
  for (std::size_t i = 0; i < rows.size(); ++i) {
    Load& load = rows[i].load;
    const double mean_pct = total_.pct_ns[i] / total_.sampled_ns;
    load.mean_pct = known(std::min(mean_pct, 100.0));
    if (load.mean_pct) {
      load.peak_pct = known(std::min(std::max(mean_pct, peak_pct_[i]), 100.0));
    } else {
      gpu.unknown[rows[i].name] = rows[i].why.empty() ? "no sample covers that time." : rows[i].why;
    }
    if (i < first_with_bytes) continue;
    const double mean = total_.bytes[i - first_with_bytes] / total_.sampled_ns;
    load.mean_bytes_per_s = known(1e9 * mean, 1);
    load.peak_bytes_per_s =
        known(1e9 * std::max(mean, peak_bytes_per_ns_[i - first_with_bytes]), 1);
  }
  WholeGpu shown = *this;
  shown.coarsen();
  gpu.timeline = series_of(shown.timeline_, origin_ns_, shown.step_ns_);
  return gpu;
}

}  // namespace kanalyze::analysis
