// Occupancy: how many warps an SM can hold and did hold, and how the grid divides into waves.
#include <algorithm>
#include <array>
#include <limits>

#include "analysis/steps.hpp"

namespace kanalyze::analysis {
namespace {

// From the CUDA C++ Programming Guide and cuda_occupancy.h; the same from Turing to Blackwell.
constexpr double register_allocation_unit = 256;
constexpr double register_files_per_sm = 4;

struct Limit {
  const char* resource;
  double blocks;
};

/// How many blocks each resource would let an SM hold. Ties go to the earlier one.
std::array<Limit, 4> limits(const Subject& subject) {
  const auto& [launch, device, counters] = subject;
  constexpr double unlimited = std::numeric_limits<double>::infinity();
  const double warps = subject.warps_per_block();
  const double registers_per_warp =
      register_allocation_unit *
      std::ceil(warp_size * launch.registers_per_thread.value_or(0) / register_allocation_unit);
  const double warps_by_registers =
      register_files_per_sm *
      std::floor(device.registers_per_sm / register_files_per_sm / registers_per_warp);
  const double shared = static_cast<double>(launch.shared_bytes.value_or(0)) +
                        static_cast<double>(device.reserved_shared_bytes_per_block);
  return {{
      {"warps", std::floor(device.max_threads_per_sm / warp_size / warps)},
      {"registers", registers_per_warp > 0 ? std::floor(warps_by_registers / warps) : unlimited},
      {"shared_memory", shared > 0 ? std::floor(device.shared_bytes_per_sm / shared) : unlimited},
      {"blocks", static_cast<double>(device.max_blocks_per_sm)},
  }};
}

/// The resource behind the driver's figure for blocks per SM.
const char* capping_resource(const Subject& subject, double blocks_per_sm) {
  const Limit tightest = std::ranges::min(limits(subject), {}, &Limit::blocks);
  if (tightest.blocks <= blocks_per_sm) return tightest.resource;
  // The driver also knows how shared memory is rounded and carved out of L1, and the barriers.
  return subject.launch.shared_bytes > 0 ? "shared_memory" : "other";
}

}  // namespace

void derive_occupancy(const Subject& subject) {
  const auto& [launch, device, counters] = subject;
  Occupancy& occupancy = launch.occupancy;
  occupancy.achieved_pct = subject.field("occupancy.achieved_pct", counters["occupancy"]);
  if (occupancy.blocks_per_sm <= 0 || device.sm_count <= 0 || device.max_threads_per_sm <= 0 ||
      subject.blocks() <= 0 || subject.threads_per_block() <= 0) {
    subject.explain("occupancy", "the driver did not say how many of these blocks an SM holds");
    return;
  }
  const auto blocks_per_sm = static_cast<double>(*occupancy.blocks_per_sm);
  const double waves = subject.blocks() / (blocks_per_sm * device.sm_count);
  occupancy.theoretical_pct =
      100 * blocks_per_sm * subject.warps_per_block() * warp_size / device.max_threads_per_sm;
  occupancy.limiter = capping_resource(subject, blocks_per_sm);
  occupancy.waves = waves;
  occupancy.tail_pct = 100 * (1 - waves / std::ceil(waves));
}

}  // namespace kanalyze::analysis
