#pragma once

#include <iterator>
#include <map>
#include <vector>

#include "replay/operation.hpp"

namespace kanalyze::replay {

enum class Memory {
  device,     ///< Plain, pitched, pool and mapped allocations, and module variables.
  pinned,     ///< Host memory that kernels can reach.
  managed,    ///< Only CUPTI's kernel replay can restore it.
  untracked,  ///< Device memory whose allocation we did not see; as above.
  foreign,    ///< Peer or exported: others may write it at any time.
  pageable,   ///< Ordinary host memory, on systems where kernels can reach it.
};

struct Region {
  Span span;
  Memory kind = Memory::device;
  /// Pinned memory that the program owns, and so can free without telling the driver.
  bool registered = false;
};

/// The program's allocations, by address.
class MemoryMap {
 public:
  void add(const Region& region) {
    regions_[region.span.address] = region;
    all_on_device_ = all_on_device_ && region.kind == Memory::device;
  }

  [[nodiscard]] bool all_on_device() const { return all_on_device_; }

  /// The result stays valid for as long as the map.
  [[nodiscard]] const Region* find(Address address) const {
    const auto above = regions_.upper_bound(address);
    if (above == regions_.begin()) return nullptr;
    const Region& region = std::prev(above)->second;
    return region.span.contains(address) ? &region : nullptr;
  }

  /// The region that starts a little above `address`: by no more than its own size.
  [[nodiscard]] const Region* just_above(Address address) const {
    const auto above = regions_.upper_bound(address);
    if (above == regions_.end() || above->first - address > above->second.span.bytes)
      return nullptr;
    return &above->second;
  }

  /// In order of address.
  [[nodiscard]] std::vector<const Region*> all() const {
    std::vector<const Region*> list;
    list.reserve(regions_.size());
    for (const auto& [address, region] : regions_) list.push_back(&region);
    return list;
  }

 private:
  std::map<Address, Region> regions_;
  bool all_on_device_ = true;
};

}  // namespace kanalyze::replay
