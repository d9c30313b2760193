// Writes and reads the file of a saved launch: a header, zstd frames, and their index as the last.
#pragma once

#include <atomic>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>

#include "base/descriptor.hpp"
#include "kanalyze/error.hpp"
#include "saved/index.hpp"

struct ZSTD_CCtx_s;
struct ZSTD_DCtx_s;

namespace kanalyze::saved {

/// What one thread keeps from frame to frame.
struct Workspace {
  std::shared_ptr<ZSTD_CCtx_s> compressor;
  std::shared_ptr<ZSTD_DCtx_s> expander;
  std::vector<std::byte> stored;
};

/// Its functions throw Error. The file is removed unless `finish` succeeds.
class Writer {
 public:
  /// Creates the file, which must be new, for its owner alone.
  explicit Writer(std::filesystem::path path);
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer();

  /// For any thread that blocks SIGXFSZ.
  Frame add(std::span<const std::byte> bytes, Workspace& workspace);
  /// For any thread.
  Frame add(std::span<const std::byte> bytes);
  void finish(const Index& index);

 private:
  void put(std::span<const std::byte> bytes, std::uint64_t offset) const;

  std::filesystem::path path_;
  Descriptor file_;
  std::atomic<std::uint64_t> end_;
  bool finished_ = false;
};

/// Its functions throw Error, naming the cause, and are safe to use from any thread.
class Reader {
 public:
  /// Checks the header and the index.
  explicit Reader(std::filesystem::path path);

  [[nodiscard]] const Index& index() const { return index_; }
  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::uint64_t file_bytes() const { return file_bytes_; }

  [[nodiscard]] std::string read(const Frame& frame) const;
  /// An absent frame stands for zeros.
  void read(const std::optional<Frame>& frame, std::span<std::byte> to, Workspace& workspace) const;
  /// Checks the sum of every frame.
  void verify() const;
  [[nodiscard]] Error damaged(std::string_view how) const;

 private:
  void get(std::span<std::byte> bytes, std::uint64_t offset) const;
  void check_index() const;

  std::filesystem::path path_;
  Descriptor file_;
  std::uint64_t file_bytes_ = 0;
  Index index_;
};

}  // namespace kanalyze::saved
