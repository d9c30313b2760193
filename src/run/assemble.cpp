#include "run/assemble.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "model/names.hpp"
#include "run/code/resolver.hpp"
#include "run/origins/site_resolver.hpp"

namespace kanalyze::run {
namespace {

Launch measured_launch(journal::Selected&& selected, journal::Measured& measured) {
  Launch launch;
  launch.instance = selected.instance;
  launch.grid = selected.grid;
  launch.block = selected.block;
  launch.cluster = selected.cluster;
  launch.registers_per_thread = selected.registers_per_thread;
  launch.shared_bytes = selected.shared_bytes;
  launch.local_bytes_per_thread = selected.local_bytes_per_thread;
  launch.occupancy.blocks_per_sm = selected.blocks_per_sm;
  launch.nvtx = std::move(selected.nvtx);
  launch.from_graph = selected.from_graph;
  launch.sm_count = selected.sm_count;
  launch.dropped_samples = measured.dropped_samples;
  launch.passes = measured.passes;
  launch.replay = std::move(measured.replay);
  launch.replay_reason = std::move(measured.replay_reason);
  launch.replay_matched = measured.replay_matched;
  launch.cache = std::move(measured.cache);
  launch.counters = std::move(measured.counters);
  if (selected.by_triton) launch.library = "Triton";
  return launch;
}

journal::Skipped why_unmeasured(const journal::ProcessJournal& process,
                                const journal::SelectedLaunch& launch) {
  if (const auto* skipped = std::get_if<journal::Skipped>(&launch.result)) return *skipped;
  if (launch.is<journal::PassStored>()) {
    return {0, Code("lost"), "The runs of the program ended before every pass was collected."};
  }
  if (process.failure)
    return {0, Code("lost"), "Profiling failed in this process: " + process.failure->message};
  return {0, Code("lost"),
          "The process ended before this launch was measured. If it crashes or hangs later on, "
          "select fewer launches so that measuring finishes first."};
}

void add_launches(Report& report, journal::ProcessJournal& process, const CodeResolver& code,
                  Binaries& binaries) {
  SiteResolver sites(process.origins, binaries);
  std::map<int, int> device_indices;
  for (const auto& [ordinal, gpu] : process.gpus)
    device_indices[ordinal] = journal::add_device(report.devices, gpu.device);
  std::map<std::int64_t, std::string> names;
  for (auto& [sequence, entry] : process.launches) {
    const std::string& mangled = process.mangled(entry.selected.kernel);
    const auto [name, is_new] = names.try_emplace(entry.selected.kernel);
    if (is_new) name->second = kernel_name(mangled);
    if (!entry.is<journal::Measured>()) {
      auto why = why_unmeasured(process, entry);
      report.unmeasured.push_back({.pid = process.header.pid,
                                   .rank = process.header.rank,
                                   .kernel = name->second,
                                   .mangled = mangled,
                                   .instance = entry.selected.instance,
                                   .code = std::move(why.code),
                                   .reason = std::move(why.reason)});
      continue;
    }
    const int device = device_indices.at(entry.selected.device);
    const journal::Entry site = entry.selected.site;
    auto measured = std::get<journal::Measured>(std::move(entry.result));
    Launch& launch =
        report.launches.emplace_back(measured_launch(std::move(entry.selected), measured));
    launch.id = std::ssize(report.launches);
    launch.pid = process.header.pid;
    launch.rank = process.header.rank;
    launch.device = device;
    launch.kernel = name->second;
    launch.mangled = mangled;
    launch.origin = sites.resolve(site);
    code.resolve(measured, launch);
  }
}

void warn_of_missing_counters(Report& report) {
  for (const auto& device : report.devices) {
    for (const auto& name : report.options.metrics) {
      const auto missing = device.missing_counters.find(name);
      if (missing == device.missing_counters.end()) continue;
      add_warning(report,
                  {Code("counter_missing"),
                   fmt::format("{} was not collected: {}. See 'kanalyze metrics --chip {}'.", name,
                               missing->second, device.chip)});
    }
  }
}

}  // namespace

void add_warnings(Report& report, const journal::ProcessJournal& process) {
  for (const auto& notice : process.notices) add_warning(report, {notice.code, notice.message});
  if (process.failure) add_warning(report, {process.failure->code, process.failure->message});
  if (process.cut_short) {
    add_warning(report,
                {Code("records_cut_short"),
                 fmt::format("The journal of {} was cut short, so its later launches are "
                             "missing. Check that TMPDIR is local and has room.",
                             process.header.pid != 0 ? fmt::format("process {}", process.header.pid)
                                                     : "a process")});
  }
  if (process.damaged_blocks > 0) {
    add_warning(
        report,
        {Code("capture_damaged"),
         fmt::format("{} of the records of process {} could not be read, so launches may be "
                     "missing. Check that TMPDIR is local and has room.",
                     process.damaged_blocks, process.header.pid)});
  }
}

void assemble(Report& report, journal::Journals journals) {
  std::size_t selected = report.launches.size();
  for (const auto& process : journals) selected += process.launches.size();
  report.launches.reserve(selected);
  const CodeResolver code(journals);
  Binaries binaries(journals);
  for (auto& process : journals) {
    add_launches(report, process, code, binaries);
    add_warnings(report, process);
  }
  warn_of_missing_counters(report);
}

void add_warning(Report& report, Warning warning) {
  const auto same = [&](const Warning& known) {
    return known.tied() == std::as_const(warning).tied();
  };
  if (std::ranges::none_of(report.warnings, same)) report.warnings.push_back(std::move(warning));
}

}  // namespace kanalyze::run
