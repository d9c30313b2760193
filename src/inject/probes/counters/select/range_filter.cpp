#include "inject/probes/counters/select/range_filter.hpp"

#include <algorithm>

namespace kanalyze::inject {

bool RangeFilter::finds(const std::string& pattern, const std::string& name) {
  constexpr std::size_t most_answers = 65536;
  const std::scoped_lock lock(mutex_);
  if (answers_.size() > most_answers) answers_.clear();
  const auto [answer, is_new] = answers_.try_emplace({&pattern, name});
  if (is_new) answer->second = matcher_(pattern, name);
  return answer->second;
}

bool RangeFilter::matches(const std::vector<std::string>& patterns,
                          const std::vector<NvtxRange>& ranges) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    if (!pattern.starts_with("regex:")) return nvtx_matches(pattern, ranges);
    return std::ranges::any_of(ranges, [&](const NvtxRange& range) {
      return finds(pattern, range.name) || (!range.domain.empty() && finds(pattern, range.label()));
    });
  });
}

Scope RangeFilter::judge(std::vector<NvtxRange> ranges, std::size_t before_capture) {
  Scope scope{std::move(ranges), before_capture};
  scope.included = options_.nvtx_include.empty() || matches(options_.nvtx_include, scope.ranges);
  if (options_.nvtx_exclude.empty()) return scope;
  const auto inner = scope.ranges.begin() + static_cast<std::ptrdiff_t>(before_capture);
  scope.excluded = matches(options_.nvtx_exclude, {inner, scope.ranges.end()});
  return scope;
}

Scope RangeFilter::join(Scope launch, const Scope& capture) {
  std::vector<NvtxRange> excluding = launch.ranges;
  for (std::size_t i = 0; i < capture.ranges.size(); ++i) {
    const NvtxRange& range = capture.ranges[i];
    if (std::ranges::count(launch.ranges, range) > 0) continue;
    launch.ranges.push_back(range);
    if (i >= capture.before_capture) excluding.push_back(range);
  }
  launch.included |= capture.included || matches(options_.nvtx_include, launch.ranges);
  launch.excluded |= capture.excluded || matches(options_.nvtx_exclude, excluding);
  return launch;
}

}  // namespace kanalyze::inject
