#pragma once

#include <optional>

#include "cupti/instruction_counter.hpp"
#include "cupti/pc_sampler.hpp"
#include "cupti/range_profiler.hpp"
#include "device/counter_owner.hpp"
#include "device/device_setup.hpp"
#include "device/modules.hpp"
#include "replay/gpu.hpp"

namespace kanalyze::device {

/// One context's counters, through CUPTI. From `begin` it has the machine's turn at them.
class CuptiMeter final : public replay::Meter {
 public:
  using Replay = cupti::RangeProfiler::Replay;

  CuptiMeter(CUctx_st* context, DeviceSetup& setup, replay::Gpu& gpu, Modules& modules,
             CounterOwner& counters, Sink& output, double patience_s)
      : context_(context),
        setup_(setup),
        gpu_(gpu),
        modules_(modules),
        counters_(counters),
        output_(output),
        patience_s_(patience_s) {}
  CuptiMeter(const CuptiMeter&) = delete;
  CuptiMeter& operator=(const CuptiMeter&) = delete;
  ~CuptiMeter() override {
    counter_.reset();
    sampler_.reset();
    profiler_.reset();
    counters_.forget(context_);
  }

  std::size_t capacity() override;
  void begin(std::size_t ranges) override;
  bool begin_counting_host_writes(std::size_t ranges) override;
  void start_pass() override;
  bool stop_pass() override;
  std::vector<Counters> read(std::span<const std::size_t> ranges) override;
  void begin_sampling(double longest_kernel_s) override;
  replay::CodeProfile take_samples() override;
  void begin_counting_instructions() override;
  replay::CodeProfile take_instruction_counts() override;
  void end() noexcept override;
  void give_back() noexcept override;

  /// Whether it has kept the counters, and with them CUPTI's device memory.
  [[nodiscard]] bool has_turn() const { return counters_.has_turn(context_); }
  [[nodiscard]] bool is_wanted() const { return counters_.is_wanted(context_); }

  /// `begin` in two steps, between which the caller may fill the image with earlier passes.
  std::span<std::uint8_t> prepare(std::size_t ranges, Replay replay) {
    return prepare(setup_.schedule(), ranges, replay);
  }
  void configure(int first_pass);
  /// `read` in two steps. Throws unless CUPTI saw as many kernels as were run.
  std::span<const std::uint8_t> decode(std::size_t kernels);
  std::vector<Counters> evaluate(std::span<const std::size_t> ranges);

 private:
  template <class Call>
  auto reporting(Call call);
  std::span<std::uint8_t> prepare(const cupti::Schedule& schedule, std::size_t ranges,
                                  Replay replay);
  /// Replaces the profiler by a new one for the ranges that were last prepared.
  void enable(const cupti::Schedule& schedule, Replay replay);

  CUctx_st* context_;
  DeviceSetup& setup_;
  replay::Gpu& gpu_;
  Modules& modules_;
  CounterOwner& counters_;
  Sink& output_;
  double patience_s_;

  /// Kept between measurements: touching fresh pages costs as much as a pass.
  std::unique_ptr<std::uint8_t[]> buffer_;
  std::size_t buffer_bytes_ = 0;
  std::span<std::uint8_t> image_;
  std::size_t ranges_ = 0;
  std::size_t room_ = 0;  ///< The ranges that a profiler is enabled for.
  int first_pass_ = 0;
  static constexpr int most_retries = 30;
  int retries_left_ = most_retries;
  std::optional<cupti::RangeProfiler> profiler_;
  std::optional<cupti::PcSampler> sampler_;
  std::optional<cupti::InstructionCounter> counter_;
};

}  // namespace kanalyze::device
