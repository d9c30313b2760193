#include "cli/arguments.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

// std::regex overflows its stack on long arguments, and is slow to start.
#define CXXOPTS_NO_REGEX
#include <algorithm>
#include <charconv>
#include <cmath>
#include <cxxopts.hpp>
#include <iostream>

#include "common/text.hpp"
#include "kanalyze/error.hpp"

namespace kanalyze::cli {
namespace {

std::string long_name(const Option& option) {
  return option.names.substr(option.names.find(',') + 1);
}

/// The option that `spelling` ("-c" or "--launch-count") names.
const Option& find_option(const Syntax& syntax, const std::string& spelling,
                          const std::string& word) {
  std::vector<std::string> known;
  for (const auto& option : syntax.options) {
    known.push_back("--" + long_name(option));
    const bool is_short =
        spelling.size() == 2 && option.names.starts_with(spelling.substr(1) + ",");
    if (is_short || spelling == known.back()) return option;
  }
  const std::string typed = word.substr(0, word.find('='));
  std::string hint = typed.size() > 2 ? did_you_mean(typed, known) : "";
  const auto longer =
      std::ranges::find_if(known, [&](auto& name) { return name.starts_with(typed); });
  if (longer != known.end()) hint = " Did you mean '" + *longer + "'?";
  throw Error(fmt::format("unknown option '{}'.{} See '{} --help'.", printable(elide(typed, 100)),
                          hint, syntax.command));
}

/// Else "-strict" would be read as -s with the value "trict".
void refuse_single_dash(const Syntax& syntax, const std::string& word) {
  const std::string name = word.substr(1, word.find('=') - 1);
  if (std::ranges::count(syntax.options, name, long_name) == 0) return;
  throw Error(fmt::format("unknown option '-{0}'. Did you mean '--{0}'?", name));
}

struct Split {
  std::vector<std::string> options;  ///< Each as "--name" or "--name=value".
  std::vector<std::string> operands;
};

/// cxxopts cannot stop at the first operand, nor name a near miss, so this sorts the words first.
Split split(const Syntax& syntax, const std::vector<std::string>& words) {
  Split result;
  auto next = words.begin();
  const auto add = [&](const Option& option, std::optional<std::string> value) {
    const std::string name = "--" + long_name(option);
    if (option.value.empty() && value) throw Error(name + " takes no value.");
    if (!option.value.empty() && !value) {
      if (next == words.end())
        throw Error(fmt::format("{0} needs a value: {0} {1}", name, option.value));
      value = *next++;
    }
    result.options.push_back(value ? name + "=" + *value : name);
  };
  while (next != words.end()) {
    const std::string& word = *next++;
    if (word == "--") break;
    if (word.size() < 2 || word[0] != '-') {
      result.operands.push_back(word);
      if (syntax.runs_program) break;
    } else if (word[1] == '-') {
      const auto equals = word.find('=');
      add(find_option(syntax, word.substr(0, equals), word),
          equals == std::string::npos ? std::nullopt : std::optional(word.substr(equals + 1)));
    } else {
      refuse_single_dash(syntax, word);
      for (std::size_t i = 1; i < word.size(); ++i) {
        const Option& option = find_option(syntax, {'-', word[i]}, word);
        const bool attached = !option.value.empty() && i + 1 < word.size();
        add(option, attached ? std::optional(word.substr(i + 1)) : std::nullopt);
        if (attached) break;
      }
    }
  }
  result.operands.insert(result.operands.end(), next, words.end());
  return result;
}

cxxopts::Options parser_for(const Syntax& syntax) {
  cxxopts::Options parser(syntax.command, syntax.description + "\n");
  parser.custom_help(syntax.usage).set_width(100);
  for (const auto& option : syntax.options) {
    if (option.value.empty()) {
      parser.add_options()(option.names, option.help);
    } else {
      parser.add_options()(option.names, option.help, cxxopts::value<std::string>(), option.value);
    }
  }
  return parser;
}

Error bad_value(std::string_view name, const std::string& text, const std::string& wanted,
                const std::string& hint = "") {
  return Error(
      fmt::format("--{} takes {}, not '{}'.{}", name, wanted, printable(elide(text, 100)), hint));
}

/// The finite, non-negative number that starts `text`, and what follows it.
std::optional<std::pair<double, std::string>> leading_number(const std::string& text) {
  double value = 0;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || !std::isfinite(value) || value < 0) return std::nullopt;
  return std::pair(value, std::string(rest));
}

}  // namespace

Arguments::Arguments(const Syntax& syntax, const std::vector<std::string>& words)
    : usage_(fmt::format("Usage: {0} {1}\nSee '{0} --help'.", syntax.command, syntax.usage)) {
  Syntax complete = syntax;
  complete.options.push_back({"h,help", "", "Show this help"});
  Split sorted = split(complete, words);
  operands_ = std::move(sorted.operands);

  std::vector<const char*> argv = {""};
  for (const auto& word : sorted.options) argv.push_back(word.c_str());
  auto parser = parser_for(complete);
  const auto parsed = parser.parse(static_cast<int>(argv.size()), argv.data());
  for (const auto& given : parsed.arguments()) values_[given.key()].push_back(given.value());
  if (has("help")) {
    std::cout << parser.help() << syntax.epilogue;
    throw HelpShown();
  }
}

bool Arguments::has(std::string_view name) const { return values_.contains(name); }

std::optional<std::string> Arguments::text(std::string_view name) const {
  return has(name) ? std::optional(texts(name).back()) : std::nullopt;
}

std::vector<std::string> Arguments::texts(std::string_view name) const {
  const auto found = values_.find(name);
  if (found == values_.end()) return {};
  if (std::ranges::any_of(found->second, &std::string::empty)) {
    throw Error(fmt::format("--{} was given an empty value.", name));
  }
  return found->second;
}

std::vector<std::string> Arguments::list(std::string_view name) const {
  std::vector<std::string> items;
  for (const auto& value : texts(name)) {
    std::istringstream in(value);
    const std::size_t before = items.size();
    for (std::string item; std::getline(in >> std::ws, item, ',');) {
      item.erase(item.find_last_not_of(' ') + 1);
      if (!item.empty()) items.push_back(item);
    }
    if (items.size() == before) throw bad_value(name, value, "a list such as a,b");
  }
  return items;
}

std::optional<std::string> Arguments::choice(std::string_view name,
                                             const std::vector<std::string>& allowed) const {
  auto value = text(name);
  if (!value || std::ranges::find(allowed, *value) != allowed.end()) return value;
  throw bad_value(name, *value, fmt::format("one of {}", fmt::join(allowed, ", ")),
                  did_you_mean(*value, allowed));
}

std::optional<std::int64_t> Arguments::integer(std::string_view name, std::int64_t least) const {
  const auto value = text(name);
  return value ? std::optional(parse_integer(name, *value, least)) : std::nullopt;
}

std::optional<double> Arguments::number(std::string_view name) const {
  const auto value = text(name);
  if (!value) return std::nullopt;
  const auto parsed = leading_number(*value);
  if (!parsed || !parsed->second.empty()) throw bad_value(name, *value, "a number of 0 or more");
  return parsed->first;
}

std::optional<std::int64_t> Arguments::bytes(std::string_view name) const {
  const auto value = text(name);
  if (!value) return std::nullopt;
  if (auto parsed = leading_number(*value)) {
    auto& [size, unit] = *parsed;
    std::ranges::transform(unit, unit.begin(), [](unsigned char c) { return std::toupper(c); });
    for (const std::string prefix : {"", "K", "M", "G", "T"}) {
      const bool named = unit == prefix || unit == prefix + "B" || unit == prefix + "IB";
      if (named && size < 0x1p63) return static_cast<std::int64_t>(size);
      size *= 1024;
    }
  }
  throw bad_value(name, *value, "a size such as 512M or 16G");
}

std::vector<std::string> Arguments::operands(std::size_t least, std::size_t most) const {
  if (operands_.size() < least) throw Error("too few arguments.\n" + usage_);
  if (operands_.size() > most) {
    throw Error(fmt::format("unexpected argument '{}'.\n{}", printable(elide(operands_[most], 100)),
                            usage_));
  }
  return operands_;
}

std::int64_t parse_integer(std::string_view name, const std::string& text, std::int64_t least,
                           std::int64_t most) {
  std::int64_t value = 0;
  const char* end = text.data() + text.size();
  const auto [rest, error] = std::from_chars(text.data(), end, value);
  if (error == std::errc() && rest == end && value >= least && value <= most) return value;
  throw bad_value(name, text,
                  most == INT64_MAX ? fmt::format("a whole number of {} or more", least)
                                    : fmt::format("a whole number from {} to {}", least, most));
}

}  // namespace kanalyze::cli
