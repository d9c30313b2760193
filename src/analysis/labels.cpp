#include "analysis/labels.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/text.hpp"
#include "model/names.hpp"

namespace kanalyze::analysis {
namespace {

constexpr std::size_t max_range_bytes = 48;

/// The innermost range that is open at every launch, or nothing.
std::string shared_range(const std::vector<const Launch*>& launches) {
  std::vector<std::string> shared = launches.front()->nvtx;
  for (const Launch* launch : launches) {
    std::erase_if(shared, [&](const std::string& range) {
      return range.empty() || std::ranges::find(launch->nvtx, range) == launch->nvtx.end();
    });
  }
  return shared.empty() ? "" : printable(elide(shared.back(), max_range_bytes));
}

/// Whether the kernel is a framework's wrapper, whose name says nothing of the work inside.
bool is_wrapper(const std::string& kernel) {
  return kernel.starts_with("Kokkos::") || kernel.starts_with("RAJA::") ||
         kernel.find("lambda") != std::string::npos ||
         kernel.find("__nv_dl_wrapper") != std::string::npos ||
         kernel.find("__nv_hdl_wrapper") != std::string::npos;
}

/// Numbers the labels that repeat, as those of overloaded kernels do.
void make_unique(std::vector<std::string>& labels) {
  std::unordered_set<std::string> taken;
  std::unordered_map<std::string, int> repeats;
  for (auto& label : labels) {
    const std::string plain = label;
    while (!taken.insert(label).second) label = plain + " #" + std::to_string(++repeats[plain] + 1);
  }
}

}  // namespace

std::vector<std::string> kernel_labels(const std::vector<std::vector<const Launch*>>& kernels) {
  std::vector<std::string> names;
  std::vector<std::string> ranges;
  std::vector<const Origin*> origins;
  std::unordered_map<std::string, int> kernels_in_range;
  for (const auto& launches : kernels) {
    names.push_back(launches.front()->kernel);
    origins.push_back(launches.front()->origin ? &*launches.front()->origin : nullptr);
    ranges.push_back(shared_range(launches));
    ++kernels_in_range[ranges.back()];
  }
  std::vector<std::string> labels = short_names(names, origins);
  for (std::size_t i = 0; i < labels.size(); ++i) {
    if (ranges[i].empty() || ranges[i] == labels[i]) continue;
    const bool replaces = is_wrapper(names[i]) && kernels_in_range[ranges[i]] == 1;
    labels[i] = replaces ? ranges[i] : ranges[i] + ": " + labels[i];
  }
  make_unique(labels);
  return labels;
}

}  // namespace kanalyze::analysis
