#include "inject/program/allocations.hpp"

#include <array>
#include <utility>

#include "cupti/api.hpp"

namespace kanalyze::inject {

using replay::Memory;
using replay::Region;
using replay::Span;

PointerFacts pointer_facts(replay::Address address) {
  PointerFacts facts;
  unsigned managed = 0;
  std::array attributes = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                           CU_POINTER_ATTRIBUTE_IS_MANAGED};
  std::array<void*, 3> values = {&facts.memory_type, &facts.device, &managed};
  CU_TRY(cuPointerGetAttributes, attributes.size(), attributes.data(), values.data(), address);
  facts.managed = managed != 0;
  return facts;
}

void Allocations::insert(const Entry& entry) {
  const Span span = entry.region.span;
  // Whatever was here has gone without our seeing it, as a module's variables do.
  const auto above = entries_.upper_bound(span.address);
  if (above != entries_.begin() && std::prev(above)->second.region.span.contains(span.address)) {
    remove({std::prev(above)->first, 1});
  }
  remove(span);
  entries_[span.address] = entry;
  fresh_.insert(span.address);
}

void Allocations::add(Span span, Memory kind, CUcontext context) {
  insert({{span, kind}, context});
}

void Allocations::add_from_pool(Span span) {
  const PointerFacts facts = pointer_facts(span.address);
  Memory kind = facts.memory_type == CU_MEMORYTYPE_DEVICE ? Memory::device : Memory::untracked;
  if (facts.managed) kind = Memory::managed;
  insert({.region = {span, kind}, .device = facts.device});
}

void Allocations::add_registered(Span span, CUcontext context) {
  insert({{span, Memory::pinned, true}, context});
  CUdeviceptr alias = 0;
  if (CU_TRY(cuMemHostGetDevicePointer, &alias, replay::host_pointer(span.address), 0) ==
          CUDA_SUCCESS &&
      alias != span.address) {
    add({alias, span.bytes}, Memory::untracked, context);
  }
}

void Allocations::add_mapping(Span span, CUmemGenericAllocationHandle handle) {
  CUmemAllocationProp properties{};
  const bool on_device =
      CU_TRY(cuMemGetAllocationPropertiesFromHandle, &properties, handle) == CUDA_SUCCESS &&
      properties.location.type == CU_MEM_LOCATION_TYPE_DEVICE;
  const bool own = on_device && !shared_handles_.contains(handle);
  insert({.region = {span, own ? Memory::device : Memory::foreign},
          .device = properties.location.id,
          .handle = handle});
}

void Allocations::add_variable(Span span, CUcontext context) {
  const auto known = entries_.find(span.address);
  if (known != entries_.end() && known->second.variable &&
      known->second.region.span.bytes == span.bytes)
    return;
  const Memory kind = pointer_facts(span.address).managed ? Memory::managed : Memory::device;
  insert({.region = {span, kind}, .context = context, .variable = true});
}

void Allocations::remove(Span span) {
  entries_.erase(entries_.lower_bound(span.address), entries_.lower_bound(span.end()));
  fresh_.erase(fresh_.lower_bound(span.address), fresh_.lower_bound(span.end()));
}

void Allocations::remove_context(CUcontext context) {
  std::erase_if(entries_, [&](const auto& entry) { return entry.second.context == context; });
}

void Allocations::share(Span span) {
  auto entry = entries_.upper_bound(span.address);
  if (entry != entries_.begin()) --entry;
  for (; entry != entries_.end() && entry->first < span.end(); ++entry) {
    Region& region = entry->second.region;
    if (region.span.end() > span.address && region.kind == Memory::device) {
      region.kind = Memory::foreign;
    }
  }
}

void Allocations::share_handle(CUmemGenericAllocationHandle handle, bool shared) {
  if (!shared) {
    shared_handles_.erase(handle);
    return;
  }
  shared_handles_.insert(handle);
  for (auto& [address, entry] : entries_) {
    if (entry.handle == handle) entry.region.kind = Memory::foreign;
  }
}

Region Allocations::view(const Entry& entry, CUcontext context, int device) const {
  Region region = entry.region;
  if (region.kind != Memory::device) return region;
  bool ours = entry.context != nullptr ? entry.context == context : entry.device == device;
  if (ours && entry.handle) {
    // Hashing a mapping that has no access rights yet would fault.
    const CUmemLocation location{CU_MEM_LOCATION_TYPE_DEVICE, device};
    unsigned long long access = 0;
    CU_TRY(cuMemGetAccess, &access, &location, region.span.address);
    ours = access == CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
  }
  if (!ours) region.kind = Memory::foreign;
  return region;
}

std::vector<Region> Allocations::regions(CUcontext context, int device) {
  if (std::exchange(variables_stale_, false)) {
    std::erase_if(entries_, [](const auto& item) {
      const Span span = item.second.region.span;
      CUdeviceptr base = 0;
      std::size_t bytes = 0;
      return item.second.variable &&
             (CU_TRY(cuMemGetAddressRange, &base, &bytes, span.address) != CUDA_SUCCESS ||
              base + bytes < span.end());
    });
  }
  fresh_.clear();
  std::vector<Region> regions;
  bool last_is_mapping = false;
  for (const auto& [address, entry] : entries_) {
    const Region region = view(entry, context, device);
    // A kernel runs from one mapping into the next without a pointer to it.
    if (entry.handle && last_is_mapping && regions.back().span.end() == address &&
        regions.back().kind == region.kind) {
      regions.back().span.bytes += region.span.bytes;
    } else {
      regions.push_back(region);
    }
    last_is_mapping = entry.handle.has_value();
  }
  return regions;
}

std::vector<Region> Allocations::new_regions(CUcontext context, int device) {
  std::vector<Region> regions;
  for (const replay::Address address : std::exchange(fresh_, {})) {
    const auto entry = entries_.find(address);
    if (entry != entries_.end()) regions.push_back(view(entry->second, context, device));
  }
  return regions;
}

}  // namespace kanalyze::inject
