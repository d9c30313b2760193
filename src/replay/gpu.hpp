// All that window replay needs from a GPU. The injected library implements it on CUDA, and the
// tests in memory. Any call may throw.
#pragma once

#include <span>
#include <stdexcept>
#include <string>

#include "kanalyze/journal.hpp"
#include "model/codes.hpp"
#include "replay/memory_map.hpp"

namespace kanalyze::replay {

/// A 64-bit hash of a span's bytes. It is `zeros` exactly when they are all zero.
using Fingerprint = std::uint64_t;
inline constexpr Fingerprint zeros = 0;

/// `to` becomes the exclusive or of `from`, each padded with zeros. It may be one of them.
struct Combination {
  Span to;
  std::vector<Span> from;
};

class Gpu {
 public:
  virtual ~Gpu() = default;

  virtual std::vector<Region> regions() = 0;
  /// What a kernel would find at an address that is in none of the regions, if anything.
  virtual std::optional<Memory> identify(Address address) = 0;
  /// Waits for all that the program has submitted. False when it stood still for that long.
  virtual bool wait_idle(double seconds) = 0;

  virtual std::size_t free_bytes() = 0;
  /// Whether other processes allocate on it too.
  virtual bool is_shared() = 0;
  virtual std::optional<Address> allocate(std::size_t bytes) = 0;
  virtual void release(Address address) noexcept = 0;

  /// Queues work on a stream of our own, which does not wait for the program's streams.
  virtual void run(const Operation& operation) = 0;
  /// While this is on, a kernel counts as stuck only after many times the usual limit.
  virtual void expect_slow_kernels(bool /*slow*/) noexcept {}
  virtual void flush_l2() = 0;
  virtual void load_into_l2(Span span) = 0;
  /// Waits for that stream.
  virtual void finish() = 0;
  /// Queues a copy on the program's stream, right behind `submission`.
  virtual void run_behind(const Submission& submission, const Copy& copy) = 0;

  virtual std::vector<Fingerprint> fingerprints(std::span<const Span> spans) = 0;
  /// The same for memory that is not the device's own. It is read by copies, which neither fault
  /// nor move managed pages.
  virtual std::vector<Fingerprint> remote_fingerprints(std::span<const Span> spans) = 0;
  virtual void combine(std::span<const Combination> combinations) = 0;
  /// The indices of the `targets` (in order of address) that an aligned word in `spans` points
  /// into.
  virtual std::vector<std::size_t> find_pointers(std::span<const Span> spans,
                                                 std::span<const Span> targets) = 0;
};

/// Samples or counts by instruction.
struct CodeProfile {
  std::vector<journal::FunctionProfile> functions;
  std::int64_t dropped_samples = 0;
};

/// The GPU's counters. Each kernel that runs inside a pass is one range.
class Meter {
 public:
  virtual ~Meter() = default;

  /// The most ranges that one measurement should have.
  virtual std::size_t capacity() = 0;
  virtual void begin(std::size_t ranges) = 0;
  /// Like `begin`, with counters that are all zero unless a kernel may have written host memory.
  /// False when the chip has none.
  virtual bool begin_counting_host_writes(std::size_t ranges) = 0;
  virtual void start_pass() = 0;
  /// True when that was the last pass.
  virtual bool stop_pass() = 0;
  virtual std::vector<Counters> read(std::span<const std::size_t> ranges) = 0;

  virtual void begin_sampling(double longest_kernel_s) = 0;
  /// The program counter samples since the last call.
  virtual CodeProfile take_samples() = 0;
  /// Until `end`, kernels run patched to count their instructions.
  virtual void begin_counting_instructions() = 0;
  virtual CodeProfile take_instruction_counts() = 0;

  /// Ends the measurement, whatever state it is in.
  virtual void end() noexcept = 0;
  /// Ends it and keeps nothing, so that the next one starts afresh.
  virtual void give_back() noexcept = 0;
};

/// The code of a refusal whose cause is a failed call.
inline constexpr Code replay_failed = "replay_failed";

/// Why launches go unmeasured. The program is unharmed.
class Refusal : public std::runtime_error {
 public:
  Refusal(Code code, const std::string& reason) : std::runtime_error(reason), code_(code) {}
  [[nodiscard]] Code code() const noexcept { return code_; }

  /// Any failure, as a refusal.
  static Refusal from(const std::exception& error) {
    if (const auto* refusal = dynamic_cast<const Refusal*>(&error)) return *refusal;
    return {replay_failed, error.what()};
  }

 private:
  Code code_;
};

/// The code of a refusal that CUPTI's kernel replay can make up for.
inline constexpr Code needs_kernel_replay = "needs_kernel_replay";

/// A replay left the program's memory changed. The program must not run on.
class Corruption : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace kanalyze::replay
