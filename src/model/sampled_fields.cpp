#include "model/sampled_fields.hpp"

#include <algorithm>
#include <cmath>

namespace kanalyze {
namespace {

using Groups = std::vector<const SurveyGroup*>;

// Several groups have a figure when those that have it make up this much of their time.
constexpr double least_share = 0.8;

void add_mean(Sampled& mean, const SampledField& field, const Groups& groups) {
  double sum = 0, error = 0, known_ns = 0, total_ns = 0, launches = 0;
  std::string why;
  for (const SurveyGroup* group : groups) {
    total_ns += group->total_ns;
    launches += static_cast<double>(group->launches);
    if (const Number value = group->sampled ? *group->sampled.*field.member : Number()) {
      const double weight =
          field.is_bytes() ? static_cast<double>(group->launches) : group->total_ns;
      sum += weight * *value;
      error += weight * error_of(*group->sampled, field.name);
      known_ns += group->total_ns;
    } else if (why.empty()) {
      why = group->sampled ? why_unknown(*group->sampled, field.name) : "its GPU was not sampled.";
    }
  }
  if (known_ns <= least_share * total_ns) {
    mean.unknown[field.name] = why;
    return;
  }
  // The rest is taken to run at the same rate, and the bound allows for another.
  const double scale = (field.is_bytes() ? total_ns / launches : 1) / known_ns;
  const double value = sum * scale;
  const double other = field.is_bytes() ? value : std::max(value, 100 - value);
  const double for_rest = (1 - known_ns / total_ns) * other;
  const bool is_direct = !field.converted && !field.is_bytes();
  if (for_rest > 0 &&
      (is_direct ? error * scale : 0) + (field.is_bytes() ? 0 : for_rest) > most_error_points) {
    mean.unknown[field.name] = why;
  } else {
    set_figure(mean, field, value, error * scale + for_rest);
  }
}

/// A mean of two different limits is neither, so the verdict is the one that holds for most time.
const Sampled& prevailing(const Groups& sampled) {
  std::map<std::optional<std::string>, double> bound_ns;
  for (const SurveyGroup* group : sampled)
    bound_ns[group->sampled->verdict.bound] += group->total_ns;
  const auto held_ns = [&](const SurveyGroup* group) {
    return bound_ns[group->sampled->verdict.bound];
  };
  return *std::ranges::max(sampled, {}, held_ns)->sampled;
}

}  // namespace

double error_of(const Sampled& sampled, const std::string& name) {
  const auto found = sampled.errors.find(name);
  return found != sampled.errors.end() ? found->second : 0;
}

std::string why_unknown(const Sampled& sampled, const std::string& name) {
  const auto found = sampled.unknown.find(name);
  return found != sampled.unknown.end() ? found->second : "";
}

void set_figure(Sampled& sampled, const SampledField& field, double value, double error) {
  const double scale = field.is_bytes() ? 1 : 100;
  sampled.*field.member = std::round(value * scale) / scale;
  error = sampled.errors[field.name] = std::round(error * scale) / scale;
  if (!field.converted && !field.is_bytes()) {
    sampled.error_points = std::max(sampled.error_points.value_or(0), error);
  }
}

std::optional<Sampled> mean_sampled(const Groups& groups) {
  Groups sampled = groups;
  std::erase_if(sampled, [](const SurveyGroup* group) { return !group->sampled; });
  if (sampled.empty()) return std::nullopt;
  const Sampled& main = prevailing(sampled);
  Sampled mean{.verdict = main.verdict, .tail_pct = main.tail_pct};
  if (!main.verdict.bound) mean.unknown["verdict"] = why_unknown(main, "verdict");
  for (const SurveyGroup* group : sampled) mean.sampled_ns += group->sampled->sampled_ns;
  for (const SampledField& field : sampled_fields) add_mean(mean, field, groups);
  return mean;
}

void roll_up_sampled(Survey& survey) {
  std::map<std::string_view, Groups> groups;
  for (const SurveyGroup& group : survey.groups) groups[group.mangled].push_back(&group);
  for (SurveyKernel& kernel : survey.kernels) kernel.sampled = mean_sampled(groups[kernel.mangled]);
}

}  // namespace kanalyze
