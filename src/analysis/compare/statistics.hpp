// Summaries of repeated launches. Every sample holds at least one value.
#pragma once

#include <vector>

#include "kanalyze/counters.hpp"

namespace kanalyze::compare {

using Sample = std::vector<double>;

/// A short kernel's median moves by a fixed amount from run to run: over 23 runs on an H200, that
/// of a 4.7 us kernel spanned 288 ns, or 6 %.
inline constexpr double duration_jitter_ns = 400;

double total(const Sample& values);
double mean(const Sample& values);
double median(Sample values);

/// The mean without the largest twentieth, where interruptions land. Unlike the median, it moves
/// when a minority of the launches does.
double trimmed_mean(const Sample& values);

/// The change from `before` to `after`. Infinite when only `before` is zero.
double change_pct(double before, double after);

/// How far the two medians could differ by chance. Unknown below three launches a side.
Number median_noise_pct(const Sample& before, const Sample& after);

/// The same for the two trimmed means.
Number trimmed_mean_noise_pct(const Sample& before, const Sample& after);

}  // namespace kanalyze::compare
