// The results of `diff` and `check`, for people and for programs.
#pragma once

#include <iosfwd>

#include "kanalyze/comparison.hpp"
#include "report/format.hpp"
#include "report/text_view.hpp"

namespace kanalyze::report {

/// Text, Markdown or JSON. Tables for people are cut short unless `style.every_launch` is set;
/// JSON always holds everything.
void write_diff(std::ostream& out, const Diff& diff, Format format, const TextStyle& style = {});
void write_check(std::ostream& out, const Check& check, Format format, const TextStyle& style = {});

/// JUnit XML: a suite for each rule, and a test case for each of its results.
void write_junit(std::ostream& out, const Check& check);

}  // namespace kanalyze::report
