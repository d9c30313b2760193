#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

struct CUctx_st;

namespace kanalyze::cupti {

/// The samples that fell on one instruction.
struct PcSamples {
  std::uint64_t cubin = 0;  ///< See cubin_checksum.
  std::string function;
  std::uint64_t offset = 0;
  std::map<std::string, std::int64_t> by_stall;
};

/// Samples the program counters of each kernel that runs on a context while it lives.
/// It cannot be used together with the range profiler.
class PcSampler {
 public:
  /// Each SM takes a sample every 2 ^ `log2_period` cycles. With no period, it is enabled but
  /// stopped, and kernels run undisturbed.
  PcSampler(CUctx_st* context, std::optional<unsigned> log2_period);
  PcSampler(const PcSampler&) = delete;
  PcSampler& operator=(const PcSampler&) = delete;
  ~PcSampler();

  struct Taken {
    std::vector<PcSamples> samples;
    std::int64_t dropped = 0;  ///< Samples that the GPU took faster than it could store them.
  };
  /// The samples of the kernels that have finished since the last call.
  Taken take();

 private:
  struct Buffer;
  void configure(std::optional<unsigned> log2_period);
  void disable() const;

  CUctx_st* context_;
  std::map<std::uint32_t, std::string> stalls_;
  std::unique_ptr<Buffer> collected_, taken_;
};

std::uint64_t cubin_checksum(std::string_view cubin);

/// The file and line of an instruction; nothing when the cubin has no line information.
std::optional<std::pair<std::string, std::int64_t>> source_of(std::string_view cubin,
                                                              const std::string& function,
                                                              std::int64_t offset);

}  // namespace kanalyze::cupti
