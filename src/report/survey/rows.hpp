// Cutting a survey's lists to what fits a summary.
#pragma once

#include <span>
#include <vector>

#include "base/units.hpp"
#include "report/table.hpp"

namespace kanalyze::report {

/// The first `most` items, or `all`. The table's notes say how many the report has beyond them.
template <class Item>
std::span<const Item> first(const std::vector<Item>& items, std::size_t most, bool all,
                            Table& table) {
  if (all || items.size() <= most) return items;
  table.notes.push_back(format_count(static_cast<std::int64_t>(items.size() - most)) +
                        " more; 'kanalyze report FILE --all' shows them.");
  return {items.data(), most};
}

}  // namespace kanalyze::report
