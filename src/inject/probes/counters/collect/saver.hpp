// Saves a selected launch to a file.
#pragma once

#include "inject/probes/counters/collect/collector.hpp"
#include "saved/capture.hpp"

namespace kanalyze::inject {

/// Lives through the program's call that makes the launch. The context must be current.
///
/// A plain launch is saved around that call, and is not repeated. A graph cannot be stopped at a
/// node, so it runs untouched and is then replayed in a window. There this stands in for the
/// counters, whose one pass starts just before the launch and stops just after it.
class Saver final : private replay::Meter {
 public:
  /// Throws when the launch cannot be saved.
  Saver(CUcontext context, const replay::Submission& submission, const Collector::Shared& shared);

  /// Reports the outcome. Throws only replay::Corruption.
  void after(replay::Submission submission, bool succeeded);
  [[nodiscard]] CUcontext context() const { return context_; }

 private:
  void describe();
  void refuse_textures(std::string_view source);

  void start_pass() override;
  bool stop_pass() override;
  std::size_t capacity() override { return 1; }
  void begin(std::size_t /*ranges*/) override {}
  bool begin_counting_host_writes(std::size_t /*ranges*/) override { return false; }
  std::vector<Counters> read(std::span<const std::size_t> ranges) override {
    return std::vector<Counters>(ranges.size());
  }
  void begin_sampling(double /*longest_kernel_s*/) override {}
  replay::CodeProfile take_samples() override { return {}; }
  void begin_counting_instructions() override {}
  replay::CodeProfile take_instruction_counts() override { return {}; }
  void end() noexcept override {}
  void give_back() noexcept override {}

  CUcontext context_;
  Collector::Shared shared_;
  replay::Step step_;
  const replay::KernelLaunch& launch_ = std::get<replay::KernelLaunch>(step_.operation);
  CudaGpu gpu_;
  saved::Writer writer_;
  saved::Index index_;
  saved::Capture::Variables variables_;
  std::optional<saved::Capture> capture_;
  std::optional<replay::Recorder> recorder_;
};

}  // namespace kanalyze::inject
