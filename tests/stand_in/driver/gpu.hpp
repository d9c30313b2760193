// The GPUs behind the stand-in driver and CUPTI. One lock guards all of it.
#pragma once

#include <cupti.h>

#include <array>
#include <bitset>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "stand_in/kernels.hpp"

namespace stand_in {

using Address = CUdeviceptr;
inline constexpr int device_count = 2;
inline constexpr std::size_t mebibyte = std::size_t{1} << 20U;
inline constexpr std::size_t card_bytes = 4096 * mebibyte;

/// Ends the call that is under way with this CUresult or CUptiResult.
struct Refusal {
  int result;
};
inline void require(bool holds, int result = CUDA_ERROR_INVALID_VALUE) {
  if (!holds) throw Refusal{result};
}

/// What a handle points to. It is never freed, so that its use after destruction is an error.
struct Object {
  bool alive = true;
};
void keep(Object* object);
template <class T, class... Fields>
T* make(Fields... fields) {
  auto* object = new T{{}, fields...};
  keep(object);
  return object;
}
template <class T>
T& live(T* handle) {
  require(handle != nullptr && handle->alive, CUDA_ERROR_INVALID_HANDLE);
  return *handle;
}

/// The number in the environment variable STAND_IN_<name>.
long setting(const std::string& name, long otherwise);

// Memory.

enum class Place { pageable, device, host, managed };

struct Block {
  Address address = 0;
  std::size_t bytes = 0;
  Place place = Place::device;
  int device = 0;
  CUcontext context = nullptr;  ///< Null for what outlives contexts: pools, graphs and mappings.
  CUmemoryPool pool = nullptr;
  CUmemGenericAllocationHandle handle = 0;
  std::bitset<device_count> opened_to;  ///< The GPUs that can use memory that has no context.
  bool registered = false;
  bool freed = false;   ///< In stream order: only work that is already queued may use it.
  bool present = true;  ///< A graph's memory is there only between its two nodes.
  bool blank = false;   ///< Large and never written, so that filling a card costs no time.
};

std::map<Address, Block>& blocks();
Block* block_at(Address address);
Place place_of(Address address);
std::size_t& free_bytes(int device);
void take_bytes(int device, std::size_t bytes);

/// Addresses are packed and reused. The host can touch only those reserved `for_host`.
Address reserve(std::size_t bytes, std::size_t alignment, bool for_host);
/// Device addresses from `address` on if those are free, and else any.
Address reserve_at(Address address, std::size_t bytes);
void unreserve(Address address);
Address allocate(Block block);
void release(Address address);
/// Where the bytes at an address are kept.
std::byte* storage(Address address);

enum class Use { check, read, write };
/// The same, but null unless all of the range is there. Kernels name their context; copies name
/// none, and can use pageable memory too.
std::byte* reach(Address address, std::size_t bytes, Use use, CUcontext context = nullptr);

// Work.

struct Kernel;
struct Launch {
  CUfunction function = nullptr;
  std::array<unsigned, 3> grid{}, block{};
  std::vector<std::byte> arguments;
  CUgreenCtx green = nullptr;
};

/// What one run of a kernel saw and did.
struct Observation {
  Word digest = 0;  ///< Of all of its input, in few enough bits for a counter.
  Word host_reads = 0, host_writes = 0, duration_ns = 1000;
};

struct Kernel {
  const char* name;
  std::vector<std::size_t> parameter_bytes;
  void (*run)(CUcontext, const Launch&, Observation&);
};
const Kernel* kernel_named(const std::string& name);
Observation run_kernel(CUcontext context, const Launch& launch);

struct Work;
using Task = std::shared_ptr<Work>;

/// Work runs late: when something waits for it, or by chance during some later call.
Task enqueue(CUstream stream, std::function<void()> run, const Task& after = nullptr);
/// A task that follows everything that the context has been given.
Task join(CUcontext context);
bool is_done(const Task& task);
void finish(const Task& task);
void run_some();

/// Resolves the default stream.
CUstream stream_of(CUstream handle);
/// A green context shares all but its SMs with its primary context, which these give in its place.
CUcontext owner(CUcontext context);
CUcontext current();
/// Waiting for a context that has a stream in capture is an error, and ends the capture.
void forbid_capture(CUcontext context);
void synchronize(CUcontext context);

// What CUPTI gets to see.

struct Trace {
  CUpti_ActivityKind kind;
  CUcontext context = nullptr;
  CUstream stream = nullptr;
  std::uint32_t correlation = 0;
  const char* name = nullptr;
  std::int64_t amount = 0;  ///< A kernel's nanoseconds, or bytes. Negative for a free.
  Place from = Place::device, to = Place::device;
  const CUgraphNode_st* node = nullptr;
};

struct Tool {
  /// Called without the lock.
  void (*callback)(CUpti_CallbackDomain, CUpti_CallbackId, const void* data) = nullptr;
  void (*trace)(const Trace&) = nullptr;
};
Tool& tool();
void trace(const Trace& record);
void announce(CUpti_CallbackId id, CUcontext context, void* descriptor = nullptr);
/// The number of this thread's latest driver call.
std::uint32_t correlation();
int driver_version();

}  // namespace stand_in

// NOLINTBEGIN(readability-identifier-naming): cuda.h declares these.
struct CUctx_st : stand_in::Object {
  int device = 0;
  std::uint32_t id = 0;
  CUgreenCtx green = nullptr;
  bool reaches_peers = false;
  CUresult error = CUDA_SUCCESS;  ///< After a fault, all further work fails.
  stand_in::Word heap = 0;        ///< The number of device-side mallocs so far.
  std::vector<CUstream> streams;  ///< The default stream comes first.
  /// While CUPTI has a pass running, this runs each kernel.
  std::function<void(const stand_in::Launch&)> in_pass;
};

struct CUgreenCtx_st : stand_in::Object {
  CUcontext primary = nullptr, as_context = nullptr;
};

struct CUstream_st : stand_in::Object {
  CUcontext context = nullptr;
  bool blocking = true;
  std::uint32_t id = 0;
  CUgreenCtx green = nullptr;
  stand_in::Task last;
  CUgraph capture = nullptr;
  bool capture_broken = false;
};

struct CUmod_st : stand_in::Object {
  CUcontext context = nullptr;
  stand_in::Address variable = 0;
  std::map<std::string, CUfunction> functions;
};

struct CUfunc_st : stand_in::Object {
  CUmodule module = nullptr;
  const stand_in::Kernel* kernel = nullptr;
};

struct CUgraphNode_st : stand_in::Object {
  CUgraphNodeType type{};
  stand_in::Launch launch;
  std::vector<void*> parameters;
  CUDA_MEMCPY2D copy{.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                     .dstMemoryType = CU_MEMORYTYPE_UNIFIED};
  CUDA_MEMSET_NODE_PARAMS fill{};
  CUDA_HOST_NODE_PARAMS host{};
  stand_in::Address memory = 0;    ///< What it allocates or frees.
  CUgraphNode in_graph = nullptr;  ///< The node that this is, or is a copy of.
};
// NOLINTEND(readability-identifier-naming)

namespace stand_in {

/// Every kind of work is described as a graph's node. This queues it, or captures it.
void submit(CUstream handle, const CUgraphNode_st& node);
void run_node(CUstream stream, const CUgraphNode_st& node, std::uint32_t call);
void add_to_graph(CUgraph graph, const CUgraphNode_st& node);
/// The memory behind a texture object.
Address texture_address(Word texture);

}  // namespace stand_in
