#include "device/modules.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <fstream>

#include "cupti/pc_sampler.hpp"
#include "device/fatbin.hpp"

namespace kanalyze::device {
namespace {

/// A key of `latest_cubins_` for what this thread's present call has loaded.
thread_local std::size_t just_loaded = 0;

/// The runtime hands the driver a wrapper, which points to the fatbin in the program's file.
struct FatbinWrapper {
  std::uint32_t magic, version;
  const char* fatbin;
};
constexpr std::string_view wrapper_start = "\xB1\x43\x62\x46";

bool is_text(unsigned char byte) { return std::isprint(byte) != 0 || std::isspace(byte) != 0; }

std::string_view fatbin_at(const char* start) { return {start, fatbin_bytes({start, 16})}; }

}  // namespace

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
  if (!keeps_code_) return;
  const auto copy = std::make_shared<const std::string>(cubin);
  for (const auto& kernel : facts.kernels)
    latest_cubins_[just_loaded = std::hash<std::string>()(kernel.name)] = copy;
}

void Modules::load_begins() { just_loaded = 0; }

void Modules::load_ended(const void* handle, const void* image) {
  if (!keeps_code_) return;
  const std::scoped_lock lock(mutex_);
  const auto& cubin = module_cubins_[handle] =
      just_loaded != 0 ? latest_cubins_[just_loaded] : nullptr;
  const auto* bytes = static_cast<const char*>(image);
  const std::string_view start(bytes, 8);
  if (start.starts_with(wrapper_start)) {
    sources_.push_back(
        {fatbin_at(static_cast<const FatbinWrapper*>(image)->fatbin), nullptr, cubin});
  } else if (is_fatbin(start) || std::ranges::all_of(start, is_text)) {
    auto copy = std::make_shared<const std::string>(is_fatbin(start) ? fatbin_at(bytes) : bytes);
    sources_.push_back({*copy, std::move(copy), cubin});
  }
}

std::shared_ptr<const std::string> Modules::cubin_of(const std::string& kernel,
                                                     const void* module) {
  if (!keeps_code_) return nullptr;
  const std::scoped_lock lock(mutex_);
  // A module that the driver loads by itself may get the handle of one that has gone.
  const auto& own = module_cubins_[module];
  if (own && own->find(kernel) != std::string::npos) return own;
  return latest_cubins_[std::hash<std::string>()(kernel)];
}

std::vector<Modules::Source> Modules::sources() {
  const std::scoped_lock lock(mutex_);
  return {sources_.rbegin(), sources_.rend()};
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
