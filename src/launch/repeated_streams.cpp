#include "launch/repeated_streams.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstring>
#include <fstream>

#include "common/quiet_thread.hpp"
#include "kanalyze/error.hpp"
#include "launch/messages.hpp"

namespace kanalyze::launch {
namespace {

namespace fs = std::filesystem;

Error stream_error() {
  return Error(fmt::format("cannot set up the program's streams: {}.", std::strerror(errno)),
               exit_status::not_measured);
}

Descriptor open_stream(const fs::path& path, int flags) {
  Descriptor file(open(path.c_str(), flags | O_CLOEXEC, 0600));
  if (!file) throw stream_error();
  return file;
}

/// Waits until `descriptor` is ready, and returns false when `stop` comes first.
bool ready(int descriptor, short events, const Descriptor& stop) {
  std::array<pollfd, 2> both = {{{descriptor, events, 0}, {stop.get(), POLLIN, 0}}};
  return TEMP_FAILURE_RETRY(poll(both.data(), both.size(), -1)) > 0 && both[1].revents == 0;
}

}  // namespace

RepeatedStreams::RepeatedStreams(const fs::path& scratch)
    : recording_path_(scratch / "stdin"), errors_path_(scratch / "stderr") {}

RepeatedStreams::~RepeatedStreams() { stop_recording(); }

void RepeatedStreams::attach(Program& program) {
  if (std::exchange(is_first_, false)) {
    struct stat input{};
    fstat(STDIN_FILENO, &input);
    if (S_ISREG(input.st_mode)) input_start_ = lseek(STDIN_FILENO, 0, SEEK_CUR);
    if (S_ISFIFO(input.st_mode) || S_ISSOCK(input.st_mode)) start_recording();
  } else {
    stop_recording();
    if (const int cause = std::exchange(recording_error_, 0); cause != 0) {
      say(
          fmt::format("stdin could not be recorded ({}), so later runs get only a part of it. Read "
                      "it from a file, or set TMPDIR.",
                      std::strerror(cause)));
    }
    if (input_start_ >= 0) {
      lseek(STDIN_FILENO, input_start_, SEEK_SET);
    } else {
      input_ = open_stream(fs::exists(recording_path_) ? recording_path_ : "/dev/null", O_RDONLY);
    }
    output_ = open_stream("/dev/null", O_WRONLY);
    errors_ = open_stream(errors_path_, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND);
  }
  program.input = input_.get();
  program.output = output_.get();
  program.errors = errors_.get();
}

void RepeatedStreams::start_recording() {
  std::array<int, 2> ends{};
  stop_ = Descriptor(eventfd(0, EFD_CLOEXEC));
  if (!stop_ || pipe2(ends.data(), O_CLOEXEC) != 0) throw stream_error();
  input_ = Descriptor(ends[0]);
  relay_ = quiet_thread([this, to_program = Descriptor(ends[1]),
                         recording = open_stream(recording_path_, O_WRONLY | O_CREAT)]() mutable {
    relay(std::move(to_program), std::move(recording));
  });
}

void RepeatedStreams::stop_recording() {
  if (!relay_.joinable()) return;
  eventfd_write(stop_.get(), 1);
  relay_.join();
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): closing the pipe ends the program's input.
void RepeatedStreams::relay(Descriptor to_program, Descriptor recording) {
  // A pipe that is ready takes this much without blocking.
  std::array<char, PIPE_BUF> buffer{};
  while (ready(STDIN_FILENO, POLLIN, stop_)) {
    const ssize_t count = read(STDIN_FILENO, buffer.data(), buffer.size());
    if (count < 0 && errno == EAGAIN) continue;
    if (count <= 0) return;
    const auto size = static_cast<std::size_t>(count);
    errno = ENOSPC;  // The cause of a short write.
    if (recording_error_ == 0 && write(recording.get(), buffer.data(), size) != count) {
      recording_error_ = errno;
    }
    if (!ready(to_program.get(), POLLOUT, stop_)) return;
    if (write(to_program.get(), buffer.data(), size) != count) return;
  }
}

std::string RepeatedStreams::last_errors() const {
  constexpr std::streamoff most_bytes = 1000;
  std::ifstream in(errors_path_, std::ios::ate);
  in.seekg(std::max<std::streamoff>(0, in.tellg() - most_bytes));
  return {std::istreambuf_iterator<char>(in), {}};
}

}  // namespace kanalyze::launch
