#include "device/cupti_meter.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <cmath>
#include <thread>

#include "base/log.hpp"
#include "cupti/libraries.hpp"
#include "replay/settings.hpp"

namespace kanalyze::device {

/// Runs a CUPTI call. An error with a known cause, such as no permission, is the run's failure too.
template <class Call>
auto CuptiMeter::reporting(Call call) {
  try {
    return call();
  } catch (const cupti::ApiError& error) {
    if (error.code() != "cupti_error") output_.fail(error.code(), error.what());
    throw;
  }
}

std::size_t CuptiMeter::capacity() {
  // CUPTI takes about 1.1 MB of device memory a range, and for `sol` 0.9 MB on the host. At this
  // many, starting the passes is about a twentieth of the cost.
  constexpr std::size_t most_ranges = 320;
  return std::clamp<std::size_t>(gpu_.free_bytes() / (2 * replay::mebibyte), 1, most_ranges);
}

void CuptiMeter::enable(const cupti::Schedule& schedule, Replay replay) {
  profiler_.reset();
  reporting([&] { profiler_.emplace(context_, schedule, replay, room_); });
}

std::span<std::uint8_t> CuptiMeter::prepare(const cupti::Schedule& schedule, std::size_t ranges,
                                            Replay replay) {
  counters_.take(context_, setup_.device().uuid, patience_s_);
  const LoggedTime time("preparing the counter data");
  if (!profiler_ || !profiler_->serves(schedule, replay, ranges)) {
    // Room takes memory, and enabling again takes time. So one that is outgrown grows a lot.
    const bool outgrown = profiler_ && ranges > room_;
    room_ = outgrown ? std::max(ranges, capacity()) : ranges;
    enable(schedule, replay);
  }
  const std::size_t bytes = profiler_->image_bytes(ranges);
  if (bytes > buffer_bytes_) {
    buffer_.reset();
    buffer_bytes_ = 0;
    buffer_ = std::make_unique_for_overwrite<std::uint8_t[]>(bytes);
    buffer_bytes_ = bytes;
    // Huge pages make the first touch of some hundred megabytes cheaper.
    constexpr std::size_t page_bytes = 65536;
    const replay::Address first_page =
        (replay::address_of(buffer_.get()) / page_bytes + 1) * page_bytes;
    if (bytes > page_bytes) {
      madvise(replay::host_pointer(first_page), bytes - page_bytes, MADV_HUGEPAGE);
    }
  }
  image_ = {buffer_.get(), bytes};
  ranges_ = ranges;
  profiler_->clear(image_);
  return image_;
}

void CuptiMeter::configure(int first_pass) {
  first_pass_ = first_pass;
  reporting([&] { profiler_->configure(image_, first_pass); });
}

void CuptiMeter::begin(std::size_t ranges) {
  prepare(ranges, Replay::by_caller);
  configure(0);
}

bool CuptiMeter::begin_counting_host_writes(std::size_t ranges) {
  const cupti::Schedule* schedule = setup_.host_write_schedule();
  if (schedule == nullptr) return false;
  prepare(*schedule, ranges, Replay::by_caller);
  configure(0);
  return true;
}

void CuptiMeter::start_pass() {
  const LoggedTime time("starting a pass");
  // The counters of a killed process come free a little after its lock. The patience is not renewed
  // after a holder that stays, such as DCGM.
  for (; retries_left_ > 0; --retries_left_) {
    try {
      profiler_->start();
      retries_left_ = most_retries;
      return;
    } catch (const cupti::ApiError& error) {
      if (error.code() != "counters_busy") break;
    }
    const cupti::Schedule& schedule = profiler_->schedule();
    const Replay replay = profiler_->replay();
    profiler_.reset();
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    enable(schedule, replay);
    configure(first_pass_);
  }
  reporting([&] { profiler_->start(); });
}

bool CuptiMeter::stop_pass() {
  const LoggedTime time("stopping a pass");
  gpu_.finish();
  setup_.check_clock();
  return reporting([&] { return profiler_->stop(); });
}

std::span<const std::uint8_t> CuptiMeter::decode(std::size_t kernels) {
  const LoggedTime time("decoding");
  const std::size_t seen = profiler_->decode();
  if (seen != kernels) {
    throw replay::Refusal(replay::replay_failed,
                          fmt::format("CUPTI measured {} kernels where {} were launched, so its "
                                      "counters cannot be assigned. Try --replay-mode kernel. Run "
                                      "'kanalyze doctor' to check the versions.",
                                      seen, kernels));
  }
  setup_.finish_checks();
  return image_;
}

std::vector<Counters> CuptiMeter::evaluate(std::span<const std::size_t> ranges) {
  const LoggedTime time("evaluating");
  std::vector<Counters> counters;
  counters.reserve(ranges.size());
  for (const std::size_t range : ranges) {
    counters.push_back(setup_.chip().evaluate(profiler_->schedule(), image_, range));
  }
  return counters;
}

std::vector<Counters> CuptiMeter::read(std::span<const std::size_t> ranges) {
  decode(ranges_);
  return evaluate(ranges);
}

void CuptiMeter::begin_sampling(double longest_kernel_s) {
  const LoggedTime time("starting PC sampling");
  counters_.take(context_, setup_.device().uuid, patience_s_);
  profiler_.reset();
  // An H100 drops samples when they come faster than about every 128 cycles, and the longest
  // kernel's must fit the buffer.
  constexpr double most_samples = 1e6;
  const Device& device = setup_.device();
  const double sm_cycles =
      longest_kernel_s * static_cast<double>(device.max_sm_clock_hz * device.sm_count);
  const double log2_period =
      std::clamp(std::ceil(std::log2(1 + (sm_cycles / most_samples))), 8.0, 31.0);
  sampler_.emplace(context_, static_cast<unsigned>(log2_period));
}

replay::CodeProfile CuptiMeter::take_samples() {
  const auto [samples, dropped] = sampler_->take();
  std::map<std::string, std::pair<std::uint64_t, std::map<std::int64_t, Instruction>>> functions;
  for (const cupti::PcSamples& pc : samples) {
    for (const auto& [stall, count] : pc.by_stall) {
      if (count == 0) continue;
      auto& [cubin, instructions] = functions[pc.function];
      cubin = pc.cubin;
      instructions[static_cast<std::int64_t>(pc.offset)].stalls[stall] += count;
    }
  }
  replay::CodeProfile profile{.dropped_samples = dropped};
  for (auto& [name, function] : functions) {
    auto& added = profile.functions.emplace_back(journal::FunctionProfile{
        name, modules_.file_of(static_cast<std::uint32_t>(function.first))});
    for (auto& [offset, sampled] : function.second)
      added.instructions.push_back({.offset = offset, .stalls = std::move(sampled.stalls)});
  }
  return profile;
}

void CuptiMeter::begin_counting_instructions() {
  const LoggedTime time("starting to count instructions");
  counters_.take(context_, setup_.device().uuid, patience_s_);
  sampler_.reset();
  profiler_.reset();
  counter_.emplace(context_, setup_.device().ordinal, setup_.device().chip);
}

replay::CodeProfile CuptiMeter::take_instruction_counts() {
  const LoggedTime time("counting instructions");
  gpu_.finish();
  replay::CodeProfile profile;
  for (const auto& [name, function] : counter_->take()) {
    auto& added = profile.functions.emplace_back(
        journal::FunctionProfile{name, modules_.file_of(function.cubin)});
    for (const auto& [offset, counts] : function.instructions)
      added.instructions.push_back({.offset = offset, .counts = counts});
  }
  return profile;
}

void CuptiMeter::end() noexcept {
  counter_.reset();
  sampler_.reset();
  // An enabled profiler keeps the counters from other processes, but enabling it again takes
  // 150 ms. So a process that has the GPU to itself keeps its turn until someone asks.
  const bool keep = profiler_ && profiler_->between_measurements() && !setup_.is_shared() &&
                    !is_wanted() && !counters_.stands_by();
  if (!keep) give_back();
}

void CuptiMeter::give_back() noexcept {
  const LoggedTime time("giving the counters back");
  profiler_.reset();
  counters_.give_back(context_);
}

}  // namespace kanalyze::device
