#pragma once

#include <cupti_activity.h>
#include <semaphore.h>

#include <atomic>
#include <bitset>
#include <mutex>
#include <span>

#include "base/clock.hpp"
#include "inject/core.hpp"
#include "inject/probes/trace/context_memory.hpp"
#include "inject/probes/trace/translator.hpp"

namespace kanalyze::inject {

/// Moves CUPTI's activity records to the journal as the program runs. It needs no permission.
class TraceProbe final : public Probe {
 public:
  explicit TraceProbe(Core& core);

  void start() override;
  void on_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) override;
  /// Waits a bounded time for the thread that collects CUPTI's buffers.
  void flush() override;
  void resume() override { sem_post(&wake_); }
  void finish() override { flush(); }
  [[nodiscard]] bool is_complete() const override { return flushed_; }

  /// Waits a bounded time until the records of finished work are in the journal.
  void catch_up();
  /// Stops or resumes the records of the GPU's work and memory.
  void set_tracing(bool on);

 private:
  template <class Work>
  void guarded(const Work& work) noexcept;
  void enable_records();
  void take_buffer(std::span<std::uint8_t> buffer);
  void on_context(CUpti_CallbackId id, CUcontext context);
  void on_mapping(CUpti_CallbackId id, const CUpti_CallbackData& call);
  void collect();
  void describe_new_devices();
  void mark(activity::Event event, std::int64_t time_ns = now_ns());

  Core& core_;
  journal::Writer& journal_;
  Translator translator_;
  std::mutex translating_;
  ContextMemory context_memory_;
  std::mutex devices_mutex_;
  std::bitset<256> used_devices_, described_devices_;

  sem_t wake_{}, finished_{};
  std::atomic<bool> started_ = false, finishing_ = false, flushed_ = false, stopped_ = false;
  std::atomic<std::uint32_t> own_thread_ = 0, rounds_ = 0;
  std::atomic<bool> tracing_ = true;
};

}  // namespace kanalyze::inject
