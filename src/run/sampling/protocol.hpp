// What kanalyze and a GPU's sampler say to each other. A message is one letter, then its body.
#pragma once

#include <sys/socket.h>
#include <unistd.h>

#include <cstddef>
#include <string>
#include <string_view>

#include "base/descriptor.hpp"

namespace kanalyze::run {

enum class Request : char {
  coarse = 'c',       ///< Sample, with no bursts for this client's sake.
  bursts = 'b',       ///< Sample, with bursts.
  expect_work = 'w',  ///< The program has started CUDA, so its first kernels are near.
  pause = 'p',        ///< This client needs no samples for now.
  flush = 'f',        ///< Send all samples up to now.
};

enum class Answer : char {
  ready = 'r',    ///< Sampling has begun. The body is a SampleHeader.
  samples = 's',  ///< CounterSamples.
  flushed = 'f',
  failed = 'e',  ///< The cause and the remedy, as text. The sampler then ends.
};

inline constexpr std::size_t most_message_bytes = 32 << 10;

template <class Kind>
bool send_message(const Descriptor& socket, Kind kind, std::string_view body = {}) {
  const std::string message = static_cast<char>(kind) + std::string(body);
  return TEMP_FAILURE_RETRY(send(socket.get(), message.data(), message.size(), MSG_NOSIGNAL)) > 0;
}

/// Any user can reach the socket, and counters can tell of another user's work.
inline bool is_own_user(const Descriptor& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         peer.uid == geteuid();
}

}  // namespace kanalyze::run
