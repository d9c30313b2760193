#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fstream>
#include <iostream>

#include "analysis/analyze.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/arguments.hpp"
#include "cli/command.hpp"
#include "cupti/chip.hpp"
#include "cupti/compatibility.hpp"
#include "cupti/devices.hpp"
#include "cupti/libraries.hpp"
#include "cupti/permission.hpp"
#include "launch/environment.hpp"
#include "launch/installation.hpp"
#include "metrics/sets.hpp"
#include "run/outcome.hpp"

namespace kanalyze::cli {
namespace {

constexpr const char* doctor_summary =
    "Check that profiling works here, and say how to mend what does not";

void show(std::string_view result, std::string_view subject, const std::string& text) {
  std::cout << fmt::format("{:<5} {:<13} {}\n", result, subject, printable(text)) << std::flush;
}

/// Shows one check. `examine` returns what it found, or throws Error with the remedy.
template <class Examine>
bool check(std::string_view subject, Examine&& examine, bool possible = true) {
  std::string result = "skip", text = "needs the checks above to pass";
  try {
    if (possible) {
      text = examine();
      result = "ok";
    }
  } catch (const Error& error) {
    text = error.what();
    result = "FAIL";
  }
  show(result, subject, text);
  return result == "ok";
}

std::string examine_installation() {
  for (const char* name : {"libkanalyze_inject.so", "libkanalyze_shim.so"}) {
    launch::require_loadable(launch::private_file(name));
  }
  return launch::private_file("kanalyze_trial").parent_path();
}

std::string examine_driver() {
  const int count = cupti::device_count();
  if (count == 0) throw Error("The driver sees no GPU. Check nvidia-smi and CUDA_VISIBLE_DEVICES.");
  cupti::require_driver_for_counters();
  return fmt::format("CUDA {}, {}", cupti::driver_version(), counted(count, "GPU"));
}

std::string examine_cupti() {
  cupti::require_cupti_for_counters();
  const auto chips = cupti::supported_chips();
  return fmt::format("{} (version {}), {} chips, {}", cupti::cupti_release().text(),
                     cupti::cupti_version(), chips.size(), cupti::cupti_path());
}

std::string examine_chip(int ordinal) {
  if (ordinal >= cupti::device_count()) {
    throw Error(fmt::format("There is no GPU {}. Choose another with --device.", ordinal));
  }
  const Device device = cupti::describe_device(ordinal);
  const cupti::Chip chip(cupti::chip_name(ordinal));
  return fmt::format("{} ({}, compute capability {}); the sol set takes {} passes", device.name,
                     chip.name(), device.compute_capability,
                     chip.schedule(metrics::load_set("sol")).passes);
}

std::string contents(const char* path) {
  std::ifstream in(path);
  return {std::istreambuf_iterator<char>(in), {}};
}

std::string examine_permission() {
  return cupti::counter_permission(contents("/proc/driver/nvidia/params"),
                                   contents("/proc/self/status"));
}

std::string run_trial(int ordinal) {
  launch::Supervisor supervisor;
  run::Job job{
      .command = {launch::private_file("kanalyze_trial"), std::to_string(ordinal)},
      .plan = {.options = {.launch_count = 1, .timeout_s = 120}, .set = metrics::load_set("sol")},
      .show_progress = false};
  auto outcome = run::conclude(job, run::record_runs(supervisor, job));
  Report& report = outcome.report;
  analysis::analyze(report);
  std::vector<std::string> notes;
  if (!report.unmeasured.empty()) notes.push_back(report.unmeasured.front().reason);
  for (const auto& [code, message] : report.warnings) {
    if (code != "driver_newer") notes.push_back(message);  // That one has been shown.
  }
  if (outcome.status != exit_status::ok) throw Error(fmt::format("{}", fmt::join(notes, " ")));
  const Launch& launch = report.launches.front();
  if (!launch.duration_ns)
    throw Error("The counters read nothing. MPS and shared MIG units do that: use a whole GPU.");
  notes.insert(
      notes.begin(),
      fmt::format("a kernel of {} was measured in {} passes ({} replay), and its result is right.",
                  format_duration(launch.duration_ns), launch.passes, launch.replay));
  return fmt::format("{}", fmt::join(notes, " "));
}

int doctor(const std::vector<std::string>& words) {
  const Arguments arguments(
      {"kanalyze doctor",
       "[options]",
       "Checks the driver, CUPTI, chip and permission, then measures one real kernel.",
       {{"device", "N", "The CUDA device to try (default: 0)"}}},
      words);
  static_cast<void>(arguments.operands(0, 0));
  const int ordinal = static_cast<int>(
      parse_integer("device", arguments.text("device").value_or("0"), 0, INT32_MAX));

  const bool installed = check("installation", examine_installation);
  const bool has_driver = check("driver", examine_driver);
  const bool has_cupti = check("CUPTI", examine_cupti);
  if (const auto warning = has_cupti ? cupti::newer_driver_warning() : std::nullopt) {
    show("warn", "CUPTI", *warning);
  }
  const bool has_chip =
      check("chip", [&] { return examine_chip(ordinal); }, has_driver && has_cupti);
  // The trial has the last word on permission, since containers can hide the driver's settings.
  check("permission", examine_permission, has_driver);
  const bool works = check("trial", [&] { return run_trial(ordinal); }, installed && has_chip);
  std::cout << (works ? "\nProfiling works here.\n"
                      : "\nProfiling cannot work here yet. Reading and comparing reports needs "
                        "none of this.\n");
  return works ? exit_status::ok : exit_status::violation;
}

const Registration doctor_registration({"doctor", doctor_summary, doctor});

}  // namespace
}  // namespace kanalyze::cli
