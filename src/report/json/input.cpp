#include "report/json/input.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <cerrno>
#include <system_error>

#include "kanalyze/error.hpp"
#include "report/json/limits.hpp"

namespace kanalyze::report {
namespace {

[[noreturn]] void fail_with_errno() {
  throw Error(std::generic_category().message(errno) + ". Give the path of a JSON report.");
}

void check_size(std::size_t bytes) {
  if (bytes <= limits::file_bytes) return;
  throw Error(fmt::format("it is too large (the limit is {} GiB). Record fewer launches with -c.",
                          limits::file_bytes >> 30U));
}

void check_encoding(std::string_view start) {
  if (start.starts_with("\x1f\x8b")) throw Error("it is compressed. Unpack it with gunzip first.");
  if (start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff")) {
    throw Error("it is UTF-16, and a report is UTF-8. Convert it with iconv -f utf-16 -t utf-8.");
  }
}

}  // namespace

Input::Input(const std::filesystem::path& path) : file_(open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
  struct stat status = {};
  if (!file_ || fstat(file_.get(), &status) != 0) fail_with_errno();
  check_size(status.st_size);
}

std::string_view Input::next_block() {
  if (ended_) return {};
  if (token_bytes_ > limits::token_bytes) {
    throw Error(fmt::format("one value is too large (the limit is {} MiB), so it is not a report.",
                            limits::token_bytes >> 20U));
  }
  ssize_t count = 0;
  while ((count = read(file_.get(), block_.data(), block_.size())) < 0) {
    if (errno != EINTR) fail_with_errno();
  }
  const std::string_view block(block_.data(), count);
  if (bytes_read_ == 0) check_encoding(block);
  bytes_read_ += block.size();
  token_bytes_ += block.size();
  ended_ = block.empty();
  check_size(bytes_read_);
  return block;
}

bool Input::Iterator::refill() const {
  const std::string_view block = input_ != nullptr ? input_->next_block() : std::string_view();
  next_ = block.data();
  end_ = next_ + block.size();
  return !block.empty();
}

}  // namespace kanalyze::report
