#include "report/wording/phrases.hpp"

#include <algorithm>

namespace kanalyze::report {

void Phrases::add(std::string phrase) {
  if (!phrase.empty()) phrases_.push_back(std::move(phrase));
}

void Phrases::add(Number value, std::string (*word)(Number), std::string_view pattern) {
  if (value) add(std::string(pattern).replace(pattern.find("{}"), 2, word(value)));
}

std::string Phrases::joined(std::string_view separator) const {
  std::string text;
  for (const std::string& phrase : phrases_) text.append(text.empty() ? "" : separator) += phrase;
  return text;
}

std::string spaced(std::string name) {
  std::ranges::replace(name, '_', ' ');
  return name;
}

std::string capitals(std::string text) {
  for (char& c : text) {
    if (c >= 'a' && c <= 'z') c = static_cast<char>(c - 'a' + 'A');
  }
  return text;
}

std::string unit_name(const std::string& name) {
  if (name == "tensor_16bit") return "tensor FP16 or BF16";
  for (const std::string word : {"tensor", "compute"}) {
    if (name.starts_with(word)) return word + capitals(spaced(name.substr(word.size())));
  }
  return capitals(spaced(name));
}

}  // namespace kanalyze::report
