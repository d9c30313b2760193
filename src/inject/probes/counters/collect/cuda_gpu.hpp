#pragma once

#include <functional>
#include <optional>

#include "device/memory_tools.hpp"
#include "inject/probes/counters/collect/watchdog.hpp"
#include "inject/probes/counters/program/program.hpp"

namespace kanalyze::inject {

/// One CUDA context as window replay sees it. The context must be current for every call.
class CudaGpu final : public replay::Gpu {
 public:
  CudaGpu(CUcontext context, int device, std::function<bool()> is_shared, ProgramState& program,
          Watchdog& watchdog);
  CudaGpu(const CudaGpu&) = delete;
  CudaGpu& operator=(const CudaGpu&) = delete;
  ~CudaGpu() override;

  /// Like wait_idle, but it does not throw: after a kernel has crashed, nothing runs any more.
  bool becomes_idle(double seconds);
  /// Call after a launch of the program's on `stream`, so that wait_idle can see it finish.
  void add_milestone(void* stream);
  /// Frees what `release` has left, unless the GPU is busy: freeing would wait for it.
  void free_copies();
  /// Frees what is kept from window to window.
  void give_back();
  [[nodiscard]] bool holds_memory() const { return scanner_ || l2_ || !released_.empty(); }

  std::vector<replay::Region> regions() override;
  std::optional<replay::Memory> identify(replay::Address address) override;
  bool wait_idle(double seconds) override;
  std::size_t free_bytes() override;
  bool is_shared() override { return is_shared_(); }
  std::optional<replay::Address> allocate(std::size_t bytes) override;
  void release(replay::Address address) noexcept override { released_.push_back(address); }
  void run(const replay::Operation& operation) override;
  void expect_slow_kernels(bool slow) noexcept override { watchdog_.stretch(slow ? 20 : 1); }
  void flush_l2() override;
  void load_into_l2(replay::Span span) override;
  void finish() override;
  void run_behind(const replay::Submission& submission, const replay::Copy& copy) override;
  std::vector<replay::Fingerprint> fingerprints(std::span<const replay::Span> spans) override;
  std::vector<replay::Fingerprint> remote_fingerprints(
      std::span<const replay::Span> spans) override;
  void combine(std::span<const replay::Combination> combinations) override {
    scanner().combine(combinations);
  }
  std::vector<std::size_t> find_pointers(std::span<const replay::Span> spans,
                                         std::span<const replay::Span> targets) override;

 private:
  bool synchronize(double seconds);
  void run_confined(const replay::KernelLaunch& launch);
  /// Forgets the milestones that have been reached, and tells whether there were any.
  bool pass_milestones();
  void free_released();
  device::MemoryScanner& scanner();
  device::L2Reader& l2();

  CUcontext context_;
  std::function<bool()> is_shared_;
  int device_;
  ProgramState& program_;
  Watchdog& watchdog_;
  bool reaches_pageable_ = false;
  bool was_stuck_ = false;
  CUstream stream_ = nullptr;

  std::optional<device::MemoryScanner> scanner_;
  std::optional<device::L2Reader> l2_;
  std::vector<replay::Address> released_;
  std::vector<CUevent> milestones_;
};

}  // namespace kanalyze::inject
