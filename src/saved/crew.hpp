// Threads that compress, expand and compare chunks, while the caller copies to or from the GPU.
#pragma once

#include <algorithm>
#include <atomic>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "base/threads.hpp"
#include "replay/operation.hpp"

namespace kanalyze::saved {

class Crew {
 public:
  /// Beyond this, copying to or from the GPU is the slower side.
  static constexpr std::size_t most_workers = 8;
  using Work = std::function<void(std::size_t item, std::size_t worker)>;

  Crew() = default;
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;
  ~Crew() { join(); }

  /// Waits for the earlier work, and starts `work` for each item below `count`.
  void start(std::size_t count, Work work) {
    wait();
    work_ = std::move(work);
    next_ = 0;
    const std::size_t cores = std::max(std::thread::hardware_concurrency(), 1U);
    for (std::size_t worker = 0; worker < std::min({count, cores, most_workers}); ++worker)
      threads_.push_back(quiet_thread([this, count, worker] { run(count, worker); }));
  }

  /// Throws what the work has thrown.
  void wait() {
    join();
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

 private:
  void run(std::size_t count, std::size_t worker) noexcept {
    try {
      for (std::size_t item = next_++; item < count; item = next_++) work_(item, worker);
    } catch (...) {
      next_ = count;
      const std::scoped_lock lock(mutex_);
      failure_ = std::current_exception();
    }
  }

  void join() {
    for (auto& thread : threads_) thread.join();
    threads_.clear();
  }

  Work work_;
  std::atomic<std::size_t> next_ = 0;
  std::mutex mutex_;
  std::exception_ptr failure_;
  std::vector<std::thread> threads_;
};

/// Room on the host for some chunks of device memory. It is all the host memory that they take.
class Batch {
 public:
  static constexpr std::size_t capacity_bytes = std::size_t{32} << 20U;
  struct Slot {
    std::size_t item = 0;
    replay::Span span;
    std::span<std::byte> bytes;
  };

  /// Makes room for the spans from `first` on, as far as they fit, and returns the next one.
  std::size_t take(std::span<const replay::Span> spans, std::size_t first) {
    slots_.clear();
    for (std::size_t used = 0; first < spans.size() && used + spans[first].bytes <= capacity_bytes;
         ++first) {
      slots_.push_back({first, spans[first], {&buffer_[used], spans[first].bytes}});
      used += (spans[first].bytes + 15) / 16 * 16;
    }
    return first;
  }

  [[nodiscard]] const std::vector<Slot>& slots() const { return slots_; }

 private:
  std::unique_ptr<std::byte[]> buffer_ =
      std::make_unique_for_overwrite<std::byte[]>(capacity_bytes);
  std::vector<Slot> slots_;
};

}  // namespace kanalyze::saved
