#include "journal/writer.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <utility>

#include "base/clock.hpp"
#include "base/rank.hpp"
#include "base/threads.hpp"
#include "journal/codec.hpp"
#include "kanalyze/error.hpp"

namespace kanalyze::journal {
namespace {

template <class T>
std::string_view bytes_of(const T& first, std::size_t count = 1) {
  return {reinterpret_cast<const char*>(&first), count * sizeof first};
}

}  // namespace

Writer::Writer(const std::filesystem::path& directory) {
  const Process process{.pid = getpid(),
                        .rank = rank_from_environment(),
                        .world_size = world_size_from_environment(),
                        .start_ns = now_ns()};
  // The time keeps apart the programs that one pid runs through exec.
  const auto path = directory / fmt::format("{}-{}{}", process.start_ns, process.pid, extension);
  file_ = Descriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file_) throw Error("cannot create " + path.string() + ": " + std::strerror(errno));
  write(process);
}

void Writer::write(const Record& record) { write(Block::record, format_record(record)); }

void Writer::write(std::span<const activity::Event> events) {
  if (!events.empty()) write(Block::events, bytes_of(events.front(), events.size()));
}

void Writer::write(Block type, std::string_view body) {
  std::string block(bytes_of(BlockHeader{type, static_cast<std::uint32_t>(body.size())}));
  block += body;
  const NoCancellation undisturbed;
  const std::scoped_lock lock(mutex_);
  append(block);
}

bool Writer::works() {
  const std::scoped_lock lock(mutex_);
  return static_cast<bool>(file_);
}

void Writer::mark(Block type) noexcept {
  const NoCancellation undisturbed;
  // The signal may have interrupted this very thread in `write`.
  if (!lock_within(mutex_, 1000)) return;
  const std::int64_t time_ns = now_ns();
  const struct {
    BlockHeader header;
    activity::Event event;
  } block{{type, sizeof(activity::Event)},
          {.kind = activity::Kind::finish, .start_ns = time_ns, .end_ns = time_ns}};
  append(bytes_of(block));
  mutex_.unlock();
}

void Writer::append(std::string_view block) {
  if (!file_) return;
  const bool is_whole = put(block, std::exchange(header_.bytes, header_.bytes + block.size()));
  if (put(bytes_of(header_), 0) && is_whole) return;
  std::fprintf(stderr, "kanalyze: recording ends here (%s). Set TMPDIR to a folder with room.\n",
               std::strerror(errno));
  file_ = Descriptor();
}

bool Writer::put(std::string_view bytes, std::uint64_t offset) const {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(
        pwrite(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset)));
    if (written < 0) return false;
    bytes.remove_prefix(static_cast<std::size_t>(written));
    offset += static_cast<std::uint64_t>(written);
  }
  return true;
}

}  // namespace kanalyze::journal
