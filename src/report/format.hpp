#pragma once

#include <optional>
#include <string>
#include <vector>

namespace kanalyze::report {

enum class Format { text, json, csv, markdown, html };

/// The values of --format, in the order of `Format`.
const std::vector<std::string>& format_names();

/// The format named, else the one that the output's extension implies, else text.
Format choose_format(const std::optional<std::string>& name,
                     const std::optional<std::string>& output_path);

}  // namespace kanalyze::report
