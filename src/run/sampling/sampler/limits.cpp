#include "run/sampling/sampler/limits.hpp"

#include <array>
#include <cstdlib>

#include "cupti/nvml.hpp"

namespace kanalyze::run {
namespace {

double pcie_bytes_per_ns(const Nvml& nvml, void* gpu) {
  // One lane in one direction, by generation, after the line code of the PCI Express standard.
  constexpr std::array lane = {0.25, 0.5, 0.985, 1.969, 3.938, 7.563};
  unsigned generation = 0, width = 0;
  const bool known = nvml.succeeds("nvmlDeviceGetMaxPcieLinkGeneration", gpu, &generation) &&
                     nvml.succeeds("nvmlDeviceGetCurrPcieLinkWidth", gpu, &width) &&
                     generation >= 1 && generation <= lane.size() && width > 0;
  return known ? lane[generation - 1] * width : -1;
}

double nvlink_bytes_per_ns(const Nvml& nvml, void* gpu, const Device& device) {
  constexpr unsigned most_links = 36;
  int links = 0;
  for (unsigned link = 0; link < most_links; ++link) {
    int active = 0;
    if (nvml.succeeds("nvmlDeviceGetNvLinkState", gpu, link, &active) && active != 0) ++links;
  }
  // NVIDIA's data sheets: 25 GB/s a link and direction, and 50 from Blackwell on.
  return links * (std::strtod(device.compute_capability.c_str(), nullptr) >= 10 ? 50 : 25);
}

}  // namespace

void add_limits(SampleHeader& header, const Device& device) {
  // Memory moves data on both edges of the clock that the driver reports.
  const double dram =
      2e-9 * static_cast<double>(device.memory_clock_hz * device.memory_bus_bits) / 8;
  if (dram > 0) header.dram_bytes_per_ns = dram;
  static const Nvml nvml;
  void* gpu = nullptr;
  if (!nvml.succeeds("nvmlDeviceGetHandleByUUID", device.uuid.c_str(), &gpu)) return;
  header.pcie_bytes_per_ns = pcie_bytes_per_ns(nvml, gpu);
  header.nvlink_bytes_per_ns = nvlink_bytes_per_ns(nvml, gpu, device);
}

}  // namespace kanalyze::run
