#include "model/names.hpp"

#include <algorithm>
#include <cctype>
#include <map>
#include <set>
#include <string_view>

#include "base/text.hpp"
#include "model/operations.hpp"

namespace kanalyze {
namespace {

constexpr std::size_t max_name_bytes = 60;
constexpr std::size_t max_mark_bytes = 24;
constexpr int max_marks = 3;

/// Quotes count, so that 'lambda0' is one word; so do the bytes of UTF-8 characters.
bool in_word(char c) {
  const auto byte = static_cast<unsigned char>(c);
  return byte >= 0x80 || std::isalnum(byte) != 0 || c == '_' || c == '\'' || c == '$';
}

/// Drops every `scope::`, but for the function around a lambda, which is all the name it has.
std::string without_scopes(std::string_view name) {
  constexpr std::string_view anonymous = "(anonymous namespace)::";
  std::string result;
  while (!name.empty()) {
    const std::size_t word = std::ranges::find_if_not(name, in_word) - name.begin();
    const std::string_view rest = name.substr(word);
    if (name.starts_with(anonymous)) {
      name.remove_prefix(anonymous.size());
    } else if (word > 0 && rest.starts_with("::") && !rest.starts_with("::'")) {
      name = rest.substr(2);
    } else {
      const std::size_t kept = std::max<std::size_t>(word, 1);
      result += name.substr(0, kept);
      name.remove_prefix(kept);
    }
  }
  return result;
}

/// "forall lambda at solver.cpp:12", if the function that has the lambda also launched it.
std::optional<std::string> placed_lambda(const std::string& kernel, const Origin* origin) {
  const auto owner = origin != nullptr && origin->file ? lambda_owner(kernel) : std::nullopt;
  if (!owner || origin->function.value_or("").find(*owner) == std::string::npos)
    return std::nullopt;
  const std::string wrapper =
      operation_name(kernel).value_or(without_scopes(kernel.substr(0, kernel.find('<'))));
  return elide(wrapper.substr(0, wrapper.find(' ')), max_mark_bytes) + " lambda at " +
         place_name(*origin->file, origin->line.value_or(0));
}

/// The start of a template instance says most; a generated name often differs at its end.
std::string shorten(const std::string& kernel, const Origin* origin) {
  if (const auto lambda = placed_lambda(kernel, origin)) return printable(*lambda);
  if (const auto operation = operation_name(kernel))
    return printable(elide(*operation, max_name_bytes));
  std::string name = printable(kernel);
  if (name.size() > max_name_bytes) name = without_scopes(name);
  if (name.size() <= max_name_bytes) return name;

  const std::size_t cut = name.find_last_of("<( ", max_name_bytes - 5);
  if (cut == std::string::npos || name.find('<') > cut) return elide(name, max_name_bytes);
  return name.substr(0, cut + 1) + "...>";
}

/// The word or sign of `kernel` that holds the byte at `position`.
std::string word_at(std::string_view kernel, std::size_t position) {
  std::size_t begin = position;
  std::size_t end = position;
  while (begin > 0 && in_word(kernel[begin - 1])) --begin;
  while (end < kernel.size() && in_word(kernel[end])) ++end;
  if (end - begin > max_mark_bytes) {
    // A generated name is one word, with its settings between underscores.
    begin = std::max(begin, position == 0 ? 0 : kernel.rfind('_', position - 1) + 1);
    end = std::min(end, kernel.find('_', position + 1));
  }
  if (begin == end) end = begin + 1;
  return elide(printable(kernel.substr(begin, end - begin)), max_mark_bytes);
}

/// From each different kernel to its short name.
using Names = std::map<std::string_view, std::string>;

/// Adds to names that clash the first word in which their kernels differ.
void mark_differences(Names& names) {
  std::map<std::string, std::vector<std::string_view>> kernels_by_name;
  for (const auto& [kernel, name] : names) kernels_by_name[name].push_back(kernel);
  for (const auto& [name, kernels] : kernels_by_name) {
    if (kernels.size() == 1) continue;
    // They are sorted, so what the first and the last share, all share.
    const std::string_view first = kernels.front();
    const std::size_t shared = std::ranges::mismatch(first, kernels.back()).in1 - first.begin();
    for (const auto kernel : kernels) {
      const std::string word = word_at(kernel, shared);
      if (!word.empty()) names[kernel] += " [" + word + "]";
    }
  }
}

void number_clashes(Names& names) {
  std::set<std::string> taken;
  std::map<std::string, int> clashes;
  for (auto& [kernel, name] : names) {
    const std::string base = name;
    while (!taken.insert(name).second) name = base + " #" + std::to_string(++clashes[base] + 1);
  }
}

}  // namespace

std::vector<std::string> short_names(const std::vector<std::string>& kernels,
                                     const std::vector<const Origin*>& origins) {
  Names names;
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    const std::string& kernel = kernels[i];
    if (const auto [entry, added] = names.try_emplace(kernel); added) {
      entry->second = shorten(kernel, i < origins.size() ? origins[i] : nullptr);
    }
  }
  for (int round = 0; round < max_marks; ++round) mark_differences(names);
  number_clashes(names);

  std::vector<std::string> result;
  result.reserve(kernels.size());
  for (const auto& kernel : kernels) result.push_back(names.at(kernel));
  return result;
}

std::string place_name(const std::string& file, std::int64_t line) {
  constexpr std::size_t max_bytes = 200;
  return elide(file.substr(file.rfind('/') + 1), max_bytes) + ":" + std::to_string(line);
}

}  // namespace kanalyze
