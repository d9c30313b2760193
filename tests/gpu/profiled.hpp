// Runs programs on the GPU under the real `kanalyze`, for tests.
//
// When a test fails, every command that it ran through here is printed once, with its output and
// the key numbers of its report. Reports are copied to the folder $KANALYZE_TEST_KEEP, if set.
//
// Tags say what a test needs: [timing] the card to itself, [full] all of its memory, and [shared]
// nothing, so that those may run side by side. Those tagged [managed] use managed memory, which not
// every machine allows, so they are skipped unless $KANALYZE_TEST_MANAGED is set.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "kanalyze/report.hpp"
#include "support/catch.hpp"
#include "support/paths.hpp"
#include "support/process.hpp"

namespace kanalyze::test {

using Words = std::vector<std::string>;

/// The words of `text`, which has no quoting.
Words split(const std::string& text);
Words join(Words first, const Words& second);
/// A built sample with its arguments: sample_command("weather 40 20").
Words sample_command(const std::string& text);

struct Profiled {
  Outcome outcome;
  Report report;  ///< Empty if none was written.
};

/// Runs a command, and kills it after $KANALYZE_TEST_LIMIT_S (120) seconds. Skips without a GPU.
Outcome run_on_gpu(const Words& command, const RunOptions& options = {});
/// Runs `kanalyze OPTIONS -o FILE -- PROGRAM`, and reads the report.
Profiled profile(const std::string& options, const Words& program, const RunOptions& how = {});
/// Reads a report that some other command wrote.
Report load(const std::filesystem::path& path);

/// The launches whose demangled name contains `text`, by process and instance.
std::vector<Launch> launches_of(const Report& report, const std::string& text);
/// Ends the test unless there is exactly one.
Launch only_launch(const Report& report, const std::string& text);
std::vector<Unmeasured> unmeasured_of(const Report& report, const std::string& text);
bool warns(const Report& report, const std::string& code);

/// NaN when unknown, so that every comparison with it fails.
double value(const Number& number);
std::string value(const std::optional<std::string>& text);
/// The number on the program's output line "KEY NUMBER". Ends the test if there is none.
double printed(const Outcome& outcome, const std::string& key);
/// Prints a measured figure, whether the test passes or not.
void show(const std::string& what, double figure);

/// The FP32 counts on the program's "launch KERNEL FLOPS" lines, by kernel.
std::map<std::string, std::vector<double>> announced_flops(const Outcome& outcome);
/// Checks a run of a program built on samples/tracked.cuh. It succeeded, which means that its
/// results equal the CPU's, and each launch it announced was measured with the FP32 count that it
/// announced. Kernels named in `may_be_unmeasured` may be listed under `unmeasured` instead.
void check_tracked(const Profiled& run, const Words& may_be_unmeasured = {});
/// The same for the launches alone, whatever the exit status.
void check_announced(const Profiled& run, const Words& may_be_unmeasured = {});
/// Checks that every launch was measured in a window, and ended as it did in the program.
void check_windowed(const Report& report);

inline Profiled profile_sample(const std::string& command, const std::string& options = "") {
  return profile(options, sample_command(command));
}

}  // namespace kanalyze::test
