#pragma once

#include <cstddef>
#include <filesystem>
#include <iterator>
#include <string_view>
#include <vector>

#include "common/descriptor.hpp"

namespace kanalyze::report {

/// A file or pipe, read in blocks within the size limits. Errors carry the cause without the path.
class Input {
 public:
  explicit Input(const std::filesystem::path& path);

  /// A single-pass iterator. The default one is the end.
  class Iterator {
   public:
    using iterator_category = std::input_iterator_tag;
    using value_type = char;
    using difference_type = std::ptrdiff_t;
    using pointer = const char*;
    using reference = const char&;

    explicit Iterator(Input* input = nullptr) : input_(input) {}
    reference operator*() const { return *next_; }
    Iterator& operator++() {
      ++next_;
      return *this;
    }
    /// Only a comparison with the end has a meaning. It reads the next block when one is due.
    bool operator==(const Iterator& /*end*/) const { return next_ == end_ && !refill(); }

   private:
    bool refill() const;

    Input* input_;
    mutable const char* next_ = nullptr;
    mutable const char* end_ = nullptr;
  };

  /// Tells that the parser finished a token, which restarts the count of the token's size.
  void token_read() { token_bytes_ = 0; }
  [[nodiscard]] bool ended() const { return ended_; }
  [[nodiscard]] std::size_t bytes_read() const { return bytes_read_; }

 private:
  std::string_view next_block();

  Descriptor file_;
  std::vector<char> block_ = std::vector<char>(std::size_t{1} << 16U);
  std::size_t bytes_read_ = 0, token_bytes_ = 0;
  bool ended_ = false;
};

}  // namespace kanalyze::report
