#include "survey/journal.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstring>

#include "capture/codec.hpp"
#include "capture/rank.hpp"
#include "kanalyze/error.hpp"

namespace kanalyze::survey {
namespace {

bool write_all(int file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(file, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(static_cast<std::size_t>(written));
  }
  return true;
}

}  // namespace

std::int64_t now_ns() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

JournalWriter::JournalWriter(const std::filesystem::path& folder) {
  // Named by time first, so that the files sort in the order the processes started.
  const auto path = folder / fmt::format("{:020}-{}{}", now_ns(), getpid(), journal_extension);
  file_ = Descriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600));
  if (!file_) throw Error("cannot create " + path.string() + ": " + std::strerror(errno));
  write(capture::Process{.pid = getpid(),
                         .rank = capture::rank_from_environment(),
                         .world_size = capture::world_size_from_environment()});
}

void JournalWriter::write(const capture::Record& record) {
  write(Block::record, capture::format_record(record));
}

void JournalWriter::write(std::span<const activity::Event> events) {
  if (events.empty()) return;
  write(Block::events, {reinterpret_cast<const char*>(events.data()), events.size_bytes()});
}

void JournalWriter::write(Block type, std::string_view body) {
  const BlockHeader header{type, static_cast<std::uint32_t>(body.size())};
  const std::scoped_lock lock(mutex_);
  if (!file_) return;
  if (write_all(file_.get(), {reinterpret_cast<const char*>(&header), sizeof header}) &&
      write_all(file_.get(), body)) {
    return;
  }
  std::fprintf(stderr, "kanalyze: the survey ends here (%s). Set TMPDIR to a folder with room.\n",
               std::strerror(errno));
  file_ = Descriptor();
}

}  // namespace kanalyze::survey
