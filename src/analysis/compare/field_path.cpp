#include "analysis/compare/field_path.hpp"

#include <algorithm>
#include <charconv>
#include <ranges>

#include "base/text.hpp"
#include "kanalyze/error.hpp"

namespace kanalyze::compare {
namespace {

template <class T>
concept Optional = requires(T value) { value.has_value(); };
template <class T>
concept Scalar = std::is_arithmetic_v<T> || std::is_same_v<T, std::string>;
template <class T>
concept Keyed = std::is_same_v<T, Counters> || requires { typename T::mapped_type; };
template <class T>
constexpr bool is_number = std::is_arithmetic_v<T> && !std::is_same_v<T, bool>;

struct Step {
  std::string_view head, rest;
};

Step first_step(std::string_view path) {
  const auto dot = path.find('.');
  return {path.substr(0, dot), dot == std::string_view::npos ? "" : path.substr(dot + 1)};
}

std::optional<std::size_t> as_index(std::string_view step) {
  std::size_t index = 0;
  const char* end = std::to_address(step.end());
  const auto [rest, error] = std::from_chars(std::to_address(step.begin()), end, index);
  return error == std::errc() && rest == end ? std::optional(index) : std::nullopt;
}

template <class T>
void walk(const T& value, std::string_view path, Values& values) {
  const Step step = first_step(path);
  if constexpr (HasFields<T>) {
    for_each_field(value, [&](std::string_view name, const auto& member) {
      if (name == step.head) walk(member, step.rest, values);
    });
  } else if constexpr (Optional<T>) {
    value ? walk(*value, path, values) : void(++values.nulls);
  } else if constexpr (std::is_same_v<T, Counters>) {
    walk(value.get(path), {}, values);
  } else if constexpr (Keyed<T>) {
    const auto found = value.find(std::string(path));
    found != value.end() ? walk(found->second, {}, values) : void(++values.nulls);
  } else if constexpr (is_number<T>) {
    values.numbers.push_back(static_cast<double>(value));
  } else if constexpr (std::is_same_v<T, bool>) {
    values.texts.insert(value ? "true" : "false");
  } else if constexpr (Scalar<T>) {
    values.texts.insert(value);
  } else if (const auto index = as_index(step.head)) {
    *index < value.size() ? walk(value[*index], step.rest, values) : void(++values.nulls);
  } else {
    for (const auto& item : value) walk(item, path, values);
  }
}

/// In a listed path, these stand for the key of a map and the optional index of a list.
constexpr std::string_view any_key = "NAME";
constexpr std::string_view any_index = "#";

std::string_view prefix_of(const FieldPath& field) {
  if (field.scope == FieldPath::Scope::launch) return "";
  if (field.scope == FieldPath::Scope::sampled) return "sampled.";
  return field.scope == FieldPath::Scope::kernel ? "kernels." : "report.";
}

/// Adds the path of every number and text below a T.
template <class T>
void list_fields(FieldPath field, std::vector<FieldPath>& fields) {
  const auto below = [&](std::string_view step) {
    FieldPath inner = field;
    if (step != any_index) inner.name.append(inner.path.empty() ? "" : ".").append(step);
    inner.path.append(inner.path.empty() ? "" : ".").append(step);
    return inner;
  };
  if constexpr (HasFields<T>) {
    const T blank{};
    for_each_field(blank, [&]<class Member>(std::string_view name, const Member& /*member*/) {
      list_fields<Member>(below(name), fields);
    });
  } else if constexpr (Scalar<T>) {
    if (!is_number<T>) field.kind = FieldPath::Kind::text;
    if (std::is_same_v<T, bool>) field.kind = FieldPath::Kind::flag;
    fields.push_back(field);
  } else if constexpr (Keyed<T>) {
    list_fields<typename std::ranges::range_value_t<T>::second_type>(below(any_key), fields);
  } else if constexpr (Optional<T>) {
    list_fields<typename T::value_type>(field, fields);
  } else {
    field.in_list = true;
    list_fields<typename T::value_type>(below(any_index), fields);
  }
}

std::vector<FieldPath> all_fields() {
  std::vector<FieldPath> fields;
  list_fields<Launch>({"", FieldPath::Scope::launch}, fields);
  list_fields<KernelSummary>({"kernels.", FieldPath::Scope::kernel}, fields);
  list_fields<Report>({"report.", FieldPath::Scope::report}, fields);
  list_fields<Sampled>({"sampled.", FieldPath::Scope::sampled}, fields);
  // These have their own scopes, where incomplete evidence is noticed.
  std::erase_if(fields, [](const FieldPath& field) {
    return field.name.starts_with("report.launches.") || field.name.starts_with("report.kernels.");
  });
  return fields;
}

/// Whether `written` is the listed field, with any list indices and map key.
bool names(std::string_view written, const FieldPath& listed) {
  std::string_view wanted = listed.path;
  if (!written.starts_with(prefix_of(listed))) return false;
  written.remove_prefix(prefix_of(listed).size());
  for (; !wanted.empty(); wanted = first_step(wanted).rest) {
    if (wanted == any_key) return !written.empty();
    const Step step = first_step(written);
    const std::string_view head = first_step(wanted).head;
    if (head == any_index ? as_index(step.head).has_value() : head == step.head) {
      written = step.rest;
    } else if (head != any_index) {
      return false;
    }
  }
  return written.empty();
}

/// The fields of a group or with this last step, or else the nearest spelling.
std::string hint(const std::string& name, const std::vector<FieldPath>& fields) {
  std::vector<std::string> known;
  std::string related;
  for (const auto& field : fields) {
    known.push_back(field.name);
    const bool is_deep = field.name.find(".sampled.") != std::string::npos;
    if (field.name.starts_with(name + ".") || (field.name.ends_with("." + name) && !is_deep)) {
      related += (related.empty() ? " Name one of: " : ", ") + field.name;
    }
  }
  if (!related.empty()) return related + ".";
  const std::string nearest = did_you_mean(name, known);
  return nearest.empty() ? " A field is a path into a launch, such as 'speed_of_light.dram_pct'."
                         : nearest;
}

}  // namespace

FieldPath FieldPath::parse(const std::string& name) {
  static const std::vector<FieldPath> fields = all_fields();
  const auto found = std::ranges::find_if(fields, [&](auto& field) { return names(name, field); });
  if (found == fields.end()) {
    throw Error("reports have no field '" + printable(elide(name, 100)) + "'." +
                hint(name, fields));
  }
  FieldPath field = *found;
  field.name = name;
  field.path = name.substr(prefix_of(field).size());
  return field;
}

void gather(const FieldPath& field, const Launch& launch, Values& values) {
  walk(launch, field.path, values);
}

void gather(const FieldPath& field, const KernelSummary& kernel, Values& values) {
  walk(kernel, field.path, values);
}

void gather(const FieldPath& field, const Sampled& sampled, Values& values) {
  walk(sampled, field.path, values);
}

void gather(const FieldPath& field, const Report& report, Values& values) {
  walk(report, field.path, values);
}

std::optional<std::string> why_unknown(const Launch& launch, std::string_view path) {
  while (true) {
    const auto found = launch.unknown.find(std::string(path));
    if (found != launch.unknown.end()) return found->second;
    const auto dot = path.rfind('.');
    if (dot == std::string_view::npos) return std::nullopt;
    path = path.substr(0, dot);
  }
}

}  // namespace kanalyze::compare
