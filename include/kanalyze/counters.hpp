#pragma once

#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace kanalyze {

/// A measured or derived value. Empty means unknown, and is null in files.
using Number = std::optional<double>;

/// Raw counter values by CUPTI metric name, in the order they were collected.
/// Names are shared between instances, since a report repeats them for every launch.
class Counters {
 public:
  using Entry = std::pair<std::string_view, Number>;

  /// Adds or replaces a value. NaN and infinities are stored as unknown.
  void set(std::string_view name, Number value);
  /// Makes this the counter at `index`, for filling a copy of similar counters in order: a name
  /// that is there already costs no search, and another drops those from `index` on.
  void refill(std::size_t index, std::string_view name, Number value);
  /// Keeps at most the first `count`.
  void truncate(std::size_t count);
  [[nodiscard]] Number get(std::string_view name) const;
  [[nodiscard]] bool contains(std::string_view name) const;

  [[nodiscard]] auto begin() const { return entries_.begin(); }
  [[nodiscard]] auto end() const { return entries_.end(); }
  [[nodiscard]] auto size() const { return entries_.size(); }
  [[nodiscard]] bool empty() const { return entries_.empty(); }
  bool operator==(const Counters&) const = default;

 private:
  std::vector<Entry> entries_;
};

}  // namespace kanalyze
