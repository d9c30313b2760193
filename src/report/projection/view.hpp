#pragma once

#include <iosfwd>

#include "kanalyze/projection.hpp"
#include "report/format.hpp"
#include "report/text_view.hpp"

namespace kanalyze::report {

void write_projection(std::ostream& out, const Projection& projection, Format format,
                      const TextStyle& style);

}  // namespace kanalyze::report
