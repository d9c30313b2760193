// What `rerun` and `tune` found, worded for people.
#pragma once

#include "report/table.hpp"
#include "report/wording/card.hpp"

namespace kanalyze::report {

/// The answer in one sentence, about the kernel called `name`.
std::string rerun_headline(const Rerun& rerun, const std::string& name);
/// Its times, the reasons for a change, and how its results differ.
std::vector<Fact> rerun_facts(const Rerun& rerun, const std::string& cache);
/// The variants that are worth having, each with its edit, and those that would be but for their
/// results.
std::vector<Fact> variant_facts(const Rerun& rerun);
/// The fastest variants, or all. A note counts the others.
Table variant_table(const Rerun& rerun, bool all);
/// The options under which a difference that looks like rounding would be accepted.
std::optional<std::string> accepting_options(const std::optional<ResultDifference>& difference);

}  // namespace kanalyze::report
