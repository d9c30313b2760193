// Fills the card with allocations that no kernel uses, so that they cannot all be saved.
#pragma once

#include "sample.cuh"

namespace sample {

class Ballast {
 public:
  /// Room for the scenario's own arrays and for CUPTI.
  static constexpr std::size_t bytes_left = 3 * gibibyte;

  void fill() {
    const std::size_t available = free_bytes();
    for (auto taken = block_bytes; taken + bytes_left <= available; taken += block_bytes) {
      unsigned char* block = nullptr;
      CHECK(cudaMalloc(&block, block_bytes));
      CHECK(cudaMemset(block, pattern, block_bytes));
      blocks_.push_back(block);
    }
    CHECK(cudaDeviceSynchronize());
  }

  /// Checks both ends of every block.
  void verify() const {
    const std::vector<unsigned char> untouched(256, pattern);
    for (const unsigned char* block : blocks_) {
      expect(download(block, untouched.size()) == untouched &&
                 download(block + block_bytes - untouched.size(), untouched.size()) == untouched,
             "memory that no kernel uses was changed");
    }
  }

  /// Takes again what cudaDeviceReset gave back.
  void refill_after_reset() {
    if (blocks_.empty()) return;
    blocks_.clear();
    fill();
  }

 private:
  static constexpr std::size_t block_bytes = 512 * mebibyte;
  static constexpr unsigned char pattern = 0x5a;
  std::vector<unsigned char*> blocks_;
};

inline Ballast ballast;

/// As run_scenarios, with "--fill-card" as one more.
inline int run_scenarios_with_ballast(int argc, char** argv, std::vector<Scenario> scenarios) {
  scenarios.push_back({"--fill-card", [] { ballast.fill(); }});
  const int status = run_scenarios(argc, argv, scenarios);
  ballast.verify();
  return std::max(status, exit_status.load());
}

}  // namespace sample
