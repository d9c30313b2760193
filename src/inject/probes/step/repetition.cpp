#include "inject/probes/step/repetition.hpp"

#include <utility>

#include "inject/probes/origins/numbering.hpp"

namespace kanalyze::inject {
namespace {

// The step finder needs three. Tuning a kernel takes longer than the first time, but has no waits.
constexpr std::int64_t least_rounds = 3, least_rounds_ns = 50'000'000;
// For steps that differ in length, or in which the host never waits.
constexpr std::int64_t least_settled_ns = 1'000'000'000, least_settled_launches = 8;
constexpr std::size_t most_anchors = 65536;

}  // namespace

void Repetition::unsettle(std::int64_t time_ns) {
  settled_launch_ = launches_;
  settled_ns_ = time_ns;
  has_rounds_ = false;
}

void Repetition::allocated(int change, std::int64_t time_ns) {
  allocations_ += change;
  if (allocations_ <= most_allocations_) return;
  most_allocations_ = allocations_;
  unsettle(time_ns);
}

bool Repetition::stays_outside(std::int64_t time_ns) {
  if (launches_ == 0 || time_ns - last_launch_ns_ < least_settled_ns * outside_patience_)
    return false;
  outside_patience_ *= 2;
  return true;
}

bool Repetition::launches(std::uintptr_t kernel, std::int64_t time_ns) {
  ++launches_;
  last_launch_ns_ = time_ns;
  if (anchors_.size() > most_anchors) {
    anchors_.clear();
    kernels_.clear();
  }
  if (kernels_.insert(kernel).second) unsettle(time_ns);

  const bool follows_wait = std::exchange(waits_at_launch_, waits_) != waits_;
  const std::uint64_t before = mixed(follows_wait ? 1 : 0, std::exchange(last_kernel_, kernel));
  Anchor& anchor = anchors_[mixed(before, kernel)];
  const std::int64_t gap = launches_ - anchor.launch;
  if (anchor.launch == 0 || anchor.waits == waits_) {
    anchor.rounds = 0;
  } else if (anchor.rounds == 0 || gap != anchor.gap) {
    anchor.rounds = 1;
    anchor.since_ns = anchor.last_ns;
  } else {
    ++anchor.rounds;
  }
  anchor = {launches_, waits_, gap, anchor.rounds, anchor.since_ns, time_ns};
  has_rounds_ |= anchor.rounds >= least_rounds * rounds_patience_ &&
                 time_ns - anchor.since_ns >= least_rounds_ns * rounds_patience_ &&
                 launches_ - settled_launch_ >= 2 * gap;

  // After a wait the GPU is idle, so the trace is whole and a pause costs the program least.
  if (has_rounds_ && follows_wait) {
    rounds_patience_ *= 2;
  } else if (time_ns - settled_ns_ >= least_settled_ns * time_patience_ &&
             launches_ - settled_launch_ >= least_settled_launches * time_patience_) {
    time_patience_ *= 2;
  } else {
    return false;
  }
  has_rounds_ = false;
  return true;
}

}  // namespace kanalyze::inject
