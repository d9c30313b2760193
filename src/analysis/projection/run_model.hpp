#pragma once

#include "kanalyze/projection.hpp"

namespace kanalyze::analysis {

/// A surveyed run's time on the target of `projection`, whose kernels are estimated already.
ProjectedRun estimate_run(const Survey& survey, const Projection& projection);

}  // namespace kanalyze::analysis
