// What `--set full` must say about the programs in samples/findings.
#pragma once

#include "kanalyze/report.hpp"

namespace kanalyze::test {

/// `flaws` with every finding: each flawed kernel has its finding first and its twin lacks it.
void check_twins(const Report& report, const std::vector<std::string>& ids);
/// The same report: the estimates are close to what the repairs gained.
void check_estimates(const Report& report);
/// `blas_products bf16 tf32 fp64 fp16 int8 fp32`: each does 2MNK operations of its type.
void check_products(const Report& report);
/// `sound_kernels known`: FLOPs, bytes and efficiency are as the source says.
void check_known_work(const Report& report);
/// Every launch was judged by every rule, and none has a finding.
void check_no_advice(const Report& report);

/// Findings on `flaws`, recorded with --source, name the lines that hold the flaws.
void check_lines(const Report& report);
/// The calls of library_calls.py get the advice that their caller needs, and their twins none.
void check_library_calls(const Report& report);

}  // namespace kanalyze::test
