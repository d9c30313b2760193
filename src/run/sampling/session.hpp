#pragma once

#include <filesystem>
#include <list>
#include <map>
#include <string>

#include "base/clock.hpp"
#include "journal/reader.hpp"
#include "model/sample.hpp"

namespace kanalyze::run {

/// What came of sampling during one run.
struct SampledRun {
  std::map<std::string, GpuSamples> gpus;       ///< By UUID.
  std::map<std::string, std::string> problems;  ///< Why a GPU has none, or not to the end.
  std::string problem;                          ///< Why no GPU could be sampled.
};

/// Writes the samples of every visible GPU to a folder while a program runs. Nothing here throws
/// for a GPU that cannot be sampled.
class SamplingSession {
 public:
  /// Returns once sampling has begun, so that even a short program is seen whole.
  explicit SamplingSession(const std::filesystem::path& folder);
  SamplingSession(const SamplingSession&) = delete;
  SamplingSession& operator=(const SamplingSession&) = delete;
  ~SamplingSession();

  /// Call often. Gives back the counters of the GPUs that the program turns out not to use.
  void follow(const journal::Journals& journals);
  /// Waits for the last samples, and leaves the GPUs. They are read from the folder.
  SampledRun finish() &&;

 private:
  class Gpu;

  std::list<Gpu> gpus_;
  SampledRun result_;
  bool has_started_cuda_ = false;
  std::int64_t first_use_ns_ = now_ns();
};

/// The samples that a session left in a folder, by UUID.
std::map<std::string, GpuSamples> read_samples(const std::filesystem::path& folder);

}  // namespace kanalyze::run
