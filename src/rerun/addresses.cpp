#include "rerun/addresses.hpp"

#include <fmt/format.h>

#include "base/log.hpp"
#include "base/units.hpp"
#include "cupti/api.hpp"

namespace kanalyze::rerun {
namespace {

using replay::Span;

/// The driver reserves addresses in steps of this size.
constexpr std::size_t range_bytes = std::size_t{32} << 20U;

struct Stretch {
  Span span;
  bool on_host = false;
};

/// The allocations, widened to multiples of `step`, with those that then overlap joined.
std::vector<Stretch> widened(const saved::Index& index, std::size_t step) {
  std::vector<Stretch> stretches;
  for (const saved::Allocation& allocation : index.allocations) {
    const replay::Address first = allocation.address / step * step;
    const replay::Address end = (allocation.address + allocation.bytes + step - 1) / step * step;
    const bool on_host = allocation.kind == "pinned";
    if (stretches.empty() || stretches.back().span.end() <= first) {
      stretches.push_back({{first, end - first}, on_host});
    } else {
      stretches.back().span.bytes = end - stretches.back().span.address;
      stretches.back().on_host &= on_host;
    }
  }
  return stretches;
}

bool map_at(Span span, CUmemLocation location, int device) {
  const CUmemAllocationProp properties{.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = location};
  CUmemGenericAllocationHandle memory = 0;
  const CUresult result = CU_TRY(cuMemCreate, &memory, span.bytes, &properties, 0);
  if (result == CUDA_ERROR_OUT_OF_MEMORY ||
      (result != CUDA_SUCCESS && location.type != CU_MEM_LOCATION_TYPE_DEVICE))
    return false;
  cupti::check(result, "cuMemCreate");
  CU_CALL(cuMemMap, span.address, span.bytes, 0, memory, 0);
  CU_CALL(cuMemRelease, memory);
  const CUmemAccessDesc access{{CU_MEM_LOCATION_TYPE_DEVICE, device},
                               CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CU_CALL(cuMemSetAccess, span.address, span.bytes, &access, 1);
  return true;
}

}  // namespace

AddressTaken::AddressTaken(Span range)
    : std::runtime_error(fmt::format(
          "the addresses from {:#x} to {:#x}, where the program had its memory, are not free here. "
          "Save the launch again, on this kind of machine.",
          range.address, range.end())) {}

void reserve_addresses(const saved::Index& index) {
  // The driver notes which addresses are free when it starts. So holding these with mmap until
  // now would make it pass over them, as it did on driver 580.
  for (const auto& [range, on_host] : widened(index, range_bytes)) {
    CUdeviceptr given = 0;
    CU_CALL(cuMemAddressReserve, &given, range.bytes, 0, range.address, 0);
    if (given != range.address) throw AddressTaken(range);
  }
}

Mapped map_addresses(const saved::Index& index, int device, void* stream) {
  const LoggedTime time("mapping memory");
  const CUmemAllocationProp on_device{.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location = {CU_MEM_LOCATION_TYPE_DEVICE, device}};
  std::size_t granule = 0;
  CU_CALL(cuMemGetAllocationGranularity, &granule, &on_device, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
  Mapped mapped;
  auto allocation = index.allocations.begin();
  for (const auto& [span, on_host] : widened(index, granule)) {
    const bool placed = on_host && map_at(span, {CU_MEM_LOCATION_TYPE_HOST_NUMA, 0}, device);
    mapped.as_saved &= placed == on_host;
    if (!placed && !map_at(span, on_device.location, device)) {
      throw Error(fmt::format("the launch needs {} of memory, and the GPU has less free. End other "
                              "programs on it, or choose another with --device.",
                              format_bytes(index.memory_bytes())),
                  exit_status::not_measured);
    }
    CU_CALL(cuMemsetD8Async, span.address, 0, span.bytes, static_cast<CUstream>(stream));
    for (replay::Address at = span.address; at < span.end();) {
      const bool more = allocation != index.allocations.end() && allocation->address < span.end();
      const replay::Address end = more ? allocation->address : span.end();
      if (end > at) mapped.gaps.push_back({at, end - at});
      at = more ? end + (allocation++)->bytes : end;
    }
  }
  return mapped;
}

}  // namespace kanalyze::rerun
