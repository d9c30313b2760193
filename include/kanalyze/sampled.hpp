// Figures from counters that were sampled over time, while the program ran as usual.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "kanalyze/launch.hpp"

namespace kanalyze {

/// Percentages of peak over consecutive spans of time. Null where nothing was sampled.
struct Series {
  std::vector<double> time_ns;  ///< Where each span starts, and where the last one ends.
  /// By field name, such as "dram_pct". Each has one value a span.
  std::map<std::string, std::vector<Number>> values;
  /// The group that ran longest in each span, as an index into the survey's groups.
  std::vector<std::optional<int>> groups;
  KANALYZE_FIELDS(time_ns, values, groups)
};

/// What the samples say of a kernel or a group of its launches.
struct Sampled {
  Number sm_pct, l1_pct, l2_pct, dram_pct, tensor_pct, fp64_pct;
  /// What is really sampled. `l2_pct` and `fp64_pct` are these, converted to what replay measures.
  Number l2_sector_pct, fp64_pipe_pct;
  Number dram_read_bytes, dram_write_bytes;  ///< Of a mean launch.
  Number error_points;  ///< The widest bound among the unconverted percentages.
  Verdict verdict;
  /// The bound of each figure by its name, in that figure's unit: the truth is within so much of
  /// it.
  std::map<std::string, double> errors;
  double sampled_ns = 0;  ///< The part of the launches' time that samples cover.
  /// The course of a mean launch, when that lasts many samples.
  std::optional<Series> inside;
  Number tail_pct;  ///< The part at its end in which under half of its warps are left.
  /// Why a field is null, by its name.
  std::map<std::string, std::string> unknown;
  KANALYZE_FIELDS(sm_pct, l1_pct, l2_pct, dram_pct, tensor_pct, fp64_pct, l2_sector_pct,
                  fp64_pipe_pct, dram_read_bytes, dram_write_bytes, error_points, verdict, errors,
                  sampled_ns, inside, tail_pct, unknown)
};

/// How close the job came to one limit of a GPU.
struct Load {
  Number mean_pct, peak_pct;
  Number mean_bytes_per_s, peak_bytes_per_s;  ///< For DRAM and the links.
  KANALYZE_FIELDS(mean_pct, peak_pct, mean_bytes_per_s, peak_bytes_per_s)
};

/// The samples of one whole GPU.
struct GpuSampling {
  int device = 0;          ///< Index into the report's devices.
  double duration_ns = 0;  ///< From its first kernel to its last, or for as long as it was watched.
  double sampled_ns = 0, fine_ns = 0;  ///< The part of that with samples, and with fine ones.
  std::int64_t samples = 0, impossible_samples = 0;
  double lost_ns = 0;  ///< Time whose samples were taken but never arrived.
  Load sm, tensor, fp64_pipe, l1, l2, dram, pcie, nvlink;
  Series timeline;
  /// Why a field is null, by its name.
  std::map<std::string, std::string> unknown;
  KANALYZE_FIELDS(device, duration_ns, sampled_ns, fine_ns, samples, impossible_samples, lost_ns,
                  sm, tensor, fp64_pipe, l1, l2, dram, pcie, nvlink, timeline, unknown)
};

}  // namespace kanalyze
