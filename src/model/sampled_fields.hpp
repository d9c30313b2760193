// The figures of `Sampled`, for code that treats them all alike.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "kanalyze/survey.hpp"

namespace kanalyze {

/// A wider bound leaves too little of a percentage to act on.
inline constexpr double most_error_points = 15;

struct SampledField {
  const char* name;
  const char* words;
  Number Sampled::* member;
  bool converted = false;  ///< From another figure, which has a narrower bound.

  [[nodiscard]] bool is_bytes() const { return std::string_view(name).ends_with("_bytes"); }
};

inline constexpr auto sampled_fields = std::to_array<SampledField>({
    {"sm_pct", "SM", &Sampled::sm_pct},
    {"tensor_pct", "tensor pipe", &Sampled::tensor_pct},
    {"fp64_pipe_pct", "FP64 pipe", &Sampled::fp64_pipe_pct},
    {"fp64_pct", "FP64", &Sampled::fp64_pct, true},
    {"l1_pct", "L1", &Sampled::l1_pct},
    {"l2_sector_pct", "L2 sectors", &Sampled::l2_sector_pct},
    {"l2_pct", "L2", &Sampled::l2_pct, true},
    {"dram_pct", "DRAM", &Sampled::dram_pct},
    {"dram_read_bytes", "DRAM bytes read", &Sampled::dram_read_bytes},
    {"dram_write_bytes", "DRAM bytes written", &Sampled::dram_write_bytes},
});

double error_of(const Sampled& sampled, const std::string& name);
std::string why_unknown(const Sampled& sampled, const std::string& name);
void set_figure(Sampled& sampled, const SampledField& field, double value, double error);

/// The figures of several groups as one, weighted by their time. `groups` have the most time first.
/// Nothing when none was sampled.
std::optional<Sampled> mean_sampled(const std::vector<const SurveyGroup*>& groups);

/// Gives each kernel the mean of its groups.
void roll_up_sampled(Survey& survey);

}  // namespace kanalyze
