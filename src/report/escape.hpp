// Keeps names, labels and paths plain text in each format. Control characters become `\xNN`.
#pragma once

#include <string>
#include <string_view>

namespace kanalyze::report {

/// For a line or a table cell of GitHub's Markdown: no markup, links or mentions arise.
std::string markdown_text(std::string_view text);

/// For element content and quoted attributes, in XML too.
std::string html_text(std::string_view text);

/// One field of text. What a spreadsheet would run as a formula gets a leading apostrophe.
std::string csv_text(std::string_view text);

}  // namespace kanalyze::report
