// Writes the memory that a launch can reach to its file, before and after the launch.
#pragma once

#include <map>

#include "replay/gpu.hpp"
#include "saved/file.hpp"

namespace kanalyze::saved {

inline constexpr Code not_saved = "not_saved";

/// The GPU must be idle in both functions, which throw Refusal or Error.
class Capture {
 public:
  using Variables = std::map<replay::Address, std::string>;

  /// Saves what pointers lead to from the launch's arguments and `variables`, or else `everything`.
  Capture(replay::Gpu& gpu, Writer& writer, const replay::KernelLaunch& launch,
          const Variables& variables, bool everything);

  /// Saves what the launch has changed, and refuses if it changed anything else.
  std::vector<Allocation> finish() &&;

 private:
  void add(const replay::Region& region, const Variables& variables);
  void store(bool results);

  replay::Gpu& gpu_;
  Writer& writer_;
  std::vector<Allocation> allocations_;
  std::vector<replay::Span> others_;  ///< The device memory that is not saved.
  std::vector<replay::Fingerprint> others_before_;
};

}  // namespace kanalyze::saved
