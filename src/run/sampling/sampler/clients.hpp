#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "model/sample.hpp"
#include "run/sampling/protocol.hpp"

namespace kanalyze::run {

/// The launchers that a sampler serves.
class Clients {
 public:
  explicit Clients(Descriptor listener) : listener_(std::move(listener)) {}

  /// Takes in clients and requests until then. Returns early for a flush, a sign of work, or when
  /// the last client has left.
  void serve(std::int64_t until_ns);

  [[nodiscard]] bool empty() const { return clients_.empty(); }
  [[nodiscard]] bool want_samples() const;
  [[nodiscard]] bool want_bursts() const;
  [[nodiscard]] bool want_flush() const;
  /// Whether one has announced work since the last call.
  bool expect_work() { return std::exchange(expect_work_, false); }

  /// Tells all clients, present and future, that sampling has begun.
  void announce(const SampleHeader& header);
  void send(std::span<const CounterSample> samples);
  void confirm_flush();
  void fail(std::string_view reason);

 private:
  struct Client {
    Descriptor socket;
    Request mode = Request::pause;
    bool greeted = false, flushing = false;
  };

  void admit();
  void greet();
  /// False when the client has left.
  bool listen_to(Client& client);

  Descriptor listener_;
  std::vector<Client> clients_;
  std::optional<SampleHeader> header_;
  bool expect_work_ = false;
};

}  // namespace kanalyze::run
