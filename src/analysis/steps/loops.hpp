// Finds the loops in one process's launches, and the one among them that is its step.
//
// A loop is known by an anchor: a launch that comes once in each round. The launches between two
// anchors are compared as a set, so a round may change its order, its grids and a few kernels.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "analysis/steps/requests.hpp"

namespace kanalyze::analysis {

/// Sums over some launches. The difference of two running sums describes what lies between them.
struct Mix {
  std::array<std::uint32_t, 32> kernels{};  ///< Launches by a hash of their compiled kernel.
  std::int64_t launches = 0, waits = 0;
  std::int64_t weight_ns = 0;  ///< The kernels' time, and some for each launch.

  Mix operator-(const Mix& earlier) const;
  [[nodiscard]] bool resembles(const Mix& other) const;
};

/// Follows the requests of one process.
class LaunchSequence {
 public:
  /// A launch as its kernel alone, and as that with its grid, its origin, the kernel before it, and
  /// about how long ago it last ran. The last two are within its strand.
  using Keys = std::array<std::uint64_t, 5>;

  explicit LaunchSequence(const activity::Process& process) : shapes_(process.shapes) {}

  /// Nothing if the request launches no kernel. A graph counts as one kind of launch.
  [[nodiscard]] std::optional<Keys> keys_of(const Request& request) const;
  void add(const Request& request, const std::optional<Keys>& keys);
  [[nodiscard]] const Mix& total() const { return total_; }

 private:
  /// Launches that share a stream or a thread. The order between two strands is a race.
  struct Strand {
    std::uint64_t last_key = 0;
    std::int64_t launches = 0;
    std::unordered_map<std::uint64_t, std::int64_t> last_launches;  ///< By kernel.
  };
  static constexpr std::size_t most_strands = 64, most_lanes = 4096;

  [[nodiscard]] std::size_t strand_of(const Request& request) const;
  Strand& join_strand(const Request& request);

  std::span<const activity::Shape> shapes_;
  Mix total_;
  std::array<Strand, most_strands> strands_;
  std::size_t next_strand_ = 0;
  std::unordered_map<std::uint32_t, std::size_t> by_stream_, by_thread_;
};

struct Loop {
  std::uint64_t anchor = 0;
  bool by_kernel = false;  ///< The anchor is a kernel that comes once in a round.
  Mix round;
  std::int64_t rounds = 0, rounds_with_waits = 0, weight_ns = 0;
  std::int64_t from_ns = 0, to_ns = 0;  ///< Where it lies, in the weight of all before it.
};

class LoopFinder {
 public:
  explicit LoopFinder(const activity::Process& process) : sequence_(process) {}

  void add(const Request& request);
  [[nodiscard]] std::int64_t weight_ns() const { return sequence_.total().weight_ns; }
  /// Nothing when no loop holds enough of the process's work.
  [[nodiscard]] std::optional<Loop> step() const;

 private:
  struct Anchor {
    Mix at, last_round;
    Loop current, best;
  };

  void see(std::uint64_t key, bool by_kernel);
  void forget_stale_anchors();

  LaunchSequence sequence_;
  std::unordered_map<std::uint64_t, Anchor> anchors_;
  std::size_t most_anchors_ = 8192;
};

}  // namespace kanalyze::analysis
