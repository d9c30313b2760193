// The driver's calls that allocate, map, describe and free memory.
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "stand_in/driver/calls.hpp"

using namespace stand_in;

// NOLINTNEXTLINE(readability-identifier-naming): cuda.h declares it.
struct CUmemPoolHandle_st : Object {
  CUmemLocation location{};
  std::bitset<device_count> opened_to;
};

namespace {

/// What cuMemCreate makes. It is a file, so that it can be mapped more than once.
struct Physical : Object {
  CUmemAllocationProp properties{};
  std::size_t bytes = 0;
  int file = -1, users = 1;
};

auto& textures = *new std::map<CUtexObject, CUDA_RESOURCE_DESC>;

Physical& physical(CUmemGenericAllocationHandle handle) {
  return live(reinterpret_cast<Physical*>(handle));
}

Place place_at(const CUmemLocation& location) {
  return location.type == CU_MEM_LOCATION_TYPE_DEVICE ? Place::device : Place::host;
}

void let_go(Physical& memory) {
  if (--memory.users > 0) return;
  const CUmemLocation& location = memory.properties.location;
  if (place_at(location) == Place::device) free_bytes(location.id) += memory.bytes;
  close(memory.file);
  memory.alive = false;
}

/// Maps the file, or fresh memory in place of it, at a block's bytes and if need be at its address.
void map_file(const Block& block, int file, std::size_t offset) {
  const auto map = [&](void* at, int rights) {
    const int kind = file >= 0 ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    require(mmap(at, block.bytes, rights, kind | MAP_FIXED, file, static_cast<off_t>(offset)) ==
            at);
  };
  map(storage(block.address), PROT_READ | PROT_WRITE);
  // As with a real driver, the host too has no access until cuMemSetAccess gives it some.
  if (block.place == Place::host) map(reinterpret_cast<void*>(block.address), PROT_NONE);
}

Address allocate_here(std::size_t bytes, Place place) {
  return allocate(
      {.bytes = bytes, .place = place, .device = current()->device, .context = current()});
}

void trace_free(Address address) {
  const Block* block = block_at(address);
  require(block != nullptr && block->address == address);
  if (block->place == Place::device)
    trace({.kind = CUPTI_ACTIVITY_KIND_MEMORY2,
           .context = current(),
           .amount = -std::int64_t(block->bytes)});
}

void free_now(Address address) {
  trace_free(address);
  CUcontext owner = block_at(address)->context;
  synchronize(owner != nullptr ? owner : current());
  release(address);
}

Address allocate_in_order(std::size_t bytes, CUmemoryPool pool, CUstream handle) {
  CUstream stream = stream_of(handle);
  const int device = stream->context->device;
  static std::array<CUmemoryPool, device_count> defaults{};
  if (defaults[device] == nullptr) {
    defaults[device] = make<CUmemPoolHandle_st>(CUmemLocation{CU_MEM_LOCATION_TYPE_DEVICE, device});
    defaults[device]->opened_to.set(device);
  }
  if (pool == nullptr) pool = defaults[device];
  const Address address = allocate({.bytes = bytes,
                                    .place = place_at(pool->location),
                                    .device = device,
                                    .pool = pool,
                                    .opened_to = pool->opened_to,
                                    .present = stream->capture == nullptr});
  if (stream->capture != nullptr)
    submit(stream, {.type = CU_GRAPH_NODE_TYPE_MEM_ALLOC, .memory = address});
  return address;
}

/// Pointers that CUDA does not know give zeros.
void describe(Address address, CUpointer_attribute attribute, void* value) {
  const Block* found = block_at(address);
  const Block block = found != nullptr ? *found : Block{.place = Place::pageable, .device = -2};
  const auto give = [&](auto answer) { std::memcpy(value, &answer, sizeof answer); };
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      if (found == nullptr) return give(0);
      return give(block.place == Place::host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      return give(block.device);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
      return give(block.place == Place::managed ? 1 : 0);
    case CU_POINTER_ATTRIBUTE_CONTEXT:
      return give(reinterpret_cast<Address>(block.context));
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
      return give(reinterpret_cast<Address>(block.pool));
    default:
      require(false, CUDA_ERROR_NOT_SUPPORTED);
  }
}

}  // namespace

DRIVER(cuMemGetInfo_v2) {
  *p.free = free_bytes(current()->device);
  *p.total = card_bytes;
}
DRIVER(cuMemAlloc_v2) { *p.dptr = allocate_here(p.bytesize, Place::device); }
DRIVER(cuMemAllocManaged) { *p.dptr = allocate_here(p.bytesize, Place::managed); }
DRIVER(cuMemFree_v2) { free_now(p.dptr); }
DRIVER(cuMemHostAlloc) { *p.pp = storage(allocate_here(p.bytesize, Place::host)); }
DRIVER(cuMemAllocHost_v2) { *p.pp = storage(allocate_here(p.bytesize, Place::host)); }
DRIVER(cuMemFreeHost) { free_now(reinterpret_cast<Address>(p.p)); }
DRIVER(cuMemHostRegister_v2) {
  const auto address = reinterpret_cast<Address>(p.p);
  require(block_at(address) == nullptr, CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
  blocks()[address] = {address, p.bytesize, Place::host, current()->device, current()};
  blocks()[address].registered = true;
}
DRIVER(cuMemHostUnregister) {
  synchronize(current());
  require(blocks().erase(reinterpret_cast<Address>(p.p)) == 1);
}
DRIVER(cuMemHostGetDevicePointer_v2) {
  *p.pdptr = reinterpret_cast<Address>(p.p);
  require(place_of(*p.pdptr) == Place::host);
}
DRIVER(cuIpcGetMemHandle) { require(place_of(p.dptr) == Place::device); }

DRIVER(cuMemPoolCreate) { *p.pool = make<CUmemPoolHandle_st>(p.poolProps->location); }
DRIVER(cuMemPoolSetAccess) {
  for (const auto& access : std::span(p.map, p.count))
    live(p.pool).opened_to.set(access.location.id);
}
DRIVER(cuMemPoolGetAccess) {
  *p.flags = CU_MEM_ACCESS_FLAGS_PROT_NONE;
  if (live(p.memPool).opened_to[p.location->id]) *p.flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
}
DRIVER(cuMemAllocAsync) { *p.dptr = allocate_in_order(p.bytesize, nullptr, p.hStream); }
DRIVER(cuMemAllocFromPoolAsync) { *p.dptr = allocate_in_order(p.bytesize, p.pool, p.hStream); }
DRIVER(cuMemFreeAsync) {
  CUstream stream = stream_of(p.hStream);
  if (stream->capture != nullptr)
    return submit(stream, {.type = CU_GRAPH_NODE_TYPE_MEM_FREE, .memory = p.dptr});
  trace_free(p.dptr);
  block_at(p.dptr)->freed = true;
  enqueue(stream, [address = p.dptr] { release(address); });
}

DRIVER(cuMemGetAllocationGranularity) { *p.granularity = 65536; }
DRIVER(cuMemAddressReserve) { *p.ptr = reserve_at(p.addr, p.size); }
DRIVER(cuMemAddressFree) { unreserve(p.ptr); }
DRIVER(cuMemCreate) {
  if (place_at(p.prop->location) == Place::device) take_bytes(p.prop->location.id, p.size);
  const Physical* memory = make<Physical>(*p.prop, p.size, memfd_create("stand-in", MFD_CLOEXEC));
  require(ftruncate(memory->file, static_cast<off_t>(p.size)) == 0, CUDA_ERROR_OUT_OF_MEMORY);
  *p.handle = reinterpret_cast<CUmemGenericAllocationHandle>(memory);
}
DRIVER(cuMemRelease) { let_go(physical(p.handle)); }
DRIVER(cuMemGetAllocationPropertiesFromHandle) { *p.prop = physical(p.handle).properties; }
DRIVER(cuMemMap) {
  Physical& memory = physical(p.handle);
  require(block_at(p.ptr) == nullptr && p.offset + p.size <= memory.bytes);
  const CUmemLocation& location = memory.properties.location;
  Block& block = blocks()[p.ptr] = {p.ptr, p.size, place_at(location), location.id};
  block.handle = p.handle;
  map_file(block, memory.file, p.offset);
  ++memory.users;
}
DRIVER(cuMemUnmap) {
  for (Address at = p.ptr; at < p.ptr + p.size;) {
    require(blocks().contains(at));
    const Block block = blocks().extract(at).mapped();
    map_file(block, -1, 0);
    let_go(physical(block.handle));
    at += block.bytes;
  }
}
DRIVER(cuMemSetAccess) {
  for (Address at = p.ptr; at < p.ptr + p.size; at += blocks()[at].bytes) {
    require(blocks().contains(at));
    for (const auto& access : std::span(p.desc, p.count)) {
      Block& block = blocks()[at];
      if (place_at(access.location) == Place::device) {
        block.opened_to.set(access.location.id);
      } else {
        require(block.place == Place::host &&
                mprotect(reinterpret_cast<void*>(at), block.bytes, PROT_READ | PROT_WRITE) == 0);
      }
    }
  }
}
DRIVER(cuMemGetAccess) {
  const Block* block = block_at(p.ptr);
  require(block != nullptr && block->handle != 0);
  *p.flags = block->opened_to[p.location->id] ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE : 0;
}

DRIVER(cuMemGetAddressRange_v2) {
  const Block* block = block_at(p.dptr);
  require(block != nullptr && !block->freed, CUDA_ERROR_NOT_FOUND);
  if (p.pbase != nullptr) *p.pbase = block->address;
  if (p.psize != nullptr) *p.psize = block->bytes;
}
DRIVER(cuPointerGetAttribute) {
  require(block_at(p.ptr) != nullptr);
  describe(p.ptr, p.attribute, p.data);
}
DRIVER(cuPointerGetAttributes) {
  for (unsigned i = 0; i < p.numAttributes; ++i) describe(p.ptr, p.attributes[i], p.data[i]);
}

DRIVER(cuTexObjectCreate) {
  static CUtexObject count = 0;
  textures[*p.pTexObject = ++count] = *p.pResDesc;
}
DRIVER(cuTexObjectDestroy) { require(textures.erase(p.texObject) == 1); }
DRIVER(cuTexObjectGetResourceDesc) {
  require(textures.contains(p.texObject));
  *p.pResDesc = textures[p.texObject];
}

Address stand_in::texture_address(Word texture) {
  require(textures.contains(texture), CUDA_ERROR_ILLEGAL_ADDRESS);
  return textures[texture].res.linear.devPtr;
}
