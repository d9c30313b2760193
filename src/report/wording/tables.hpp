// The tables of a summary. Unless `all` is set, a long one is cut short and says so.
#pragma once

#include <vector>

#include "report/table.hpp"
#include "report/wording/outline.hpp"

namespace kanalyze::report {

/// The kernel's roll-up. In a report that has none, only the count is known.
KernelSummary summary_of(const KernelGroup& group);

std::vector<std::string> kernel_row(const KernelGroup& group);
/// The launches that a survey chose are `representatives`: their count and spread mean nothing.
Table kernels_table(const std::vector<KernelGroup>& kernels, bool all, bool representatives);

/// Has rows only for kernels that several ranks ran.
Table ranks_table(const std::vector<KernelGroup>& kernels, bool all);

/// One table for each code, with a row for each kernel.
std::vector<Table> unmeasured_tables(const std::vector<Unmeasured>& launches, bool all);

}  // namespace kanalyze::report
