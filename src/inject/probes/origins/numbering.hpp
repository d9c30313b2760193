#pragma once

#include <map>
#include <vector>

#include "journal/origin_tables.hpp"

namespace kanalyze::inject {

using journal::Entry;

/// Gives each distinct value the next entry of a table, and adds new ones to `unwritten`.
template <class Value>
class Numbering {
 public:
  explicit Numbering(std::vector<Value>& unwritten) : unwritten_(unwritten) {}

  Entry of(const Value& value) {
    const auto [found, is_new] = entries_.try_emplace(value, entries_.size() + 1);
    if (is_new) unwritten_.push_back(value);
    return found->second;
  }

 private:
  std::map<Value, Entry> entries_;
  std::vector<Value>& unwritten_;
};

/// One round of a hash over words: the multiplier is 2^64 over the golden ratio.
inline std::uint64_t mixed(std::uint64_t hash, std::uint64_t word) {
  hash = (hash ^ word) * 0x9E3779B97F4A7C15U;
  return hash ^ (hash >> 29U);
}

}  // namespace kanalyze::inject
