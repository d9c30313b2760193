// A GPU and its counters, simulated in host memory.
#pragma once

#include <deque>
#include <functional>
#include <map>

#include "replay/gpu.hpp"

namespace kanalyze::test {

using replay::Address;
using replay::Span;

/// The body of a simulated kernel. It returns a digest of what it read, which is its one counter.
using KernelBody = std::function<std::uint32_t(const replay::KernelLaunch&, bool replayed)>;

class MemoryGpu final : public replay::Gpu, public replay::Meter {
 public:
  static constexpr int passes = 3;
  static constexpr std::size_t ranges = 8;

  explicit MemoryGpu(std::size_t device_bytes) : device_bytes_(device_bytes) {}

  // The program's side. Its work runs late, as on a real stream.
  std::map<Address, replay::Region> allocations;
  void enqueue(std::function<void()> work) { queue_.push_back(std::move(work)); }
  void advance(std::size_t steps);
  void synchronize() { advance(queue_.size()); }
  static std::uint32_t execute(const replay::Operation& operation, bool replayed);

  // What tests set up and look at.
  bool stuck = false, shared = false;
  std::function<void()> before_pass = [] {}, before_call = [] {};
  bool counts_host_writes = true;
  std::uint32_t host_writes = 0;        ///< A kernel adds those of its writes that change nothing.
  std::size_t working_ranges = ranges;  ///< Measurements of more fail when they are read.
  std::size_t calls = 0;
  std::size_t failing_call = 0;  ///< The call, counted from 1, that throws instead of acting.
  std::size_t flushes = 0, measurements = 0, bytes_copied = 0;
  std::vector<Span> loaded_into_l2;
  [[nodiscard]] std::size_t own_bytes() const;
  [[nodiscard]] std::size_t program_bytes() const;
  [[nodiscard]] bool counters_held() const { return held_; }

  std::vector<replay::Region> regions() override;
  std::optional<replay::Memory> identify(Address address) override;
  bool wait_idle(double seconds) override;
  std::size_t free_bytes() override;
  bool is_shared() override { return shared; }
  std::optional<Address> allocate(std::size_t bytes) override;
  void release(Address address) noexcept override;
  void run(const replay::Operation& operation) override;
  void flush_l2() override;
  void load_into_l2(Span span) override;
  void finish() override { call(); }
  void run_behind(const replay::Submission& submission, const replay::Copy& copy) override;
  std::vector<replay::Fingerprint> fingerprints(std::span<const Span> spans) override;
  std::vector<replay::Fingerprint> remote_fingerprints(std::span<const Span> spans) override {
    return fingerprints(spans);
  }
  void combine(std::span<const replay::Combination> combinations) override;
  std::vector<std::size_t> find_pointers(std::span<const Span> spans,
                                         std::span<const Span> targets) override;

  std::size_t capacity() override { return ranges; }
  void begin(std::size_t count) override;
  bool begin_counting_host_writes(std::size_t count) override;
  void start_pass() override;
  bool stop_pass() override;
  std::vector<Counters> read(std::span<const std::size_t> indices) override;
  void begin_sampling(double longest_kernel_s) override;
  replay::CodeProfile take_samples() override;
  void begin_counting_instructions() override;
  replay::CodeProfile take_instruction_counts() override;
  void end() noexcept override { held_ = in_pass_ = false; }
  void give_back() noexcept override { end(); }

  /// Addresses outside the allocations, and what the driver would say of them.
  std::map<Address, replay::Memory> strays;

 private:
  void call();
  [[nodiscard]] std::string pinned_bytes() const;

  std::size_t device_bytes_;
  std::deque<std::function<void()>> queue_;
  std::map<Address, std::vector<std::byte>> own_;
  std::vector<std::vector<std::byte>> released_;
  bool held_ = false, in_pass_ = false, counting_writes_ = false;
  std::size_t expected_ranges_ = 0;
  std::uint32_t last_digest_ = 0;
  std::vector<std::vector<std::uint32_t>> digests_;
};

}  // namespace kanalyze::test
