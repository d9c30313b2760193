#include "device/modules.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "cupti/pc_sampler.hpp"

namespace kanalyze::device {

void Modules::loaded(std::string_view cubin) {
  CubinFacts facts = read_cubin(cubin);
  const auto variables =
      std::make_shared<const std::vector<std::string>>(std::move(facts.variables));
  const std::uint64_t checksum = folder_.empty() ? 0 : cupti::cubin_checksum(cubin);
  const std::scoped_lock lock(mutex_);
  for (const auto& kernel : facts.kernels) {
    if (variables->empty() && !kernel.services.any() && !facts.by_triton) continue;
    kernels_.emplace(std::hash<std::string>()(kernel.name),
                     Entry{variables, kernel.services, facts.by_triton});
  }
  if (!folder_.empty()) images_.try_emplace(static_cast<std::uint32_t>(checksum), cubin);
}

Modules::Traits Modules::traits(const std::string& kernel) {
  Traits traits;
  const std::scoped_lock lock(mutex_);
  for (auto [entry, last] = kernels_.equal_range(std::hash<std::string>()(kernel)); entry != last;
       ++entry) {
    const Entry& found = entry->second;
    traits.variables.insert(traits.variables.end(), found.variables->begin(),
                            found.variables->end());
    traits.services |= found.services;
    traits.by_triton |= found.by_triton;
  }
  std::ranges::sort(traits.variables);
  traits.variables.erase(std::ranges::unique(traits.variables).begin(), traits.variables.end());
  return traits;
}

std::string Modules::file_of(std::uint32_t checksum) {
  const std::scoped_lock lock(mutex_);
  const auto found = images_.find(checksum);
  if (found == images_.end()) return "";
  // Other processes of the run may load the same cubin.
  const auto file = folder_ / fmt::format("{}-{:08x}.cubin", getpid(), checksum);
  if (!found->second.empty()) {
    if (!(std::ofstream(file, std::ios::binary) << found->second << std::flush)) return "";
    std::string().swap(found->second);
  }
  return file;
}

}  // namespace kanalyze::device
