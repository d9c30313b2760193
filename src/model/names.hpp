// Kernel names: demangled for matching, shortened for people.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "kanalyze/origin.hpp"

namespace kanalyze {

/// The demangled name with its template arguments, without return type and parameter list.
/// A name that is not mangled comes back as it is.
std::string kernel_name(const std::string& mangled);

/// A short, printable name for each of `kernels`. Different kernels get different names.
/// With the origin of a launch of each, or null, a lambda is named by its file and line.
std::vector<std::string> short_names(const std::vector<std::string>& kernels,
                                     const std::vector<const Origin*>& origins = {});

/// "solver.cu:12", without the file's folders.
std::string place_name(const std::string& file, std::int64_t line);

}  // namespace kanalyze
