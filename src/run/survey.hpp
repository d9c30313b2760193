#pragma once

#include "run/outcome.hpp"

namespace kanalyze::run {

/// Gets the events of a survey, and the counters of each GPU, while they can still be read. Throws
/// Error.
using TimelineWriter =
    std::function<void(const activity::Run&, const std::map<int, CounterTrack>&)>;

/// Traces the job's program and sums up what it did. It obeys `timeout_s` and the region.
/// The report has no survey when nothing was recorded; its warnings then say why.
/// Throws Error when the program cannot be started.
Outcome run_survey(launch::Supervisor& supervisor, Job job, const TimelineWriter& timeline = {});

/// The same for a traced run that has been recorded.
Outcome survey_of(const Job& job, const Recording& recording, const TimelineWriter& timeline = {});

}  // namespace kanalyze::run
