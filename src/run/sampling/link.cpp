#include "run/sampling/link.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/un.h>

#include <cstring>
#include <thread>

#include "base/threads.hpp"
#include "base/version.hpp"
#include "cupti/devices.hpp"
#include "kanalyze/error.hpp"
#include "launch/installation.hpp"
#include "launch/program.hpp"

namespace kanalyze::run {
namespace {

using namespace std::chrono_literals;

Error failure(const std::string& message) { return Error(message, exit_status::not_measured); }

/// An abstract name leaves no file behind, and binding it elects the launcher that starts a
/// sampler.
Descriptor open_socket(const std::string& uuid, decltype(&::connect) attach) {
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format("kanalyze-{}-{}-{}", version(), geteuid(), uuid)
      .copy(address.sun_path + 1, sizeof address.sun_path - 1);
  Descriptor result(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
  const bool attached =
      attach(result.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0;
  return attached ? std::move(result) : Descriptor();
}

/// It gets a session of its own and none of our streams, since it may outlive this launcher.
void start_sampler(const std::string& uuid, const Descriptor& listener) {
  std::vector<std::string> command = {launch::private_file("kanalyze_sampler"), uuid};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, listener.get(), STDIN_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
  const auto argv = launch::exec_list(command);
  const int cause = posix_spawn(nullptr, argv[0], &actions, &attributes, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (cause != 0)
    throw failure(fmt::format("{} did not start ({}).", argv[0], std::strerror(cause)));
}

}  // namespace

SamplerLink::SamplerLink(Device device, Request first) : device_(std::move(device)), first_(first) {
  connect();
}

void SamplerLink::connect() {
  for (int attempt = 0; attempt < 100; ++attempt) {
    const Descriptor listener = open_socket(device_.uuid, &bind);
    if (listener) listen(listener.get(), SOMAXCONN);
    socket_ = open_socket(device_.uuid, &::connect);
    if (listener) start_sampler(device_.uuid, listener);
    if (socket_ && is_own_user(socket_)) return ask(first_);
    std::this_thread::sleep_for(10ms);
  }
  throw failure("Another program holds the name of the sampler's socket. 'ss -xp' shows which.");
}

std::optional<std::string> SamplerLink::next_message(std::chrono::milliseconds patience) {
  pollfd waiting{.fd = socket_.get(), .events = POLLIN};
  if (poll(&waiting, 1, static_cast<int>(patience.count())) <= 0) return std::nullopt;
  std::string message(most_message_bytes + 1, '\0');
  message.resize(std::max<ssize_t>(0, recv(socket_.get(), message.data(), message.size(), 0)));
  if (message.starts_with(static_cast<char>(Answer::failed))) throw failure(message.substr(1));
  return message;
}

SampleHeader SamplerLink::await_start() {
  // A sampler whose last client has just left ends without a word.
  for (int attempt = 0; attempt < 3; ++attempt) {
    if (attempt > 0) connect();
    const auto message = next_message(60s);
    if (!message)
      throw failure("The sampler did not start within a minute. Run 'kanalyze doctor'.");
    SampleHeader header;
    if (message->size() != 1 + sizeof header) continue;
    std::memcpy(&header, message->data() + 1, sizeof header);
    return header;
  }
  throw failure("The sampler crashed as it started. Run 'kanalyze doctor'.");
}

std::optional<Answer> SamplerLink::receive(std::chrono::milliseconds patience, const Taker& taker) {
  const auto message = next_message(patience);
  if (!message) return std::nullopt;
  if (message->empty()) throw failure("The sampler was ended, or crashed.");
  const auto answer = static_cast<Answer>(message->front());
  if (answer == Answer::samples) {
    std::vector<CounterSample> samples((message->size() - 1) / sizeof(CounterSample));
    std::memcpy(samples.data(), message->data() + 1, samples.size() * sizeof(CounterSample));
    taker(samples);
  }
  return answer;
}

std::vector<Device> visible_gpus() {
  const QuietScope quiet;  // The driver starts threads.
  std::vector<Device> gpus(cupti::device_count());
  for (int ordinal = 0; Device& gpu : gpus) gpu = cupti::describe_device(ordinal++);
  return gpus;
}

}  // namespace kanalyze::run
