#include "survey/energy.hpp"

#include <dlfcn.h>

#include <array>

#include "survey/journal.hpp"

namespace kanalyze::survey {
namespace {

/// The few calls that are needed, as NVML's reference declares them. Each returns 0 on success.
struct Nvml {
  void* library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
  bool started = library != nullptr && call("nvmlInit_v2");

  template <class... Arguments>
  bool call(const char* name, Arguments... arguments) const {
    const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name));
    return function != nullptr && function(arguments...) == 0;
  }
};

}  // namespace

EnergyReading read_energy() {
  static const Nvml nvml;
  EnergyReading reading;
  unsigned count = 0;
  if (!nvml.started || !nvml.call("nvmlDeviceGetCount_v2", &count)) {
    reading.problem = nvml.library == nullptr ? "NVML (libnvidia-ml.so.1) was not found."
                                              : "NVML does not start. Check that nvidia-smi works.";
    return reading;
  }
  reading.problem = "NVML gives no energy for this GPU, as under MIG and on most virtual GPUs.";
  for (unsigned index = 0; index < count; ++index) {
    void* device = nullptr;
    std::array<char, 96> uuid{};
    unsigned long long millijoules = 0;
    if (nvml.call("nvmlDeviceGetHandleByIndex_v2", index, &device) &&
        nvml.call("nvmlDeviceGetUUID", device, uuid.data(), unsigned{uuid.size()}) &&
        nvml.call("nvmlDeviceGetTotalEnergyConsumption", device, &millijoules)) {
      reading.joules[uuid.data()] = static_cast<double>(millijoules) / 1000;
    }
  }
  reading.time_ns = now_ns();
  return reading;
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

}  // namespace kanalyze::survey
