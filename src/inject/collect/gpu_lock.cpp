#include "inject/collect/gpu_lock.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <chrono>
#include <thread>

#include "replay/gpu.hpp"

namespace kanalyze::inject {
namespace {

Descriptor open_shared(const std::filesystem::path& path) {
  constexpr int flags = O_RDWR | O_CLOEXEC | O_NOFOLLOW;
  // In a sticky folder, Linux may refuse O_CREAT on another user's file although it is writable.
  Descriptor file(open(path.c_str(), flags | O_CREAT | O_EXCL, 0666));
  if (!file) return Descriptor(open(path.c_str(), flags));
  fchmod(file.get(), 0666);
  return file;
}

}  // namespace

GpuLock::GpuLock(const std::filesystem::path& file, double patience_s) : file_(open_shared(file)) {
  // With no lock to be had, go on: CUPTI itself reports counters that are taken.
  if (!file_) return;
  const auto start = std::chrono::steady_clock::now();
  struct flock whole{.l_type = F_WRLCK, .l_whence = SEEK_SET};
  while (fcntl(file_.get(), F_SETLK, &whole) != 0 && (errno == EAGAIN || errno == EACCES)) {
    if (std::chrono::steady_clock::now() - start > std::chrono::duration<double>(patience_s)) {
      fcntl(file_.get(), F_GETLK, &whole);
      throw replay::Refusal(
          "gpu_busy",
          "Process " + std::to_string(whole.l_pid) +
              " did not give up the GPU's counters. Resume or end it, or raise --replay-timeout.");
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

}  // namespace kanalyze::inject
