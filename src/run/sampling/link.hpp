#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <span>

#include "kanalyze/device.hpp"
#include "model/sample.hpp"
#include "run/sampling/protocol.hpp"

namespace kanalyze::run {

/// A connection to the process that samples one GPU. All of a user's launchers share that process:
/// the first starts it, and it ends when the last has left.
class SamplerLink {
 public:
  using Taker = std::function<void(std::span<const CounterSample>)>;

  /// Returns at once. Throws Error.
  SamplerLink(Device device, Request first);

  /// Waits until sampling has begun. Throws Error with the reason why it cannot.
  SampleHeader await_start();
  /// For any thread.
  void ask(Request request) const { send_message(socket_, request); }
  /// The kind of the next message, or nothing when none came in time. Throws Error when the sampler
  /// has failed.
  std::optional<Answer> receive(std::chrono::milliseconds patience, const Taker& taker);

 private:
  void connect();
  std::optional<std::string> next_message(std::chrono::milliseconds patience);

  Device device_;
  Request first_;
  Descriptor socket_;
};

/// The GPUs that a program started from here would see. Throws Error.
std::vector<Device> visible_gpus();

}  // namespace kanalyze::run
