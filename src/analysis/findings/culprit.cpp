#include "analysis/findings/culprit.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/steps.hpp"
#include "base/units.hpp"
#include "metrics/thresholds.hpp"
#include "model/names.hpp"

namespace kanalyze::analysis::findings {
namespace {

std::optional<SourcePlace> place_of(const Launch& launch, std::optional<std::int64_t> index) {
  if (!index || *index < 0 || *index >= std::ssize(launch.source)) return std::nullopt;
  const SourceLine& line = launch.source[static_cast<std::size_t>(*index)];
  return SourcePlace{line.file, line.line, line.text};
}

/// The index of the line whose instructions weigh most.
std::optional<std::int64_t> heaviest_line(const Launch& launch, const Weight& weight) {
  std::map<std::int64_t, double> sums;
  for (const Instruction& instruction : launch.instructions) {
    if (instruction.source_index) sums[*instruction.source_index] += weight(instruction);
  }
  const auto most = std::ranges::max_element(sums, {}, [](auto& sum) { return sum.second; });
  return most != sums.end() && most->second > 0 ? std::optional(most->first) : std::nullopt;
}

std::optional<Finding> point(std::optional<Finding> finding, std::optional<SourcePlace> place,
                             std::string_view lead) {
  if (!finding || finding->source || !place) return finding;
  finding->evidence += fmt::format(" {} {}.", lead, place_name(place->file, place->line));
  finding->source = std::move(place);
  return finding;
}

}  // namespace

Weight samples_in(std::vector<Kind> kinds) {
  return [kinds = std::move(kinds)](const Instruction& one) {
    return std::ranges::count(kinds, kind_of(one)) > 0 ? static_cast<double>(samples_of(one)) : 0;
  };
}

Weight executions_of(std::vector<Kind> kinds) {
  return [kinds = std::move(kinds)](const Instruction& one) {
    return std::ranges::count(kinds, kind_of(one)) > 0 ? count_of(one, &WorkCounts::executed) : 0;
  };
}

double idle_threads(const Instruction& instruction) {
  return warp_size * count_of(instruction, &WorkCounts::executed) -
         count_of(instruction, &WorkCounts::threads);
}

std::optional<Finding> at_line(const Launch& launch, const Weight& weight,
                               std::optional<Finding> finding) {
  const auto line = finding ? heaviest_line(launch, weight) : std::nullopt;
  return point(std::move(finding), place_of(launch, line.value_or(0)),
               line ? "Look first at" : "The hottest line is");
}

std::optional<Finding> at_kernel(const Launch& launch, std::optional<Finding> finding) {
  const auto first =
      launch.instructions.empty() ? std::nullopt : launch.instructions.front().source_index;
  return point(std::move(finding), place_of(launch, first), "The kernel starts at");
}

std::string Access::sentence(std::string_view verb, std::string_view units) const {
  const std::string subject =
      place ? fmt::format("At {}, this", place_name(place->file, place->line)) : "The worst";
  return fmt::format("{} {} {} {} {} where {} would do.", subject, noun, verb, format_number(taken),
                     units, format_number(ideal));
}

std::optional<Access> worst_access(const Launch& launch, Number WorkCounts::* taken,
                                   Number WorkCounts::* ideal) {
  const auto excess = [&](const Instruction& one) {
    return count_of(one, ideal) > 0 ? count_of(one, taken) - count_of(one, ideal) : 0;
  };
  const auto line = heaviest_line(launch, excess);
  const Instruction* worst = nullptr;
  double all_excess = 0, all_ideal = 0;
  for (const Instruction& one : launch.instructions) {
    if (count_of(one, ideal) <= 0 || count_of(one, &WorkCounts::executed) <= 0) continue;
    all_excess += excess(one);
    all_ideal += count_of(one, ideal);
    if (line && one.source_index != line) continue;
    if (worst == nullptr || excess(one) > excess(*worst)) worst = &one;
  }
  if (worst == nullptr) return std::nullopt;
  const Kind kind = kind_of(*worst);
  std::string_view noun = "access";
  if (worst->text && (kind == Kind::global_load || kind == Kind::shared_load)) noun = "load";
  if (kind == Kind::global_store || kind == Kind::shared_store) noun = "store";
  // A warp whose threads are all turned off executes the access too, and touches nothing.
  const double executed =
      std::min(count_of(*worst, &WorkCounts::executed), count_of(*worst, ideal));
  return Access{place_of(launch, line),
                noun,
                count_of(*worst, taken) / executed,
                count_of(*worst, ideal) / executed,
                access_bytes(*worst),
                1 + all_excess / all_ideal >= metrics::thresholds().waste_from};
}

}  // namespace kanalyze::analysis::findings
