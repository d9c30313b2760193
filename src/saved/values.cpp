#include "saved/values.hpp"

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>
#include <cstring>

namespace kanalyze::saved {
namespace {

/// Enough values for a median or a quartile.
constexpr std::size_t most_samples = 1024;

constexpr std::size_t width_of(Type type) {
  if (type == Type::f64) return 8;
  return type == Type::f32 ? 4 : 2;
}

template <class T>
T load(const std::byte* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

double half_value(std::uint16_t bits) {
  const std::uint32_t magnitude = bits & 0x7FFFU;
  // Moved into a float's fields, it only lacks the difference of the two biases.
  double value = std::bit_cast<float>(magnitude << 13U) * 0x1p112;
  if (magnitude >= 0x7C00U) value = magnitude == 0x7C00U ? INFINITY : NAN;
  return (bits & 0x8000U) != 0 ? -value : value;
}

double value_at(Type type, const std::byte* bytes) {
  if (type == Type::f64) return load<double>(bytes);
  if (type == Type::f32) return load<float>(bytes);
  const auto bits = load<std::uint16_t>(bytes);
  return type == Type::f16 ? half_value(bits) : std::bit_cast<float>(std::uint32_t{bits} << 16U);
}

/// The binary exponents of some of the saved values that differ, in order. Zeros are left out.
std::vector<int> exponents_of(Type type, Bytes saved, Bytes found) {
  constexpr int not_finite = 2000;
  const std::size_t width = width_of(type);
  std::vector<int> exponents;
  for (std::size_t at = 0; at + width <= saved.size() && exponents.size() < most_samples;
       at += width) {
    if (std::memcmp(&saved[at], &found[at], width) == 0) continue;
    const double value = value_at(type, &saved[at]);
    if (value != 0) exponents.push_back(std::isfinite(value) ? std::ilogb(value) : not_finite);
  }
  std::ranges::sort(exponents);
  return exponents;
}

/// In an array of 16-bit values, the even and the odd ones are alike, and differ about as often.
/// The two halves of a float are not, however plausible one of them is.
bool are_halves_alike(Type type, Bytes saved, Bytes found) {
  std::array<std::vector<double>, 2> magnitudes;
  for (std::size_t at = 0; at + 2 <= saved.size() && magnitudes[0].size() < most_samples; at += 2) {
    if (std::memcmp(&saved[at], &found[at], 2) == 0) continue;
    const double magnitude = std::abs(value_at(type, &saved[at]));
    if (std::isfinite(magnitude)) magnitudes.at(at / 2 % 2).push_back(magnitude);
  }
  const auto& [even, odd] = magnitudes;
  if (3 * even.size() <= odd.size() || 3 * odd.size() <= even.size()) return false;
  for (auto& half : magnitudes) std::ranges::sort(half);
  const double ratio = even[even.size() / 2] / odd[odd.size() / 2];
  return ratio > 0.25 && ratio < 4;
}

/// The low part of a wider value has random exponents, and a whole number has the least.
bool is_plausible(Type type, Bytes saved, Bytes found) {
  const std::vector<int> exponents = exponents_of(type, saved, found);
  const std::size_t count = exponents.size();
  if (count == 0) return false;
  const int median = exponents[count / 2];
  const int spread = exponents[count * 3 / 4] - exponents[count / 4];
  const auto within = [&](int limit) {
    return exponents[count / 10] >= -limit && exponents[count * 9 / 10] <= limit;
  };
  const bool many = count >= 32;
  if (width_of(type) == 2 && !are_halves_alike(type, saved, found)) return false;
  if (type == Type::bf16) return many && spread <= 10 && within(40);
  if (type == Type::f16) return many && spread <= 6 && median >= -14 && within(20);
  if (type == Type::f32) return within(40) || (many && spread <= 48 && std::abs(median) < 126);
  return within(100) || (many && spread <= 160 && std::abs(median) < 1022);
}

/// The median magnitude of the values that are neither zero nor infinite. Errors in a sum that
/// cancels are as large as its terms' errors, however small the sum is.
double scale_of(Type type, Bytes values) {
  const std::size_t width = width_of(type);
  const std::size_t stride = width * ((values.size() / width / most_samples) | 1U);
  std::vector<double> magnitudes;
  for (std::size_t at = 0; at + width <= values.size(); at += stride) {
    const double value = std::abs(value_at(type, &values[at]));
    if (value > 0 && std::isfinite(value)) magnitudes.push_back(value);
  }
  if (magnitudes.empty()) return 0;
  const auto middle = magnitudes.begin() + ((std::ssize(magnitudes) - 1) / 2);
  std::ranges::nth_element(magnitudes, middle);
  return *middle;
}

/// Whether two values that differ in their bits may be whole numbers: small ones read as subnormal,
/// and small negative ones as NaN.
bool may_be_whole_numbers(Type type, const std::byte* saved, const std::byte* found) {
  const double expected = value_at(type, saved);
  const double actual = value_at(type, found);
  if (std::isnan(expected) && std::isnan(actual))
    return std::memcmp(saved, found, width_of(type) - 1) != 0;  // The last byte has the sign.
  const double least_normal = type == Type::f64 ? DBL_MIN : FLT_MIN;
  return expected != actual && std::max(std::abs(expected), std::abs(actual)) < least_normal;
}

template <Type type>
void compare_values(Bytes saved, Bytes found, const Tolerance& tolerance, Difference& difference) {
  constexpr std::size_t width = width_of(type);
  const double scale = scale_of(type, saved);
  double worst = -1;
  std::size_t worst_at = 0;
  for (std::size_t at = 0; at < saved.size(); at += width) {
    if (std::memcmp(&saved[at], &found[at], width) == 0) continue;
    const double expected = value_at(type, &saved[at]);
    const double actual = value_at(type, &found[at]);
    const bool whole = may_be_whole_numbers(type, &saved[at], &found[at]);
    const bool same = expected == actual || (std::isnan(expected) && std::isnan(actual) && !whole);
    const double distance = same ? 0 : std::abs(actual - expected);
    const double size = std::max(std::abs(expected), scale);
    double error = same ? 0 : distance / (size > 0 ? size : distance);
    if (whole || !std::isfinite(error)) error = INFINITY;
    if (error > tolerance.relative && !(distance <= tolerance.absolute))
      difference.beyond_tolerance = true;
    if (error <= worst) continue;
    worst = error;
    worst_at = at;
  }
  const auto finite = [](double value) { return std::isfinite(value) ? Number(value) : Number(); };
  difference.address += worst_at;
  difference.error = finite(worst);
  difference.saved = finite(value_at(type, &saved[worst_at]));
  difference.found = finite(value_at(type, &found[worst_at]));
}

}  // namespace

std::optional<Type> type_named(std::string_view name) {
  constexpr std::array<std::array<std::string_view, 4>, 4> names = {
      {{"f16", "fp16", "float16", "half"},
       {"bf16", "bf16", "bfloat16", "bfloat"},
       {"f32", "fp32", "float32", "float"},
       {"f64", "fp64", "float64", "double"}}};
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (std::ranges::count(names[i], name) > 0) return static_cast<Type>(i);
  }
  return std::nullopt;
}

void Difference::add(const Difference& other) {
  const std::int64_t total = bytes + other.bytes;
  widen(other);
  bytes = total;
}

void Difference::widen(const Difference& other) {
  if (!other) return;
  if (bytes == 0 || other.error.value_or(INFINITY) > error.value_or(INFINITY)) {
    address = other.address;
    type = other.type;
    error = other.error;
    saved = other.saved;
    found = other.found;
  }
  bytes = std::max(bytes, other.bytes);
  allocations.insert(other.allocations.begin(), other.allocations.end());
  beyond_tolerance |= other.beyond_tolerance;
}

std::optional<Type> guess_type(Bytes saved, Bytes found) {
  for (const Type type : {Type::bf16, Type::f16, Type::f32, Type::f64}) {
    if (is_plausible(type, saved, found)) return type;
  }
  return std::nullopt;
}

Difference compare(Bytes saved, Bytes found, std::uint64_t address, std::optional<Type> type,
                   const Tolerance& tolerance) {
  Difference difference;
  for (std::size_t at = 0; at < saved.size(); ++at)
    difference.bytes += saved[at] != found[at] ? 1 : 0;
  if (!difference) return difference;
  std::size_t first = std::ranges::mismatch(saved, found).in1 - saved.begin();
  std::size_t end = saved.size();
  while (saved[end - 1] == found[end - 1]) --end;
  const std::size_t width = type ? width_of(*type) : 1;
  first = first / width * width;
  end = (end + width - 1) / width * width;
  difference.address = address + first;
  if (!type || end > saved.size()) {
    difference.beyond_tolerance = true;
    return difference;
  }
  difference.type = type;
  constexpr std::array by_type = {compare_values<Type::f16>, compare_values<Type::bf16>,
                                  compare_values<Type::f32>, compare_values<Type::f64>};
  by_type.at(static_cast<std::size_t>(*type))(
      saved.subspan(first, end - first), found.subspan(first, end - first), tolerance, difference);
  return difference;
}

std::optional<bool> matches(const Difference& difference, const Tolerance& tolerance,
                            const Difference* own) {
  if (!difference) return true;
  if (!tolerance.types.empty()) return !difference.beyond_tolerance;
  if (own == nullptr || !std::ranges::includes(own->allocations, difference.allocations))
    return false;
  // Beyond this it is no matter of rounding: items may have changed places, as in a queue.
  constexpr double most_rounding = 0.1;
  if (!own->error || *own->error > most_rounding) return std::nullopt;
  // A few runs do not show the largest error that chance can bring.
  constexpr double allowance = 8;
  if (!difference.error || *difference.error > allowance * *own->error) return false;
  return *difference.error <= most_rounding ? std::optional(true) : std::nullopt;
}

}  // namespace kanalyze::saved
