// Measuring, wrapping and colouring text for a terminal.
#pragma once

#include <cstddef>
#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

#include "report/text_view.hpp"

namespace kanalyze::report {

/// ANSI graphic renditions.
enum class Ink { plain = 0, bold = 1, dim = 2, green = 32, yellow = 33, cyan = 36 };

std::string paint(std::string_view text, Ink ink, const TextStyle& style);

/// The terminal cells that printable `text` takes.
std::size_t display_width(std::string_view text);

/// `text` made printable and broken into lines of at most `width` cells, at spaces if it can be.
std::vector<std::string> wrap(std::string_view text, std::size_t width);

/// Writes `text` wrapped to the terminal. `lead` starts the first line and its width indents the
/// others. A headline in capitals at the start of the text, such as "MEMORY-BOUND:", is bold.
void write_paragraph(std::ostream& out, std::string_view lead, std::string_view text,
                     const TextStyle& style, Ink ink = Ink::plain);

/// A bar of `cells` cells. A value above zero always shows.
std::string bar(Number pct, std::size_t cells, const TextStyle& style);

}  // namespace kanalyze::report
