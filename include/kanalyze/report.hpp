// The report, and the functions that read and write its JSON form.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <iosfwd>
#include <optional>
#include <string>
#include <vector>

#include "kanalyze/device.hpp"
#include "kanalyze/launch.hpp"
#include "kanalyze/options.hpp"
#include "kanalyze/survey.hpp"

namespace kanalyze {

inline constexpr int report_schema_version = 1;

struct Tool {
  std::string name = "kanalyze";
  std::string version;
  KANALYZE_FIELDS(name, version)
};

/// A selected launch that has no counters.
struct Unmeasured {
  std::int64_t pid = 0;
  std::optional<int> rank;
  std::string kernel, mangled;
  std::int64_t instance = 0;
  std::string code;    ///< The reason for programs, such as "collective".
  std::string reason;  ///< The reason for people, with the next step.
  KANALYZE_FIELDS(pid, rank, kernel, mangled, instance, code, reason)
};

struct Warning {
  std::string code, message;
  KANALYZE_FIELDS(code, message)
};

struct Report {
  int schema_version = report_schema_version;
  Tool tool;
  std::vector<std::string> command;
  std::optional<int> exit_code;  ///< The program's own; 128 + n after signal n.
  std::string host;
  Options options;
  std::vector<Device> devices;
  std::vector<Launch> launches;
  std::vector<KernelSummary> kernels;
  std::vector<Unmeasured> unmeasured;
  std::vector<Warning> warnings;
  std::optional<Survey> survey;
  std::optional<int> world_size;      ///< The ranks of the whole job, here or not.
  std::vector<GpuSampling> sampling;  ///< One for each GPU whose counters were sampled.
  KANALYZE_FIELDS(schema_version, tool, command, exit_code, host, options, devices, launches,
                  kernels, unmeasured, warnings, survey, world_size, sampling)
};

/// Reads a report of this or any earlier release. Throws Error, naming the cause.
Report read_report(const std::filesystem::path& path);

/// The same, launch by launch: `keep` sees each one as it is read, may strip it of what the caller
/// does not need, and returns whether the report should hold it.
Report read_report(const std::filesystem::path& path, const std::function<bool(Launch&)>& keep);

/// Writes a report atomically: after a failure, an earlier file at `path` is intact.
void write_report(const Report& report, const std::filesystem::path& path);

void write_json(std::ostream& out, const Report& report);

}  // namespace kanalyze
