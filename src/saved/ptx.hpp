// Reads and edits PTX as text.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace kanalyze::saved::ptx {

std::vector<std::string> kernels(std::string_view text);
/// Those in global and constant memory.
std::vector<std::string> variables(std::string_view text);

/// The module with no kernel but `kernel`, which compiles sooner. Empty when it lacks that one.
std::string only(std::string_view text, std::string_view kernel);

// These take a module that has one kernel.

/// Whether the kernel has a directive such as ".reqntid".
bool has_directive(std::string_view text, std::string_view directive);
/// With these directives in place of its limits on threads and registers. `.reqntid` stays.
std::string with_limits(std::string_view text, std::string_view directives);
/// As nvcc would have written it with -prec-div=false and -prec-sqrt=false, or with `fastest`, for
/// __fdividef.
std::string with_approximate_division(std::string_view text, bool fastest);

}  // namespace kanalyze::saved::ptx
