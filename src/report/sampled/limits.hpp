// How close whole GPUs came to their limits, in words.
#pragma once

#include <array>
#include <iosfwd>
#include <string>
#include <vector>

#include "kanalyze/report.hpp"
#include "report/table.hpp"
#include "report/text_view.hpp"

namespace kanalyze::report {

/// What people call the GPU: the number of `watch --device`, and else its place in the report.
int gpu_number(const Report& report, const GpuSampling& gpu);

/// For each GPU the mean and the peak, and the mean while the steps ran.
Table limits_table(const Report& report, bool all);

/// One line for a GPU's last moments, for a log.
std::string watch_line(const GpuSampling& gpu, double elapsed_s);
/// The same as bars, for a terminal. No line is wider than that.
std::vector<std::string> watch_panel(const GpuSampling& gpu, const Device& device,
                                     const TextStyle& style);

}  // namespace kanalyze::report
