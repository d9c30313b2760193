#include "run/energy.hpp"

#include <array>
#include <future>

#include "analysis/steps/quantile.hpp"
#include "base/clock.hpp"
#include "base/threads.hpp"
#include "cupti/gpu_monitor.hpp"

namespace kanalyze::run {
namespace {

const Nvml& nvml() {
  static const Nvml library;
  return library;
}

/// NVML's handles by UUID.
std::map<std::string, void*> list_gpus() {
  std::map<std::string, void*> gpus;
  unsigned count = 0;
  if (!nvml().started() || !nvml().succeeds("nvmlDeviceGetCount_v2", &count)) return gpus;
  for (unsigned index = 0; index < count; ++index) {
    void* gpu = nullptr;
    std::array<char, 96> uuid{};
    if (nvml().succeeds("nvmlDeviceGetHandleByIndex_v2", index, &gpu) &&
        nvml().succeeds("nvmlDeviceGetUUID", gpu, uuid.data(), unsigned{uuid.size()})) {
      gpus[uuid.data()] = gpu;
    }
  }
  return gpus;
}

Number joules_of(void* gpu) {
  unsigned long long millijoules = 0;
  if (!nvml().succeeds("nvmlDeviceGetTotalEnergyConsumption", gpu, &millijoules)) return {};
  return static_cast<double>(millijoules) / 1000;
}

Number sm_clock_hz(void* gpu) {
  constexpr int sm_clock = 1;
  unsigned megahertz = 0;
  if (!nvml().succeeds("nvmlDeviceGetClockInfo", gpu, sm_clock, &megahertz)) return {};
  return megahertz * 1e6;
}

Number pcie_bytes_per_s(void* gpu) {
  // Of one lane, by generation, after its line code.
  constexpr std::array lane_bytes_per_s = {0.25e9, 0.5e9, 0.985e9, 1.969e9, 3.938e9, 7.563e9};
  unsigned generation = 0, lanes = 0;
  // An idle link falls back to its first generation, but keeps its width.
  if (!nvml().succeeds("nvmlDeviceGetMaxPcieLinkGeneration", gpu, &generation) ||
      !nvml().succeeds("nvmlDeviceGetCurrPcieLinkWidth", gpu, &lanes) || lanes == 0 ||
      generation == 0 || generation > lane_bytes_per_s.size()) {
    return {};
  }
  return lane_bytes_per_s.at(generation - 1) * lanes;
}

/// Follows the counter of one GPU, and its processes.
class Meter {
 public:
  Meter(const std::string& uuid, void* gpu) : gpu_(gpu), monitor_(uuid) {}

  void read() {
    const std::int64_t asked_ns = now_ns();
    const Number joules = joules_of(gpu_);
    if (joules && joules_ && *joules > *joules_) note(*joules, now_ns());
    joules_ = joules;
    asked_ns_ = asked_ns;
  }

  void count_processes() {
    board_.most_processes =
        std::max<std::int64_t>(board_.most_processes, monitor_.process_count().value_or(0));
  }

  analysis::Board finish() {
    if (!gaps_.empty()) board_.resolution_ns = static_cast<double>(analysis::quantile(gaps_, 0.5));
    if (joules_) board_.problem = "The run ended before NVML's counter advanced.";
    board_.pcie_bytes_per_s = pcie_bytes_per_s(gpu_);
    return std::move(board_);
  }

 private:
  static constexpr std::size_t most_updates = 4096;
  /// Later readings are too rare to see each update.
  static constexpr std::size_t most_gaps = 32;

  void note(double joules, std::int64_t time_ns) {
    if (updated_ns_ > 0 && gaps_.size() < most_gaps) gaps_.push_back(time_ns - updated_ns_);
    updated_ns_ = time_ns;
    if (seen_++ % stride_ != 0) return;
    auto& updates = board_.updates;
    updates.push_back({time_ns, time_ns - asked_ns_, joules, sm_clock_hz(gpu_)});
    if (updates.size() < most_updates) return;
    for (std::size_t i = 0; i < most_updates / 2; ++i) updates[i] = updates[2 * i];
    updates.resize(most_updates / 2);
    stride_ *= 2;
  }

  void* gpu_;
  cupti::GpuMonitor monitor_;
  analysis::Board board_{.problem = {}};
  Number joules_;
  std::int64_t asked_ns_ = 0, updated_ns_ = 0, seen_ = 0, stride_ = 1;
  std::vector<std::int64_t> gaps_;
};

}  // namespace

EnergyReading read_energy() {
  EnergyReading reading;
  reading.problem =
      nvml().started() ? "NVML gives no energy for this GPU, as under MIG and on most virtual GPUs."
      : nvml().found() ? "NVML does not start. Check that nvidia-smi works."
                       : "NVML (libnvidia-ml.so.1) was not found.";
  for (const auto& [uuid, gpu] : list_gpus()) {
    if (const Number joules = joules_of(gpu)) reading.joules[uuid] = *joules;
  }
  reading.time_ns = now_ns();
  return reading;
}

struct EnergySampler::State {
  std::map<std::string, Meter> meters;
  std::promise<void> stop;
  std::thread thread;

  void sample(const std::future<void>& stopped, bool counts_processes) {
    constexpr std::int64_t least_rest_ns = 20'000'000, usual_rest_ns = 1'000'000'000;
    constexpr std::int64_t count_every_ns = 500'000'000;
    const std::int64_t first_ns = now_ns();
    std::int64_t rest_ns = 0, counted_ns = first_ns;
    while (stopped.wait_for(std::chrono::nanoseconds(rest_ns)) == std::future_status::timeout) {
      const std::int64_t began_ns = now_ns();
      for (auto& [uuid, meter] : meters) meter.read();
      // A reading takes milliseconds in the driver that the program uses too. So it gets at most a
      // tenth of the time, and less as the run grows long enough to do with fewer.
      rest_ns = std::max(9 * (now_ns() - began_ns),
                         std::clamp((began_ns - first_ns) / 200, least_rest_ns, usual_rest_ns));
      if (!counts_processes || began_ns < counted_ns + count_every_ns) continue;
      counted_ns = began_ns;
      for (auto& [uuid, meter] : meters) meter.count_processes();
    }
  }
};

EnergySampler::EnergySampler(bool counts_processes) : state_(std::make_unique<State>()) {
  for (const auto& [uuid, gpu] : list_gpus()) state_->meters.try_emplace(uuid, uuid, gpu);
  if (state_->meters.empty()) return;
  state_->thread = quiet_thread([state = state_.get(), stopped = state_->stop.get_future(),
                                 counts_processes] { state->sample(stopped, counts_processes); });
}

EnergySampler::~EnergySampler() {
  if (!state_->thread.joinable()) return;
  state_->stop = {};  // A broken promise ends the wait too.
  state_->thread.join();
}

Boards EnergySampler::finish() {
  if (state_->thread.joinable()) {
    state_->stop.set_value();
    state_->thread.join();
  }
  Boards boards;
  for (auto& [uuid, meter] : state_->meters) boards[uuid] = meter.finish();
  return boards;
}

std::vector<analysis::Board> boards_of(const std::vector<Device>& devices, const Boards& boards,
                                       const EnergyReading& reading) {
  std::vector<analysis::Board> listed;
  for (const Device& device : devices) {
    const auto found = boards.find(device.uuid);
    listed.push_back(found != boards.end() ? found->second : analysis::Board{.problem = {}});
    if (listed.back().problem.empty()) listed.back().problem = reading.problem;
  }
  return listed;
}

void add_energy(Survey& survey, const std::vector<Device>& devices, const EnergyReading& before,
                const EnergyReading& after) {
  for (SurveyGpu& gpu : survey.gpus) {
    const std::string& uuid = devices.at(gpu.device).uuid;
    if (!before.joules.contains(uuid) || !after.joules.contains(uuid)) {
      survey.unknown["energy_j"] = after.problem;
      continue;
    }
    const double joules = after.joules.at(uuid) - before.joules.at(uuid);
    if (joules <= 0) {
      survey.unknown["energy_j"] = "the run ended before NVML's counter advanced.";
      continue;
    }
    gpu.energy_j = joules;
    gpu.mean_power_w = joules / (static_cast<double>(after.time_ns - before.time_ns) * 1e-9);
  }
}

}  // namespace kanalyze::run
