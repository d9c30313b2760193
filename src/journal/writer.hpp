#pragma once

#include <filesystem>
#include <mutex>
#include <span>
#include <string_view>

#include "base/descriptor.hpp"
#include "journal/format.hpp"

namespace kanalyze::journal {

/// Appends to this process's journal. Each block is in the file when `write` returns, so a crash
/// loses none. One that cannot be written (a full disk) is reported on stderr, and ends the file.
/// Safe to use from any thread.
class Writer {
 public:
  /// Creates the file and writes its `Process` record. Throws Error.
  explicit Writer(const std::filesystem::path& directory);

  void write(const Record& record);
  void write(std::span<const activity::Event> events);
  void write(Block type, std::string_view body);
  /// False once the file has ended early.
  [[nodiscard]] bool works();
  /// Writes Block::end or Block::resumed. Safe in a signal handler.
  void mark(Block type) noexcept;

 private:
  void append(std::string_view block);
  [[nodiscard]] bool put(std::string_view bytes, std::uint64_t offset) const;

  std::mutex mutex_;
  Descriptor file_;
  FileHeader header_{.bytes = sizeof(FileHeader)};
};

}  // namespace kanalyze::journal
