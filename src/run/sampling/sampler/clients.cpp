#include "run/sampling/sampler/clients.hpp"

#include <poll.h>

#include <algorithm>

#include "base/clock.hpp"

namespace kanalyze::run {

void Clients::serve(std::int64_t until_ns) {
  for (bool first = true;; first = false) {
    const bool hurry = first || empty() || want_flush() || expect_work_;
    const std::int64_t left_ns = hurry ? 0 : std::max<std::int64_t>(0, until_ns - now_ns());
    std::vector<pollfd> waiting = {{.fd = listener_.get(), .events = POLLIN}};
    for (const Client& client : clients_) waiting.push_back({client.socket.get(), POLLIN, 0});
    const timespec patience{left_ns / 1'000'000'000, left_ns % 1'000'000'000};
    if (ppoll(waiting.data(), waiting.size(), &patience, nullptr) <= 0 && !first) return;
    for (std::size_t i = clients_.size(); i-- > 0;) {
      if (waiting[i + 1].revents != 0 && !listen_to(clients_[i])) {
        clients_.erase(clients_.begin() + static_cast<std::ptrdiff_t>(i));
      }
    }
    if (waiting[0].revents != 0) admit();
  }
}

void Clients::admit() {
  Descriptor socket(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (!socket || !is_own_user(socket)) return;
  // A launcher that has been suspended loses samples, and holds up nobody else.
  const timeval patience{.tv_usec = 20'000};
  setsockopt(socket.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  clients_.push_back({std::move(socket)});
  greet();
}

bool Clients::listen_to(Client& client) {
  Request request = Request::pause;
  if (recv(client.socket.get(), &request, 1, 0) != 1) return false;
  if (request == Request::flush) {
    client.flushing = true;
  } else if (request == Request::expect_work) {
    expect_work_ = true;
  } else {
    client.mode = request;
  }
  return true;
}

bool Clients::want_samples() const {
  return std::ranges::count(clients_, Request::pause, &Client::mode) < std::ssize(clients_);
}

bool Clients::want_bursts() const {
  return std::ranges::count(clients_, Request::bursts, &Client::mode) > 0;
}

bool Clients::want_flush() const { return std::ranges::any_of(clients_, &Client::flushing); }

void Clients::announce(const SampleHeader& header) {
  header_ = header;
  greet();
}

void Clients::greet() {
  if (!header_) return;
  for (Client& client : clients_) {
    if (std::exchange(client.greeted, true)) continue;
    send_message(client.socket, Answer::ready,
                 {reinterpret_cast<const char*>(&*header_), sizeof *header_});
  }
}

void Clients::send(std::span<const CounterSample> samples) {
  constexpr std::size_t most_bytes = most_message_bytes / sizeof samples[0] * sizeof samples[0];
  const std::string_view bytes(reinterpret_cast<const char*>(samples.data()), samples.size_bytes());
  for (const Client& client : clients_) {
    if (client.mode == Request::pause) continue;
    for (std::size_t at = 0; at < bytes.size(); at += most_bytes) {
      if (!send_message(client.socket, Answer::samples, bytes.substr(at, most_bytes))) break;
    }
  }
}

void Clients::confirm_flush() {
  for (Client& client : clients_) {
    if (std::exchange(client.flushing, false)) send_message(client.socket, Answer::flushed);
  }
}

void Clients::fail(std::string_view reason) {
  // Closing a socket with a request unread would discard our answer.
  serve(0);
  for (const Client& client : clients_) send_message(client.socket, Answer::failed, reason);
  for (const std::int64_t end_ns = now_ns() + 200'000'000; !empty() && now_ns() < end_ns;) {
    confirm_flush();
    expect_work();
    serve(end_ns);
  }
}

}  // namespace kanalyze::run
