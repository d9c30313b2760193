// What a library's kernel does, read from its name.
#pragma once

#include <optional>
#include <string>

namespace kanalyze {

/// The operation and its type, such as "mul (bf16)", for a demangled name. Nothing for a kernel
/// that is no known wrapper or generated name.
std::optional<std::string> operation_name(const std::string& kernel);

/// The function in which the user wrote the lambda that the kernel runs, without its scope.
std::optional<std::string> lambda_owner(const std::string& kernel);

}  // namespace kanalyze
