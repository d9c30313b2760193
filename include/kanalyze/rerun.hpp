// What running a saved launch showed.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kanalyze/counters.hpp"
#include "kanalyze/fields.hpp"

namespace kanalyze {

/// How a kernel's results differ from the saved ones.
struct ResultDifference {
  std::int64_t bytes = 0;  ///< That are not the same.
  /// Where the largest error is, or else the first, such as "byte 64 of argument 2".
  std::string place;
  std::optional<std::string> type;  ///< "f16", "bf16", "f32" or "f64": what the rest is read as.
  bool type_guessed = false;        ///< From the values, since the user stated none.
  /// The largest, relative to the saved value or to the median magnitude around it, whichever is
  /// larger. Unknown without a type, and where only one of two values is finite.
  Number error;
  Number saved, found;  ///< The two values at `place`.
  KANALYZE_FIELDS(bytes, place, type, type_guessed, error, saved, found)
};

/// One change to a saved launch that `tune` tried.
struct RerunVariant {
  std::string name;
  std::optional<std::string> edit;     ///< The line or flag that makes it permanent.
  std::optional<std::string> failure;  ///< Why it has no time.
  std::optional<bool> matches;
  std::optional<ResultDifference> difference;
  Number duration_ns, speedup;
  std::optional<std::array<double, 2>> speedup_range;
  std::optional<std::int64_t> registers_per_thread;
  /// It was faster beyond noise in two separate timings.
  bool faster = false;
  bool recommended = false;  ///< It is faster, and its results match.
  KANALYZE_FIELDS(name, edit, failure, matches, difference, duration_ns, speedup, speedup_range,
                  registers_per_thread, faster, recommended)
};

struct Rerun {
  /// Unknown when the saved kernel differs from itself by an amount that cannot be measured.
  std::optional<bool> matches;
  Number speedup;  ///< Over the saved kernel. Unknown when nothing was changed.
  std::optional<std::array<double, 2>> speedup_range;  ///< Low and high, with 95 % confidence.
  std::optional<std::string> with;                     ///< The file that the kernel came from.
  /// Medians of `runs` runs each, in turns and without counters.
  Number duration_ns, saved_duration_ns;
  std::int64_t runs = 0;
  /// Whether this kernel's results, and the saved kernel's, were seen to change from run to run.
  bool varies = false, saved_varies = false;
  std::optional<ResultDifference> difference;  ///< Null when every byte is the same.
  std::vector<std::string> reasons;            ///< The counters that changed, as `diff` words them.
  std::vector<RerunVariant> variants;          ///< The fastest first.
  KANALYZE_FIELDS(matches, speedup, speedup_range, with, duration_ns, saved_duration_ns, runs,
                  varies, saved_varies, difference, reasons, variants)
};

}  // namespace kanalyze
