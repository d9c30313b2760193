#include "device/device_setup.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/log.hpp"
#include "base/threads.hpp"
#include "cupti/devices.hpp"
#include "cupti/libraries.hpp"

namespace kanalyze::device {
namespace {

/// NVML takes a while to start, and is not needed until CUPTI has been set up.
std::shared_future<cupti::GpuMonitor> start_monitor(const std::string& uuid) {
  std::packaged_task<cupti::GpuMonitor()> task([uuid] {
    const LoggedTime time("starting NVML");
    return cupti::GpuMonitor(uuid);
  });
  auto monitor = task.get_future().share();
  quiet_thread(std::move(task)).detach();
  return monitor;
}

}  // namespace

DeviceSetup::DeviceSetup(int ordinal, const CounterSet& set, Sink& output)
    : output_(output),
      device_(cupti::describe_device(ordinal)),
      monitor_(start_monitor(device_.uuid)),
      chip_(cupti::chip_name(ordinal)),
      schedule_(chip_.schedule(set)) {
  device_.chip = chip_.name();
  device_.missing_counters = schedule_.missing;
  output.write(journal::Gpu{device_, schedule_.passes, cupti::cupti_path()});
  if (schedule_.counters.empty()) {
    throw cupti::ApiError(
        "no_counters",
        fmt::format("{0} has none of the set's counters. See 'kanalyze metrics --chip {0}'.",
                    chip_.name()));
  }
}

const cupti::Schedule* DeviceSetup::host_write_schedule() {
  if (!host_write_schedule_) {
    CounterSet set;
    for (const char* operation : {"write", "red", "atom"}) {
      const auto name =
          fmt::format("lts__t_sectors_srcunit_tex_aperture_sysmem_op_{}.sum", operation);
      set.counters.push_back({.names = {name, "sys" + name}});  // The second is Blackwell's.
    }
    host_write_schedule_ = chip_.schedule(set);
  }
  return host_write_schedule_->missing.empty() ? &*host_write_schedule_ : nullptr;
}

void DeviceSetup::check_clock() {
  if (const auto clock = monitor_.get().sm_clock_mhz()) clocks_mhz_.push_back(*clock);
}

bool DeviceSetup::is_shared() {
  const auto now = std::chrono::steady_clock::now();
  if (now >= next_process_check_) {
    next_process_check_ = now + std::chrono::seconds(1);
    shared_ = monitor_.get().process_count() > 1U;
  }
  return shared_;
}

void DeviceSetup::finish_checks() {
  // Beyond this, passes disagree by more than the 3 % to which durations are tested.
  constexpr double tolerance = 1.03;
  if (!clocks_mhz_.empty()) {
    const auto [lowest, highest] = std::ranges::minmax(std::exchange(clocks_mhz_, {}));
    if (highest > lowest * tolerance) {
      output_.warn(
          "clock_varied",
          fmt::format("The SM clock of GPU {} moved between {} and {} MHz from one pass to "
                      "another, so counters from different passes fit together less well. The card "
                      "may be warming up or at its power limit: measure later launches with -s.",
                      device_.ordinal, lowest, highest));
    }
  }
  if (is_shared()) {
    output_.warn(
        "gpu_shared",
        fmt::format(
            "Another process is using GPU {}. While its kernels run, durations grow and its L2 and "
            "DRAM traffic is counted too. For exact numbers, profile on a GPU of your own.",
            device_.ordinal));
  }
}

}  // namespace kanalyze::device
