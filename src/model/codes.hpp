// Every code of a warning or of an unmeasured launch. A test holds docs/codes.md to this table.
#pragma once

#include <algorithm>
#include <array>
#include <stdexcept>
#include <string>
#include <string_view>

namespace kanalyze {

struct CodeRow {
  std::string_view name;
  bool data_missing = true;  ///< Or it cannot be relied on. Then --strict and `check` fail.
};

// clang-format off
inline constexpr auto code_table = std::to_array<CodeRow>({
    {"cache_differs", true}, {"capture_damaged", true}, {"collective", true},
    {"counters_busy", true}, {"cupti_error", true}, {"cupti_in_use", true}, {"device_heap", true},
    {"driver_error", true}, {"foreign_memory", true}, {"gpu_busy", true}, {"gpu_differs", true},
    {"graph_not_replayable", true}, {"graph_unmeasured", true}, {"installation_mismatch", true},
    {"internal_error", true}, {"interrupted", true}, {"launch_failed", true},
    {"left_running", true}, {"lost", true}, {"needs_kernel_replay", true}, {"nested_launch", true},
    {"no_context", true}, {"no_counters", true}, {"no_cuda", true}, {"no_cupti", true},
    {"no_driver", true}, {"no_gpu", true}, {"no_kernels", true}, {"no_launcher", true},
    {"no_match", true}, {"no_samples", true}, {"no_permission", true}, {"none_selected", true},
    {"old_cupti", true}, {"old_driver", true}, {"program_failed", true}, {"rank_missing", true},
    {"records_cut_short", true}, {"records_dropped", true}, {"replay_corrupted", true},
    {"replay_failed", true}, {"replay_stuck", true}, {"replay_unverified", true},
    {"reports_differ", true}, {"run_differs", true}, {"small_stack", true},
    {"stream_capture", true}, {"not_saved", true}, {"results_differ", true},
    {"survey_incomplete", true}, {"timed_out", true}, {"too_large", true}, {"unknown_chip", true},
    {"unmeasured", true}, {"unsaved_write", true}, {"unsupported_gpu", true},
    {"version_mismatch", true}, {"virtual_gpu", true}, {"wsl", true},
    {"clock_differs", false}, {"clock_varied", false}, {"command_differs", false},
    {"counter_missing", false}, {"device_printf", false}, {"driver_differs", false},
    {"driver_newer", false}, {"duration_differs", false}, {"few_launches", false},
    {"gpu_shared", false}, {"gpus_mixed", false}, {"managed_memory", false},
    {"memory_clock_differs", false}, {"not_written", false}, {"other_injection", false},
    {"other_profiler", false}, {"replay_differs", false}, {"same_report", false},
    {"samples_lost", false}, {"set_differs", false}, {"slowest_launches", false}, {"strict", false},
    {"survey_dropped", false}, {"time_unchecked", false}, {"timing_disturbed", false},
    {"unexplained", false}, {"conditions_differ", false}, {"no_results", false},
    {"results_vary", false},
});
// clang-format on

/// True of an unknown code too, which may come from a later release.
constexpr bool means_loss(std::string_view code) {
  const auto* row = std::ranges::find(code_table, code, &CodeRow::name);
  return row == code_table.end() || row->data_missing;
}

/// A code of the table. Any other literal does not compile.
class Code {
 public:
  consteval Code(const char* name) : name_(name) {
    if (std::ranges::count(code_table, name_, &CodeRow::name) != 1) {
      throw std::logic_error("list this code in model/codes.hpp and docs/codes.md");
    }
  }

  operator std::string() const { return std::string(name_); }
  bool operator==(const Code&) const = default;
  bool operator==(const char* name) const { return name_ == name; }

 private:
  std::string_view name_;
};

}  // namespace kanalyze
