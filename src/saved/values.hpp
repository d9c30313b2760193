// Compares a kernel's results with the saved ones, and decides whether they match.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "kanalyze/counters.hpp"
#include "kanalyze/fields.hpp"

namespace kanalyze::saved {

enum class Type { f16, bf16, f32, f64 };
inline constexpr std::array type_names = {"f16", "bf16", "f32", "f64"};
/// Also by its name in C, NumPy or PyTorch.
std::optional<Type> type_named(std::string_view name);

/// What the user accepts. With no type, every byte has to be the same.
struct Tolerance {
  std::vector<Type> types;
  double relative = 0, absolute = 0;
  KANALYZE_FIELDS(types, relative, absolute)
};

struct Difference {
  std::int64_t bytes = 0;
  std::set<std::size_t> allocations;
  bool beyond_tolerance = false;

  // Of the worst value. One that is of no known type, or only one of two that is finite, is worse
  // than any error.
  std::uint64_t address = 0;
  std::optional<Type> type;
  Number error, saved, found;

  explicit operator bool() const { return bytes > 0; }
  /// Takes in another part of the same run.
  void add(const Difference& other);
  /// Keeps the worst of this run and another.
  void widen(const Difference& other);
};

using Bytes = std::span<const std::byte>;

/// The floating-point type that the differing values seem to have. Where that is ambiguous it is
/// the narrower one, in which no part of a wider value goes unseen.
std::optional<Type> guess_type(Bytes saved, Bytes found);

/// Compares two chunks of one size, which start at `address`.
Difference compare(Bytes saved, Bytes found, std::uint64_t address, std::optional<Type> type,
                   const Tolerance& tolerance);

/// Whether results with this difference match. `own` is how far the saved kernel's results
/// strayed, if they vary. Unknown when that cannot be measured.
std::optional<bool> matches(const Difference& difference, const Tolerance& tolerance,
                            const Difference* own);

}  // namespace kanalyze::saved
