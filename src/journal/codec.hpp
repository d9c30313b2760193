// The file forms of the plan and of records.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "journal/origin_tables.hpp"
#include "journal/step_answer.hpp"
#include "kanalyze/journal.hpp"
#include "kanalyze/plan.hpp"

namespace kanalyze::journal {

/// One line of JSON, with its newline.
std::string format_record(const Record& record);

/// Throws Error when `line` is not a record.
Record parse_record(std::string_view line);

std::string format_origins(const OriginTables& tables);
/// Continues `tables`. Throws Error, leaving them as they were, when `text` is something else.
void append_origins(std::string_view text, OriginTables& tables);

void write_plan(const Plan& plan, const std::filesystem::path& path);
Plan read_plan(const std::filesystem::path& path);

/// The file appears whole. Both throw Error.
void write_answer(const StepAnswer& answer, const std::filesystem::path& path);
StepAnswer read_answer(const std::filesystem::path& path);

}  // namespace kanalyze::journal
