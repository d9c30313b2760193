#include "report/sampled/limits.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "base/units.hpp"
#include "report/text/layout.hpp"

namespace kanalyze::report {
namespace {

struct Limit {
  const char *heading, *field;
  Load GpuSampling::* load;
};

constexpr auto gpu_limits = std::to_array<Limit>({{"SM", "sm", &GpuSampling::sm},
                                                  {"Tensor", "tensor", &GpuSampling::tensor},
                                                  {"FP64", "fp64_pipe", &GpuSampling::fp64_pipe},
                                                  {"L1", "l1", &GpuSampling::l1},
                                                  {"L2", "l2", &GpuSampling::l2},
                                                  {"DRAM", "dram", &GpuSampling::dram},
                                                  {"PCIe", "pcie", &GpuSampling::pcie},
                                                  {"NVLink", "nvlink", &GpuSampling::nvlink}});

/// The timeline's mean while the steps ran. Empty when there are none, or no samples of them.
std::vector<std::string> step_row(const Report& report, const GpuSampling& gpu) {
  if (!report.survey || !report.survey->steps) return {};
  const Steps& steps = *report.survey->steps;
  // In a merged report, only the timelines of the survey with the steps count from its start.
  const auto is_in_step = [&](const SurveyGroup& group) {
    return group.device == gpu.device && group.step_ns > 0;
  };
  const auto first = std::ranges::find(report.sampling, gpu.device, &GpuSampling::device);
  if (&*first != &gpu || std::ranges::none_of(report.survey->groups, is_in_step)) return {};
  const Series& series = gpu.timeline;
  const auto mean = [&](const std::string& field) -> Number {
    const auto found = series.values.find(field + "_pct");
    double sum = 0, known_ns = 0;
    for (std::size_t i = 0;
         found != series.values.end() && i < found->second.size() && i + 1 < series.time_ns.size();
         ++i) {
      const double ns = std::min(series.time_ns[i + 1], steps.before_ns + steps.total_ns) -
                        std::max(series.time_ns[i], steps.before_ns);
      if (ns <= 0 || !found->second[i]) continue;
      sum += ns * *found->second[i];
      known_ns += ns;
    }
    return known_ns >= steps.duration_ns && known_ns > 0 ? Number(sum / known_ns) : std::nullopt;
  };
  if (!mean("sm")) return {};
  std::vector<std::string> row = {fmt::format("{} steps", gpu.device)};
  for (const Limit& limit : gpu_limits) row.push_back(format_percent(mean(limit.field)));
  const Number dram = mean("dram");
  const bool has_rate = dram && gpu.dram.peak_pct > 0 && gpu.dram.peak_bytes_per_s;
  row.push_back(format_bandwidth(
      has_rate ? Number(*dram / *gpu.dram.peak_pct * *gpu.dram.peak_bytes_per_s) : std::nullopt));
  return row;
}

std::string cut(const std::string& line, const TextStyle& style) {
  const std::string text = printable(line);
  return text.substr(0, fit(text, style.columns - 1).bytes);
}

}  // namespace

int gpu_number(const Report& report, const GpuSampling& gpu) {
  const bool is_listed = gpu.device >= 0 && gpu.device < std::ssize(report.devices);
  return !report.survey && !report.options.devices.empty() && is_listed
             ? report.devices[gpu.device].ordinal
             : gpu.device;
}

Table limits_table(const Report& report, bool all) {
  Table table{report.survey
                  ? "How close the job came to the GPU's limits, from its first kernel to its last"
                  : "How close the GPU came to its limits",
              {{"GPU"}}};
  for (const Limit& limit : gpu_limits)
    table.columns.push_back({limit.heading, Table::Align::right});
  table.columns.push_back({"DRAM rate", Table::Align::right});
  constexpr std::size_t most_gpus = 8;
  for (const GpuSampling& gpu : report.sampling) {
    if (!all && table.rows.size() >= 2 * most_gpus) {
      table.notes.emplace_back("'kanalyze report FILE --all' shows the other GPUs.");
      break;
    }
    const auto add_row = [&](const char* name, Number Load::* pct, Number Load::* rate) {
      auto& row = table.rows.emplace_back(1, fmt::format("{} {}", gpu_number(report, gpu), name));
      for (const Limit& limit : gpu_limits) row.push_back(format_percent(gpu.*limit.load.*pct));
      row.push_back(format_bandwidth(gpu.dram.*rate));
    };
    if (auto row = step_row(report, gpu); !row.empty()) table.rows.push_back(std::move(row));
    add_row("mean", &Load::mean_pct, &Load::mean_bytes_per_s);
    add_row("peak", &Load::peak_pct, &Load::peak_bytes_per_s);
    if (all || gpu.sampled_ns < gpu.duration_ns / 2) {
      table.notes.push_back(fmt::format("Samples cover {} of GPU {}'s {}.",
                                        format_duration(gpu.sampled_ns), gpu_number(report, gpu),
                                        format_duration(gpu.duration_ns)));
    }
    for (const Limit& limit : gpu_limits) {
      if (!all || !gpu.unknown.contains(limit.field)) continue;
      table.notes.push_back(fmt::format("No {} on GPU {}: {}", limit.heading,
                                        gpu_number(report, gpu), gpu.unknown.at(limit.field)));
    }
  }
  return table;
}

std::string watch_line(const GpuSampling& gpu, double elapsed_s) {
  std::string line = fmt::format("{:7.1f} s  GPU {}", elapsed_s, gpu.device);
  for (const Limit& limit : gpu_limits) {
    line += fmt::format("  {} {:>7}", limit.heading, format_percent((gpu.*limit.load).mean_pct));
  }
  return line;
}

std::vector<std::string> watch_panel(const GpuSampling& gpu, const Device& device,
                                     const TextStyle& style) {
  constexpr int words_cells = 46;
  const int bar_cells = std::clamp(style.columns - words_cells - 1, 0, 30);
  std::vector<std::string> lines = {
      paint(cut(fmt::format("GPU {}: {}", gpu.device, device.name), style), Ink::bold, style)};
  for (const Limit& limit : gpu_limits) {
    const Load& load = gpu.*limit.load;
    const std::string words = fmt::format(
        "{:>8}  peak {:>7}{:>12}", format_percent(load.mean_pct), format_percent(load.peak_pct),
        load.mean_bytes_per_s ? format_bandwidth(load.mean_bytes_per_s) : "");
    std::string line = fmt::format("  {:<8}", limit.heading);
    if (bar_cells > 0) line += paint(bar(load.mean_pct, bar_cells, style), Ink::cyan, style);
    line += words;
    lines.push_back(bar_cells > 0 ? line : cut(line, style));
  }
  return lines;
}

}  // namespace kanalyze::report
