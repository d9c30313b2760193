// Words for a run that was cut short or measured nothing.
#pragma once

#include <set>
#include <string>

#include "journal/reader.hpp"
#include "kanalyze/report.hpp"

namespace kanalyze::run {

/// Why no process used CUDA: "no_driver", "no_gpu" or "no_cuda". Asks the driver.
Warning why_no_cuda();

/// Why -k accepts none of the `kernels` that ran: "no_kernels" or "no_match".
Warning why_no_match(const std::set<std::string>& kernels, const Options& options);

/// Why no launch of `journals` was selected: "no_kernels", "no_match" or "none_selected".
Warning why_none_selected(const journal::Journals& journals, const Options& options);

/// A sentence that names the selected kernels that have no result yet.
std::string describe_in_flight(const journal::Journals& journals);

/// The message of a process's `stop`, with the kernel at fault.
std::string describe_stop(const journal::ProcessJournal& process);

/// For a survey whose region has no GPU work.
Warning why_region_is_empty(const journal::Journals& journals, const Options& options);

}  // namespace kanalyze::run
