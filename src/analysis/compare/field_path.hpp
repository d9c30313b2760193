// Report fields by their dotted paths, as rules name them.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "analysis/compare/matching.hpp"

namespace kanalyze::compare {

/// A path that leads to numbers or texts. Flags count as the texts "true" and "false".
struct FieldPath {
  /// A path starts at a launch unless it begins with "kernels.", "report." or "sampled.".
  enum class Scope { launch, kernel, report, sampled };
  enum class Kind { number, text, flag };

  std::string name;  ///< As written.
  Scope scope = Scope::launch;
  std::string path;  ///< Below the scope.
  Kind kind = Kind::number;
  bool in_list = false;  ///< It leads through a list, so to any number of values.

  /// Throws Error, with a suggestion, unless reports can have such a field.
  static FieldPath parse(const std::string& name);
};

/// What one field holds across several launches.
struct Values {
  Sample numbers;
  std::set<std::string> texts;
  std::size_t nulls = 0;
};

void gather(const FieldPath& field, const Launch& launch, Values& values);
void gather(const FieldPath& field, const KernelSummary& kernel, Values& values);
void gather(const FieldPath& field, const Sampled& sampled, Values& values);
void gather(const FieldPath& field, const Report& report, Values& values);

/// The reason that the launch records for `path`, or for a group of fields around it, being null.
std::optional<std::string> why_unknown(const Launch& launch, std::string_view path);

}  // namespace kanalyze::compare
