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
  void add_from_graph(replay::Span span, int device, CUcontext context);
  /// Memory that a graphics API lends, until it takes it back.
  void add_borrowed(replay::Span span, CUcontext context);
  void add_registered(replay::Span span, unsigned flags, CUcontext context);
  void add_mapping(replay::Span span, CUmemGenericAllocationHandle handle);
  void add_variable(replay::Span span, CUcontext context);
  void remove(replay::Span span);
  void remove_context(CUcontext context);
  /// No callback says which variables or borrowed buffers have gone, so all are checked at the next
  /// use.
  void recheck() { variables_stale_ = true; }

  void add_peer(CUcontext context, CUcontext peer) { peers_.emplace(context, peer); }
  /// The address is 0 for a texture that reads no linear memory any more.
  void bind_texture(CUcontext context, std::uint64_t texture, replay::Address address);
  /// The handles of all texture objects, whatever they read.
  std::set<std::uint64_t>& texture_handles() { return texture_handles_; }
  /// Whether the program has freed memory at this address. If it has none there now, a word with
  /// this value is a dangling pointer, whatever we or CUPTI have put there since.
  [[nodiscard]] bool was_freed(replay::Address address) const;
  /// Whether the address is in host, managed or shared memory.
  [[nodiscard]] bool is_beyond_device(replay::Address address) const;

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
    bool variable = false;  ///< It may go without a call that names it.
    bool pooled = false;
    bool on_host = false;  ///< A mapping of host memory.
  };

  void insert(const Entry& entry);
  void note_freed(replay::Span span);
  [[nodiscard]] bool can_write(const Entry& entry, CUcontext context, int device) const;
  [[nodiscard]] replay::Region view(const Entry& entry, CUcontext context, int device) const;

  std::map<replay::Address, Entry> entries_;
  std::set<replay::Address> fresh_;
  std::map<replay::Address, replay::Address> freed_;  ///< The ends of disjoint ranges.
  std::set<CUmemGenericAllocationHandle> shared_handles_;
  std::set<std::pair<CUcontext, CUcontext>> peers_;
  std::map<std::pair<CUcontext, std::uint64_t>, replay::Address> textures_;
  std::set<std::uint64_t> texture_handles_;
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
