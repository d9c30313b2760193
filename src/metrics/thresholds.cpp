#include "metrics/thresholds.hpp"

#include "metrics/data.hpp"

namespace kanalyze::metrics {
namespace {

Thresholds read_thresholds() {
  const UserTable file = data_file("thresholds.toml");
  constexpr auto names = field_names<Thresholds>();
  file.allow_only({names.begin(), names.end()});
  Thresholds values{};
  for_each_field(values, [&](std::string_view name, double& value) {
    const auto number = file.number(name);
    if (!number) throw file.error(name, std::string(name) + " is missing.");
    value = *number;
  });
  return values;
}

}  // namespace

const Thresholds& thresholds() {
  static const Thresholds values = read_thresholds();
  return values;
}

}  // namespace kanalyze::metrics
