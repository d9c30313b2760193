#include "common/text.hpp"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <tuple>

namespace kanalyze {
namespace {

bool is_continuation(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U; }

/// The length of the first character when it is well-formed and harmless, else 0.
std::size_t harmless_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7F ? 1 : 0;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  const std::size_t length = 2U + (lead >= 0xE0 ? 1U : 0U) + (lead >= 0xF0 ? 1U : 0U);
  if (text.size() < length) return 0;
  unsigned code = lead & (0x7FU >> length);
  for (std::size_t i = 1; i < length; ++i) {
    if (!is_continuation(text[i])) return 0;
    code = (code << 6U) | (static_cast<unsigned char>(text[i]) & 0x3FU);
  }
  const bool overlong = (length == 3 && code < 0x800) || (length == 4 && code < 0x10000);
  const bool invalid = overlong || (code >= 0xD800 && code <= 0xDFFF) || code > 0x10FFFF;
  const bool control =
      code < 0xA0 || (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  return invalid || control ? 0 : length;
}

enum class Match : bool { whole, part };

/// Levenshtein distance, ignoring case, from `word` to all of `text` or to its closest part.
std::size_t edit_distance(std::string_view word, std::string_view text, Match match) {
  // Kernel names reach 512 KiB; their start is enough to rank them.
  word = word.substr(0, 256);
  text = text.substr(0, 4096);
  std::vector<std::size_t> row(word.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::size_t best = row.back();
  for (const unsigned char letter : text) {
    std::size_t diagonal = row[0];
    if (match == Match::whole) ++row[0];
    for (std::size_t i = 1; i < row.size(); ++i) {
      const bool same =
          std::tolower(static_cast<unsigned char>(word[i - 1])) == std::tolower(letter);
      const std::size_t cost = std::min({row[i] + 1, row[i - 1] + 1, diagonal + (same ? 0 : 1)});
      diagonal = row[i];
      row[i] = cost;
    }
    best = std::min(best, row.back());
  }
  return match == Match::whole ? row.back() : best;
}

}  // namespace

std::string printable(std::string_view text) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string result;
  while (!text.empty()) {
    const std::size_t length = harmless_length(text);
    if (length > 0) {
      result += text.substr(0, length);
    } else {
      const auto byte = static_cast<unsigned char>(text.front());
      result += {'\\', 'x', digits[byte >> 4U], digits[byte & 0xFU]};
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

std::string elide(std::string_view text, std::size_t max_bytes) {
  constexpr std::string_view mark = "...";
  if (text.size() <= max_bytes) return std::string(text);
  if (max_bytes <= mark.size()) return std::string(mark.substr(0, max_bytes));
  const std::size_t kept = max_bytes - mark.size();
  std::size_t head = kept - (kept / 3);
  std::size_t tail = text.size() - (kept / 3);
  while (head > 0 && is_continuation(text[head])) --head;
  while (tail < text.size() && is_continuation(text[tail])) ++tail;
  return std::string(text.substr(0, head)).append(mark).append(text.substr(tail));
}

std::vector<std::string> closest_first(std::string_view word, std::vector<std::string> candidates) {
  std::vector<std::tuple<std::size_t, std::size_t, std::string>> ranked;
  ranked.reserve(candidates.size());
  for (auto& name : candidates) {
    const std::size_t size = name.size();
    const std::size_t distance = edit_distance(word, name, Match::part);
    ranked.emplace_back(distance, size, std::move(name));
  }
  std::ranges::sort(ranked);
  std::ranges::transform(ranked, candidates.begin(),
                         [](auto& entry) { return std::move(std::get<2>(entry)); });
  return candidates;
}

std::optional<std::string> suggestion(std::string_view word,
                                      const std::vector<std::string>& candidates,
                                      std::optional<std::size_t> most_edits) {
  std::optional<std::string> best;
  std::size_t best_distance = most_edits.value_or(std::max<std::size_t>(2, word.size() / 3)) + 1;
  for (const auto& candidate : candidates) {
    const std::size_t distance = edit_distance(word, candidate, Match::whole);
    if (distance < best_distance) {
      best = candidate;
      best_distance = distance;
    }
  }
  return best;
}

std::string did_you_mean(std::string_view word, const std::vector<std::string>& candidates) {
  const auto best = suggestion(word, candidates);
  return best ? " Did you mean '" + *best + "'?" : "";
}

}  // namespace kanalyze
