#include "launch/signals.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <system_error>

namespace kanalyze::launch {
namespace {

constexpr std::array passed_on = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};

bool ignored(int number) {
  struct sigaction action{};
  return sigaction(number, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

/// A signal does not say whether it was sent to us or to our process group (Ctrl-C, mpirun,
/// Jupyter). The witness is an idle member of the group, and tells whether it got one too.
[[noreturn]] void witness_main(int socket) {
  // Under our own name, `pkill kanalyze` would look like a signal to the group.
  prctl(PR_SET_NAME, "signal-witness");
  std::memset(program_invocation_name, ' ', std::strlen(program_invocation_name));
  for (int number = 0; read(socket, &number, sizeof number) == sizeof number;) {
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, number);
    const timespec patience{.tv_nsec = 50'000'000};  // Senders reach the members one by one.
    const bool seen = sigtimedwait(&wanted, nullptr, &patience) == number;
    send(socket, &seen, sizeof seen, MSG_NOSIGNAL);
  }
  _exit(0);
}

}  // namespace

Signals::Signals() {
  sigemptyset(&held_);
  for (const int number : passed_on) {
    if (!ignored(number)) sigaddset(&held_, number);
  }
  // A closed pipe or a file size limit then shows as a failed write.
  for (const int number : {SIGCHLD, SIGPIPE, SIGXFSZ}) sigaddset(&held_, number);
  queue_ = Descriptor(signalfd(-1, &held_, SFD_NONBLOCK | SFD_CLOEXEC));
  if (!queue_) throw std::system_error(errno, std::generic_category(), "cannot watch for signals");
  pthread_sigmask(SIG_BLOCK, &held_, &mask_before_);
  // With SIGCHLD ignored, the kernel would throw the program's exit status away.
  const struct sigaction by_default{};
  sigaction(SIGCHLD, &by_default, &child_action_before_);
  start_witness();
}

Signals::~Signals() {
  if (witness_ > 0 && waitpid(witness_, nullptr, WNOHANG) == 0) {
    kill(witness_, SIGKILL);
    waitpid(witness_, nullptr, 0);
  }
  for (signalfd_siginfo late{}; read(queue_.get(), &late, sizeof late) > 0;) {
  }
  restore();
}

void Signals::start_witness() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  witness_socket_ = Descriptor(ends[0]);
  const Descriptor far_end(ends[1]);
  const timeval patience{.tv_sec = 2};
  setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  witness_ = fork();
  if (witness_ != 0) return;
  close(ends[0]);
  witness_main(ends[1]);
}

bool Signals::witnessed(int number) const {
  bool seen = false;
  return send(witness_socket_.get(), &number, sizeof number, MSG_NOSIGNAL) > 0 &&
         read(witness_socket_.get(), &seen, sizeof seen) > 0 && seen;
}

std::optional<Signals::Received> Signals::wait(std::chrono::milliseconds patience) {
  pollfd ready{.fd = queue_.get(), .events = POLLIN};
  poll(&ready, 1, static_cast<int>(patience.count()));
  for (signalfd_siginfo info{}; read(queue_.get(), &info, sizeof info) > 0;) {
    const int number = static_cast<int>(info.ssi_signo);
    if (number == SIGCHLD || number == SIGPIPE || number == SIGXFSZ) continue;
    return Received{number, witnessed(number)};
  }
  return std::nullopt;
}

void Signals::restore() const noexcept {
  sigaction(SIGCHLD, &child_action_before_, nullptr);
  pthread_sigmask(SIG_SETMASK, &mask_before_, nullptr);
}

}  // namespace kanalyze::launch
