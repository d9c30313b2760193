#include "inject/probes/counters/select/selector.hpp"

#include <algorithm>

namespace kanalyze::inject {
namespace {

template <class T>
bool contains(const std::vector<T>& list, T value) {
  return std::ranges::find(list, value) != list.end();
}

}  // namespace

Selector::Selector(const Plan& plan, Environment environment)
    : plan_(plan),
      environment_(std::move(environment)),
      profiling_(plan.options.profile_from_start) {
  if (!plan.options.per_kernel) limit_ = plan.options.launch_count;
  if (!plan.options.kill || plan.instances.empty()) return;
  limit_ = 0;
  for (const auto& [kernel, instances] : plan.instances) *limit_ += std::ssize(instances);
}

void Selector::choose(const journal::StepAnswer* answer) {
  if (answer == nullptr) return;
  answer_ = *answer;
  limit_ = 0;
  for (const auto& [kernel, choice] : answer->kernels) *limit_ += std::ssize(choice.instances);
}

/// Whether this launch repeats a chosen one. Gives up when the step does not come again.
bool Selector::is_due(const Tally& kernel) {
  if (!answer_) return false;
  // A new kernel shows that the program has gone on to something else, which the survey must see.
  if (--answer_->most_launches < 0 || kernel.launches == 1) limit_ = selected_;
  const auto choice = answer_->kernels.find(std::string(kernel.mangled));
  return choice != answer_->kernels.end() &&
         std::ranges::any_of(choice->second.instances, [&](std::int64_t chosen) {
           return choice->second.repeats(chosen, kernel.launches);
         });
}

Selector::Tally& Selector::tally(const std::string& mangled) {
  const auto [entry, is_new] = tallies_.try_emplace(mangled);
  Tally& kernel = entry->second;
  if (!is_new) return kernel;
  kernel.key = static_cast<std::int64_t>(tallies_.size());
  kernel.mangled = entry->first;
  const auto listed = plan_.instances.find(mangled);
  if (listed != plan_.instances.end()) kernel.instances = &listed->second;
  kernel.name_matches = (plan_.instances.empty() || kernel.instances != nullptr) &&
                        (plan_.options.kernel_names.empty() || environment_.name_matches(mangled));
  return kernel;
}

std::optional<journal::Selected> Selector::consider(
    Tally& kernel, int device, const std::function<std::optional<Scope>()>& capture) {
  const Options& options = plan_.options;
  if (++kernel.launches == 1) {
    environment_.write(
        journal::Kernel{kernel.key, std::string(kernel.mangled), kernel.name_matches});
  }
  if (plan_.await_instances && (exhausted() || !is_due(kernel))) return std::nullopt;
  if (!kernel.name_matches || !profiling_ || exhausted()) return std::nullopt;
  if (!options.devices.empty() && !contains(options.devices, device)) return std::nullopt;
  if (kernel.instances != nullptr && !contains(*kernel.instances, kernel.launches)) {
    return std::nullopt;
  }

  Scope scope = filter_.judge(environment_.open_ranges());
  if (const auto captured = capture ? capture() : std::nullopt) {
    scope = filter_.join(std::move(scope), *captured);
  }
  if (!scope.is_inside()) return std::nullopt;

  const std::int64_t position =
      ++(options.per_kernel ? kernel.matches : matches_) - options.launch_skip;
  if (position < 1 || position > options.launch_count.value_or(position)) return std::nullopt;

  if (answer_) {
    journal::StepChoice& choice = answer_->kernels.at(std::string(kernel.mangled));
    std::erase_if(choice.instances,
                  [&](std::int64_t chosen) { return choice.repeats(chosen, kernel.launches); });
  }
  journal::Selected record{
      .sequence = ++selected_, .kernel = kernel.key, .instance = kernel.launches, .device = device};
  for (const NvtxRange& range : scope.ranges) record.nvtx.push_back(range.label());
  return record;
}

void Selector::set_profiling(bool on) {
  // Programs carry these calls for other tools, so they count only when the user says so.
  if (!plan_.options.profile_from_start) profiling_ = on;
}

}  // namespace kanalyze::inject
