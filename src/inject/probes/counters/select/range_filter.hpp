#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "inject/probes/counters/select/nvtx_ranges.hpp"
#include "kanalyze/options.hpp"

namespace kanalyze::inject {

/// The ranges around a call, and what --nvtx-include and --nvtx-exclude make of them.
struct Scope {
  std::vector<NvtxRange> ranges;
  /// How many of them were open before the graph's capture began. These exclude nothing, since
  /// programs capture during their warm-up what they launch after it.
  std::size_t before_capture = 0;
  bool included = true, excluded = false;

  [[nodiscard]] bool is_inside() const { return included && !excluded; }
  auto operator<=>(const Scope&) const = default;
};

/// Safe to use from any thread.
class RangeFilter {
 public:
  /// Says whether a pattern that starts with "regex:" matches a name.
  using Matcher = std::function<bool(const std::string& pattern, const std::string& name)>;

  RangeFilter(const Options& options, Matcher matcher)
      : options_(options), matcher_(std::move(matcher)) {}

  [[nodiscard]] bool has_patterns() const {
    return !options_.nvtx_include.empty() || !options_.nvtx_exclude.empty();
  }
  Scope judge(std::vector<NvtxRange> ranges, std::size_t before_capture = 0);
  /// The scope of a graph's node, which was captured in one scope and is launched in another.
  Scope join(Scope launch, const Scope& capture);

 private:
  bool matches(const std::vector<std::string>& patterns, const std::vector<NvtxRange>& ranges);
  bool finds(const std::string& pattern, const std::string& name);

  const Options& options_;
  Matcher matcher_;
  std::mutex mutex_;
  std::map<std::pair<const std::string*, std::string>, bool> answers_;
};

}  // namespace kanalyze::inject
