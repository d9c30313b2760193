#include "report/json/scanner.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <nlohmann/json.hpp>
#include <system_error>

#include "kanalyze/error.hpp"
#include "report/json/limits.hpp"

namespace kanalyze::report {
namespace {

constexpr std::size_t block_bytes = std::size_t{1} << 16U;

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

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// The bytes that stand for themselves in a string.
constexpr auto plain_bytes = [] {
  std::array<bool, 256> plain{};
  for (std::size_t c = ' '; c <= '~'; ++c) plain[c] = c != '"' && c != '\\';
  return plain;
}();

/// from_chars also takes "01", "1.", ".5" and "-inf", which JSON does not.
bool has_json_digits(std::string_view number) {
  if (number.starts_with('-')) number.remove_prefix(1);
  if (number.empty() || !is_digit(number[0])) return false;
  if (number[0] == '0' && number.size() > 1 && is_digit(number[1])) return false;
  const std::size_t point = number.find('.');
  return point == number.npos || (point + 1 < number.size() && is_digit(number[point + 1]));
}

template <class T>
bool parse_whole(std::string_view text, T& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size();
}

}  // namespace

Scanner::Scanner(const std::filesystem::path& path)
    : file_(open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
  struct stat status = {};
  if (!file_ || fstat(file_.get(), &status) != 0) fail_with_errno();
  check_size(status.st_size);
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  read_more();
  check_encoding(rest_);
  if (rest_.starts_with(byte_order_mark)) rest_.remove_prefix(byte_order_mark.size());
}

bool Scanner::read_more() {
  if (ran_out_) return false;
  const std::size_t kept = rest_.size();
  if (kept > limits::token_bytes) {
    throw Error(fmt::format("one value is too large (the limit is {} MiB), so it is not a report.",
                            limits::token_bytes >> 20U));
  }
  if (rest_.data() != buffer_.data()) std::ranges::copy(rest_, buffer_.begin());
  buffer_.resize(kept + block_bytes);
  ssize_t count = 0;
  while ((count = read(file_.get(), buffer_.data() + kept, block_bytes)) < 0) {
    if (errno != EINTR) fail_with_errno();
  }
  rest_ = {buffer_.data(), kept + count};
  check_size(bytes_read_ += count);
  ran_out_ = count == 0;
  return !ran_out_;
}

bool Scanner::skip_spaces() {
  do {
    const char* next = rest_.data();
    const char* const end = next + rest_.size();
    while (next != end && (*next == ' ' || *next == '\n' || *next == '\r' || *next == '\t')) ++next;
    rest_ = {next, end};
  } while (rest_.empty() && read_more());
  return !rest_.empty();
}

/// The offset of the first byte from `start` on for which `holds` does not.
template <class Holds>
std::size_t Scanner::span(std::size_t start, Holds holds) {
  do {
    const char* const text = rest_.data();
    const std::size_t size = rest_.size();
    while (start < size && holds(text[start])) ++start;
  } while (start == rest_.size() && read_more());
  return start;
}

std::string_view Scanner::string() {
  const std::size_t plain = span(1, [](unsigned char c) { return plain_bytes[c]; });
  bool escaped = false;
  const std::size_t end = span(plain, [&](char c) {
    const bool inside = escaped || c != '"';
    escaped = !escaped && c == '\\';
    return inside;
  });
  if (end == rest_.size()) throw SyntaxError();
  std::string_view text = rest_.substr(1, end - 1);
  if (end != plain) {
    const auto json = nlohmann::json::parse(rest_.substr(0, end + 1), nullptr, false);
    if (!json.is_string()) throw SyntaxError();
    text = json.get_to(decoded_);
  }
  rest_.remove_prefix(end + 1);
  return text;
}

Token Scanner::word() {
  const std::size_t end = span(0, [](char c) {
    return is_digit(c) || (c >= 'a' && c <= 'z') || c == '.' || c == '-' || c == '+' || c == 'E';
  });
  const std::string_view text = rest_.substr(0, end);
  Token token = nullptr;
  if (has_json_digits(text)) {
    if (!parse_whole(text, token.emplace<std::int64_t>()) &&
        !parse_whole(text, token.emplace<double>())) {
      throw SyntaxError();
    }
  } else if (text == "true" || text == "false") {
    token = text == "true";
  } else if (text != "null") {
    throw SyntaxError();
  }
  rest_.remove_prefix(end);
  return token;
}

Token Scanner::value() {
  if (at_end()) throw SyntaxError();
  const char first = rest_.front();
  if (first == '"') return string();
  if (first != '{' && first != '[') return word();
  rest_.remove_prefix(1);
  return first == '{' ? Token(ObjectStart{}) : Token(ArrayStart{});
}

}  // namespace kanalyze::report
