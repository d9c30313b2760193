#pragma once

#include <iosfwd>

#include "kanalyze/report.hpp"
#include "report/text_view.hpp"

namespace kanalyze::report {

/// The summary in GitHub's Markdown. Of the style, only the choice of launches and counters counts.
void write_markdown(std::ostream& out, const Report& report, const TextStyle& style = {});

}  // namespace kanalyze::report
