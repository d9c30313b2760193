// The calls that change what is known of the program: its memory, graphs, captures and events.
#include <cupti.h>

#include <limits>

#include "cupti/api.hpp"
#include "cupti/devices.hpp"
#include "inject/probes/counters/calls.hpp"

namespace kanalyze::inject {
namespace {

using replay::address_of;
using replay::Memory;
using replay::Span;

// Handlers with the call's parameters as `p`. ON_SUCCESS is for after the call.
#define HANDLER(name, ...)                                     \
  [](ProgramState& program, const Call& call) {                \
    [[maybe_unused]] const auto& p = call.as<name##_params>(); \
    __VA_ARGS__;                                               \
  }
#define ON_SUCCESS(name, ...) HANDLER(name, if (call.succeeded) { __VA_ARGS__; })
#define ALLOCATES(name, size, ...)                                             \
  table[#name] = {.effect = Effect::allocates,                                 \
                  .bytes = [](const Call& call) -> std::size_t {               \
                    [[maybe_unused]] const auto& p = call.as<name##_params>(); \
                    return size;                                               \
                  },                                                           \
                  .after = ON_SUCCESS(name, __VA_ARGS__)}
#define BEFORE(name, its_effect, ...) \
  table[#name] = {.effect = Effect::its_effect, .before = HANDLER(name, __VA_ARGS__)}
#define AFTER(name, its_effect, ...) \
  table[#name] = {.effect = Effect::its_effect, .after = ON_SUCCESS(name, __VA_ARGS__)}

constexpr std::size_t everything = std::numeric_limits<std::size_t>::max();

Span range_at(CUdeviceptr address) {
  CUdeviceptr base = address;
  std::size_t bytes = 1;
  CU_TRY(cuMemGetAddressRange, &base, &bytes, address);
  return {base, bytes};
}

template <class Params>
void add_from_pool(ProgramState& program, const Call& call, const Params& p) {
  // In a capture, this only adds a node to a graph.
  if (!program.captures.includes(call.stream(p.hStream)))
    program.allocations.add_from_pool({*p.dptr, p.bytesize});
}

void add_allocations(CallTable& table) {
  ALLOCATES(cuMemAlloc_v2, p.bytesize,
            program.allocations.add({*p.dptr, p.bytesize}, Memory::device, call.context));
  ALLOCATES(cuMemAllocPitch_v2, (p.WidthInBytes + 1024) * p.Height,
            program.allocations.add({*p.dptr, *p.pPitch * p.Height}, Memory::device, call.context));
  ALLOCATES(cuMemAllocAsync, p.bytesize, add_from_pool(program, call, p));
  ALLOCATES(cuMemAllocFromPoolAsync, p.bytesize, add_from_pool(program, call, p));
  ALLOCATES(cuMemAllocManaged, p.bytesize,
            program.allocations.add({*p.dptr, p.bytesize}, Memory::managed, call.context));
  ALLOCATES(cuMemCreate, p.size, program.allocations.share_handle(*p.handle, false));
  ALLOCATES(cuMemAllocHost_v2, 0,
            program.allocations.add({address_of(*p.pp), p.bytesize}, Memory::pinned, call.context));
  ALLOCATES(cuMemHostAlloc, 0,
            program.allocations.add({address_of(*p.pp), p.bytesize}, Memory::pinned, call.context));
  ALLOCATES(
      cuMemHostRegister_v2, 0,
      program.allocations.add_registered({address_of(p.p), p.bytesize}, p.Flags, call.context));
  AFTER(cuMemMap, ends_window, program.allocations.add_mapping({p.ptr, p.size}, p.handle));
  // These look at the free memory, or take an amount that is hard to tell.
  for (const char* name :
       {"cuMemGetInfo_v2", "cuArrayCreate_v2", "cuArray3DCreate_v2", "cuMipmappedArrayCreate",
        "cuCtxSetLimit", "cuCtxCreate_v2", "cuCtxCreate_v3", "cuCtxCreate_v4"}) {
    table[name] = {.effect = Effect::allocates, .bytes = [](const Call&) { return everything; }};
  }

  for (const char* name :
       {"cuModuleLoad", "cuModuleLoadData", "cuModuleLoadDataEx", "cuModuleLoadFatBinary",
        "cuLibraryLoadData", "cuLibraryLoadFromFile", "cuDevicePrimaryCtxRetain"}) {
    // More than a context or any usual module takes.
    table[name] = {.effect = Effect::allocates,
                   .bytes = [](const Call&) { return std::size_t{1} << 30U; }};
  }

  for (const char* name :
       {"cuModuleLoadData", "cuModuleLoadDataEx", "cuModuleLoadFatBinary", "cuLibraryLoadData"}) {
    table[name].before = [](ProgramState&, const Call&) { device::Modules::load_begins(); };
    table[name].after = [](ProgramState& program, const Call& call) {
      const auto& p = call.as<cuModuleLoadData_params>();  // All four start alike.
      if (call.succeeded) program.modules.load_ended(*p.module, p.image);
    };
  }

  const auto add_variable = [](ProgramState& program, const Call& call) {
    const auto& p = call.as<cuModuleGetGlobal_v2_params>();  // The library calls start alike.
    if (call.succeeded && p.dptr != nullptr) {
      program.allocations.add_variable(range_at(*p.dptr), call.context);
    }
  };
  for (const char* name : {"cuModuleGetGlobal_v2", "cuLibraryGetGlobal", "cuLibraryGetManaged"}) {
    table[name] = {.effect = Effect::none, .after = add_variable};
  }
}

void add_frees(CallTable& table) {
  BEFORE(cuMemFree_v2, ends_window, program.allocations.remove({p.dptr, 1}));
  BEFORE(cuMemFreeAsync, ends_window, program.allocations.remove({p.dptr, 1}));
  BEFORE(cuMemFreeHost, ends_window, program.allocations.remove({address_of(p.p), 1}));
  BEFORE(cuMemHostUnregister, ends_window, program.allocations.remove({address_of(p.p), 1}));
  BEFORE(cuMemUnmap, ends_window, program.allocations.remove({p.ptr, p.size}));
  BEFORE(cuIpcCloseMemHandle, ends_window, program.allocations.remove({p.dptr, 1}));

  const auto unload = [](ProgramState& program, const Call& /*call*/) {
    program.kernels.forget();
    program.allocations.recheck();
  };
  table["cuModuleUnload"] = table["cuLibraryUnload"] = {.before = unload, .after = unload};
  for (const char* name : {"cuCtxDestroy", "cuCtxDestroy_v2", "cuCtxDetach",
                           "cuDevicePrimaryCtxReset", "cuDevicePrimaryCtxReset_v2",
                           "cuDevicePrimaryCtxRelease", "cuDevicePrimaryCtxRelease_v2"}) {
    table[name] = {.effect = Effect::ends_context};
  }
  // The driver makes no green context on a GPU that is being profiled.
  AFTER(cuGreenCtxCreate, ends_context, program.partitions.created(*p.phCtx, p.dev));
  table["cuGreenCtxCreate"].before = [](ProgramState&, const Call&) { cupti::stop_profiling(); };
  AFTER(cuGreenCtxDestroy, ends_context, program.partitions.destroyed(p.hCtx));
}

void add_sharing(CallTable& table) {
  BEFORE(cuIpcGetMemHandle, ends_window, program.allocations.share({p.dptr, 1}));
  BEFORE(cuMemPoolExportPointer, ends_window, program.allocations.share({p.ptr, 1}));
  BEFORE(cuMemExportToShareableHandle, ends_window,
         program.allocations.share_handle(p.handle, true));
  // With these two, MPI libraries prepare memory for a network card.
  BEFORE(cuMemGetHandleForAddressRange, ends_window, program.allocations.share({p.dptr, p.size}));
  BEFORE(cuPointerSetAttribute, ends_window, program.allocations.share({p.ptr, 1}));
  // UCX does it once for the context instead, and then asks for the range of each buffer it is
  // given. Many calls can set that flag, so the context itself is asked.
  BEFORE(cuMemGetAddressRange_v2, ends_window, program.allocations.share({p.dptr, 1}));
  table["cuMemGetAddressRange_v2"].applies = [](ProgramState& program, const Call&) {
    unsigned flags = 0;
    CU_TRY(cuCtxGetFlags, &flags);
    return program.network_access |= (flags & CU_CTX_SYNC_MEMOPS) != 0;
  };
  AFTER(cuCtxEnablePeerAccess, ends_all, program.allocations.add_peer(call.context, p.peerContext));
  AFTER(cuGraphicsResourceGetMappedPointer_v2, ends_window,
        if (p.pDevPtr != nullptr)
            program.allocations.add_borrowed(range_at(*p.pDevPtr), call.context));
  AFTER(cuGraphicsUnmapResources, ends_all, program.allocations.recheck());
  AFTER(cuMemImportFromShareableHandle, ends_window,
        program.allocations.share_handle(*p.handle, true));
  AFTER(cuIpcOpenMemHandle_v2, ends_window,
        program.allocations.add(range_at(*p.pdptr), Memory::foreign, call.context));
  AFTER(cuMemPoolImportPointer, ends_window,
        program.allocations.add(range_at(*p.ptr_out), Memory::foreign, nullptr));
  AFTER(cuExternalMemoryGetMappedBuffer, ends_window,
        program.allocations.add(range_at(*p.devPtr), Memory::foreign, call.context));
}

/// The address of the linear memory that a texture reads, or 0 for an array.
replay::Address memory_of(const CUDA_RESOURCE_DESC* resource) {
  if (resource == nullptr) return 0;
  if (resource->resType == CU_RESOURCE_TYPE_LINEAR) return resource->res.linear.devPtr;
  return resource->resType == CU_RESOURCE_TYPE_PITCH2D ? resource->res.pitch2D.devPtr : 0;
}

void add_textures(CallTable& table) {
  AFTER(cuSurfObjectCreate, ends_window, program.surfaces.emplace(call.context, *p.pSurfObject));
  AFTER(cuSurfObjectDestroy, ends_window, program.surfaces.erase({call.context, p.surfObject}));
  AFTER(cuTexObjectCreate, ends_window, program.allocations.texture_handles().insert(*p.pTexObject);
        program.allocations.bind_texture(call.context, *p.pTexObject, memory_of(p.pResDesc)));
  table["cuTexObjectCreate"].applies = HANDLER(
      cuTexObjectCreate, return program.allocations.is_beyond_device(memory_of(p.pResDesc)));
  AFTER(cuTexObjectDestroy, ends_window, program.allocations.texture_handles().erase(p.texObject);
        program.allocations.bind_texture(call.context, p.texObject, 0));
  AFTER(cuTexRefSetAddress_v2, ends_window,
        program.allocations.bind_texture(call.context, address_of(p.hTexRef), p.dptr));
  AFTER(cuTexRefSetAddress2D_v3, ends_window,
        program.allocations.bind_texture(call.context, address_of(p.hTexRef), p.dptr));
}

/// A replay runs a kernel with its latest settings, so a change has to end the window.
void add_kernel_settings(CallTable& table) {
#define SETS(name, change)                       \
  table[#name] = {.effect = Effect::ends_window, \
                  .applies = HANDLER(name, return program.kernels.change)}
  SETS(cuFuncSetAttribute, changes_attribute(p.hfunc, p.attrib, p.value));
  SETS(cuKernelSetAttribute, changes_attribute(p.kernel, p.attrib, p.val));
  SETS(cuFuncSetCacheConfig, changes_cache(p.hfunc, p.config));
  SETS(cuKernelSetCacheConfig, changes_cache(p.kernel, p.config));
#undef SETS
  table["cuFuncSetSharedMemConfig"] = {.effect = Effect::none};  // No chip since Kepler heeds it.
}

void add_graphs(CallTable& table) {
  const auto instantiated = [](ProgramState& program, const Call& call) {
    const auto& p = call.as<cuGraphInstantiateWithFlags_params>();  // All four start alike.
    if (call.succeeded) program.graphs.instantiated(*p.phGraphExec, p.hGraph, call.context);
  };
  for (const char* name : {"cuGraphInstantiate", "cuGraphInstantiate_v2",
                           "cuGraphInstantiateWithFlags", "cuGraphInstantiateWithParams"}) {
    table[name] = {.effect = Effect::allocates,
                   .bytes = [](const Call&) { return std::size_t{0}; },
                   .after = instantiated};
  }
  table["cuGraphLaunch"] = {
    .effect = Effect::graph_launch,
    .before =
        HANDLER(cuGraphLaunch, for (const auto address : program.graphs.memory(p.hGraph).freed)
                                   program.allocations.remove({address, 1})),
    .after = ON_SUCCESS(cuGraphLaunch,
                        for (const auto& [span, device] : program.graphs.memory(p.hGraph).kept)
                            program.allocations.add_from_graph(span, device, call.context))
  };
  table["cuGraphUpload"] = {.effect = Effect::allocates,
                            .bytes = [](const Call&) { return everything; }};
  AFTER(cuGraphAddNode, none, program.graphs.node_added(p.hGraph, *p.phGraphNode, *p.nodeParams));
  AFTER(cuGraphAddNode_v2, none,
        program.graphs.node_added(p.hGraph, *p.phGraphNode, *p.nodeParams));
  BEFORE(cuGraphExecDestroy, none, program.graphs.destroyed(p.hGraphExec));
  AFTER(cuGraphExecUpdate, none, program.graphs.updated(p.hGraphExec, p.hGraph));
  AFTER(cuGraphExecUpdate_v2, none, program.graphs.updated(p.hGraphExec, p.hGraph));
  AFTER(cuGraphExecKernelNodeSetParams, none,
        program.graphs.spoil(p.hGraphExec));  // CUDA 11's form.
  AFTER(cuGraphExecKernelNodeSetParams_v2, none,
        program.graphs.set(p.hGraphExec, p.hNode, *p.nodeParams));
  AFTER(cuGraphExecMemcpyNodeSetParams, none,
        program.graphs.set(p.hGraphExec, p.hNode, *p.copyParams));
  AFTER(cuGraphExecMemsetNodeSetParams, none,
        program.graphs.set(p.hGraphExec, p.hNode, *p.memsetParams));
  AFTER(cuGraphExecChildGraphNodeSetParams, none,
        program.graphs.set(p.hGraphExec, p.hNode, p.childGraph));
  AFTER(cuGraphExecNodeSetParams, none, program.graphs.set(p.hGraphExec, p.hNode, *p.nodeParams));
  AFTER(cuGraphNodeSetEnabled, none,
        program.graphs.enable(p.hGraphExec, p.hNode, p.isEnabled != 0));

  const auto begins = [](ProgramState& program, const Call& call) {
    program.captures.begins(call.stream(call.as<cuStreamBeginCapture_params>().hStream));
  };
  const auto maybe_ended = [](ProgramState& program, const Call& call) {
    // All of these calls start with the stream.
    program.captures.check(call.stream(call.as<cuStreamBeginCapture_params>().hStream));
  };
  // No memory can be given back during a capture, so all of it goes first.
  table["cuStreamBeginCapture"] = {.effect = Effect::allocates,
                                   .bytes = [](const Call&) { return everything; },
                                   .before = begins,
                                   .after = maybe_ended};
  table["cuStreamEndCapture"] = {.after = maybe_ended};
}

void add_events(CallTable& table) {
  AFTER(cuEventCreate, none,
        if ((p.Flags & CU_EVENT_DISABLE_TIMING) == 0) program.timing.created(*p.phEvent));
  BEFORE(cuEventDestroy_v2, none, program.timing.destroyed(p.hEvent));
  AFTER(cuEventRecord, none, program.timing.recorded(p.hEvent, program.interruptions));
  AFTER(cuEventRecordWithFlags, none, program.timing.recorded(p.hEvent, program.interruptions));
  AFTER(cuEventElapsedTime, none,
        program.timing_disturbed |= program.timing.read(p.hStart, p.hEnd));
  table["cuEventElapsedTime_v2"] = table["cuEventElapsedTime"];
  table["cuProfilerStart"] = {
      .effect = Effect::none,
      .before = [](ProgramState& program, const Call&) { program.selector.set_profiling(true); }};
  table["cuProfilerStop"] = {
      .before = [](ProgramState& program, const Call&) { program.selector.set_profiling(false); }};
}

}  // namespace

void add_state_calls(CallTable& table) {
  add_allocations(table);
  add_frees(table);
  add_sharing(table);
  add_textures(table);
  add_kernel_settings(table);
  add_graphs(table);
  add_events(table);
}

}  // namespace kanalyze::inject
