#include "inject/probes/origins/scopes.hpp"

#include "model/range_names.hpp"

namespace kanalyze::inject {
namespace {

constexpr std::size_t most_names = 16384, most_scopes = 65536;

}  // namespace

void Scopes::note(NvtxRange& range) {
  const std::string label = range.label();
  if (const auto found = names_.find(label); found != names_.end()) {
    Name& name = found->second;
    if (name.first_opening != range.opening && !std::exchange(name.reopened, true)) {
      unwritten_.reopened_ranges.push_back(label);
    }
    return;
  }
  const std::string family = without_numbers(label);
  if (names_.size() >= most_names) {
    range.name = family_sizes_.contains(family) ? without_numbers(range.name) : "(other ranges)";
  } else if (int& size = family_sizes_[family]; size >= largest_family_) {
    range.name = without_numbers(range.name);
  } else {
    ++size;
    names_[label] = {range.opening};
  }
}

void Scopes::economise() { largest_family_ = 3; }

Entry Scopes::add_open(Scope scope) {
  for (NvtxRange& range : scope.ranges) note(range);
  return add(std::move(scope));
}

Entry Scopes::add(Scope scope) {
  if (known_.size() >= most_scopes && !entries_.contains(scope)) {
    scope = {{{"", "(other ranges)"}}, 0, scope.included, scope.excluded};
  }
  const auto [found, is_new] = entries_.try_emplace(std::move(scope), known_.size() + 1);
  if (is_new) {
    std::vector<std::string> labels;
    for (const NvtxRange& range : found->first.ranges) labels.push_back(range.label());
    known_.push_back({&found->first, labels.empty() ? 0 : lists_.of(labels)});
  }
  return found->second;
}

}  // namespace kanalyze::inject
