#pragma once

#include <cuda.h>

#include <map>
#include <set>
#include <vector>

#include "replay/memory_map.hpp"

namespace kanalyze::inject {

/// The program's memory, from the driver calls that make and free it.
class Allocations {
 public:
  /// Device memory of `context`, or memory of another kind.
  void add(replay::Span span, replay::Memory kind, CUcontext context);
  void add_from_pool(replay::Span span);
  void add_registered(replay::Span span, CUcontext context);
  void add_mapping(replay::Span span, CUmemGenericAllocationHandle handle);
  void add_variable(replay::Span span, CUcontext context);
  void remove(replay::Span span);
  void remove_context(CUcontext context);
  /// No callback says which variables a module takes with it, so all are checked at the next use.
  void module_unloaded() { variables_stale_ = true; }

  /// Another process or a network card may write this memory from now on.
  void share(replay::Span span);
  void share_handle(CUmemGenericAllocationHandle handle, bool shared);

  /// All memory as kernels of `context` see it. That context must be current.
  std::vector<replay::Region> regions(CUcontext context, int device);
  /// The same for what was added since either function was last called.
  std::vector<replay::Region> new_regions(CUcontext context, int device);

 private:
  struct Entry {
    replay::Region region;
    CUcontext context = nullptr;  ///< Null for pools and mappings, which belong to a device.
    int device = -1;
    std::optional<CUmemGenericAllocationHandle> handle;
    bool variable = false;
  };

  void insert(const Entry& entry);
  [[nodiscard]] replay::Region view(const Entry& entry, CUcontext context, int device) const;

  std::map<replay::Address, Entry> entries_;
  std::set<replay::Address> fresh_;
  std::set<CUmemGenericAllocationHandle> shared_handles_;
  bool variables_stale_ = false;
};

/// What the driver says of an address.
struct PointerFacts {
  unsigned memory_type = 0;  ///< 0 when it is not the driver's.
  int device = -1;
  bool managed = false;
};
PointerFacts pointer_facts(replay::Address address);

}  // namespace kanalyze::inject
