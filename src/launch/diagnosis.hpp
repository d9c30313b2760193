// Words for a run that was cut short or measured nothing.
#pragma once

#include <string>

#include "kanalyze/report.hpp"
#include "launch/process_capture.hpp"

namespace kanalyze::launch {

/// Why no process used CUDA: "no_driver", "no_gpu" or "no_cuda". Asks the driver.
Warning why_no_cuda();

/// Why no launch of `captures` was selected: "no_kernels", "no_match" or "none_selected".
Warning why_none_selected(const Captures& captures, const Options& options);

/// A sentence that names the selected kernels that have no result yet.
std::string describe_in_flight(const Captures& captures);

/// The message of a process's `stop`, with the kernel at fault.
std::string describe_stop(const ProcessCapture& capture);

}  // namespace kanalyze::launch
