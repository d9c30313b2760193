// The driver's calls for streams and events, and for the work that goes into streams.
#include <cstring>

#include "stand_in/driver/calls.hpp"

using namespace stand_in;

// NOLINTNEXTLINE(readability-identifier-naming): cuda.h declares it.
struct CUevent_st : Object {
  CUcontext context = nullptr;
  Task task;
};

namespace {

CUstream create_stream(CUcontext context, unsigned flags, CUgreenCtx green) {
  const auto id = static_cast<std::uint32_t>(context->streams.size());
  return context->streams.emplace_back(
      make<CUstream_st>(context, (flags & CU_STREAM_NON_BLOCKING) == 0, id, green));
}

void wait_for(CUstream stream) {
  stream->capture_broken |= stream->capture != nullptr;
  require(stream->capture == nullptr, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  finish(enqueue(stream, nullptr));
  require(stream->context->error == CUDA_SUCCESS, stream->context->error);
}

/// Work that is asked about is not ready, and is the next time.
void query(const Task& task) {
  const bool was_done = is_done(task);
  finish(task);
  require(was_done, CUDA_ERROR_NOT_READY);
}

void launch(CUfunction function, const CUlaunchConfig& config, void** parameters, void** extra) {
  Launch launch{function,
                {config.gridDimX, config.gridDimY, config.gridDimZ},
                {config.blockDimX, config.blockDimY, config.blockDimZ}};
  require(live(live(function).module).context == stream_of(config.hStream)->context,
          CUDA_ERROR_INVALID_HANDLE);
  launch.green = stream_of(config.hStream)->green;
  require(config.gridDimX > 0 && config.blockDimX > 0 && config.blockDimX <= 1024);
  for (const std::size_t bytes : function->kernel->parameter_bytes) {
    const auto* value = parameters != nullptr
                            ? static_cast<std::byte*>(*parameters++)
                            : static_cast<std::byte*>(extra[1]) + launch.arguments.size();
    launch.arguments.insert(launch.arguments.end(), value, value + bytes);
  }
  submit(config.hStream, {.type = CU_GRAPH_NODE_TYPE_KERNEL, .launch = launch});
}

void copy(const CUDA_MEMCPY2D& shape, CUstream handle, bool waits = false) {
  CUstream stream = stream_of(handle);
  const CUgraphNode_st node{.type = CU_GRAPH_NODE_TYPE_MEMCPY, .copy = shape};
  if (stream->capture != nullptr) return submit(stream, node);
  const std::size_t extent = ((shape.Height - 1) * shape.srcPitch) + shape.WidthInBytes;
  const std::byte* from = reach(shape.srcDevice, extent, Use::check);
  require(from != nullptr && reach(shape.dstDevice, shape.WidthInBytes, Use::check) != nullptr);
  if (place_of(shape.srcDevice) == Place::pageable) {
    // The driver takes the data before it returns.
    enqueue(stream, [=, data = std::vector(from, from + extent), call = correlation()] {
      CUgraphNode_st staged = node;
      staged.copy.srcDevice = reinterpret_cast<Address>(data.data());
      run_node(stream, staged, call);
    });
  } else {
    submit(stream, node);
  }
  if (waits || place_of(shape.dstDevice) == Place::pageable) wait_for(stream);
}

void copy(auto to, auto from, std::size_t bytes, CUstream stream, bool waits = false) {
  copy({.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
        .srcDevice = Address(from),
        .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
        .dstDevice = Address(to),
        .WidthInBytes = bytes,
        .Height = 1},
       stream, waits);
}

void fill(const CUDA_MEMSET_NODE_PARAMS& shape, CUstream stream) {
  submit(stream, {.type = CU_GRAPH_NODE_TYPE_MEMSET, .fill = shape});
}

std::byte* reach_or_fault(Address address, std::size_t bytes, Use use) {
  std::byte* found = reach(address, bytes, use);
  require(found != nullptr, CUDA_ERROR_ILLEGAL_ADDRESS);
  return found;
}

}  // namespace

CUstream stand_in::stream_of(CUstream handle) {
  if (handle == nullptr || handle == CU_STREAM_LEGACY) return current()->streams.front();
  require(live(handle).context->error == CUDA_SUCCESS, handle->context->error);
  return handle;
}

void stand_in::submit(CUstream handle, const CUgraphNode_st& node) {
  CUstream stream = stream_of(handle);
  if (stream->capture != nullptr) return add_to_graph(stream->capture, node);
  CUcontext context = stream->context;
  if (node.type == CU_GRAPH_NODE_TYPE_KERNEL && context->in_pass) {
    // In a pass, the launch call waits for its kernel.
    finish(enqueue(stream, nullptr));
    return context->in_pass(node.launch);
  }
  enqueue(stream, [=, call = correlation()] { run_node(stream, node, call); });
}

void stand_in::run_node(CUstream stream, const CUgraphNode_st& node, std::uint32_t call) {
  Trace record{CUPTI_ACTIVITY_KIND_INVALID, stream->context, stream, call};
  record.node = &node;
  if (node.type == CU_GRAPH_NODE_TYPE_KERNEL) {
    record.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
    record.name = node.launch.function->kernel->name;
    record.amount = std::int64_t(run_kernel(stream->context, node.launch).duration_ns);
  } else if (node.type == CU_GRAPH_NODE_TYPE_MEMCPY) {
    const CUDA_MEMCPY2D& c = node.copy;
    for (std::size_t row = 0; row < c.Height; ++row) {
      std::memmove(reach_or_fault(c.dstDevice + (row * c.dstPitch), c.WidthInBytes, Use::write),
                   reach_or_fault(c.srcDevice + (row * c.srcPitch), c.WidthInBytes, Use::read),
                   c.WidthInBytes);
    }
    record.kind = CUPTI_ACTIVITY_KIND_MEMCPY;
    record.amount = std::int64_t(c.WidthInBytes * c.Height);
    record.from = place_of(c.srcDevice);
    record.to = place_of(c.dstDevice);
  } else if (node.type == CU_GRAPH_NODE_TYPE_MEMSET) {
    const CUDA_MEMSET_NODE_PARAMS& f = node.fill;
    const std::size_t bytes = f.width * f.elementSize;
    for (std::size_t row = 0; row < f.height; ++row) {
      std::byte* to = reach_or_fault(f.dst + (row * f.pitch), bytes, Use::write);
      if (f.elementSize == 1) std::memset(to, static_cast<int>(f.value), bytes);
      for (std::size_t at = 0; f.elementSize == 4 && at < bytes; at += 4) {
        std::memcpy(to + at, &f.value, 4);
      }
    }
    record.kind = CUPTI_ACTIVITY_KIND_MEMSET;
    record.amount = std::int64_t(bytes * f.height);
  } else if (node.type == CU_GRAPH_NODE_TYPE_HOST) {
    node.host.fn(node.host.userData);
  } else {
    blocks().at(node.memory).present = node.type == CU_GRAPH_NODE_TYPE_MEM_ALLOC;
  }
  trace(record);
}

DRIVER(cuStreamCreate) {
  CUcontext context = current();
  *p.phStream = create_stream(context, p.Flags, context_stack().back()->green);
}
DRIVER(cuGreenCtxStreamCreate) {
  *p.phStream = create_stream(live(p.greenCtx).primary, p.flags, p.greenCtx);
}
DRIVER(cuStreamGetGreenCtx) { *p.phCtx = stream_of(p.hStream)->green; }
DRIVER(cuStreamDestroy_v2) { live(p.hStream).alive = false; }
DRIVER(cuStreamGetCtx) {
  CUstream stream = stream_of(p.hStream);
  *p.pctx = stream->green != nullptr ? stream->green->as_context : stream->context;
}
DRIVER(cuStreamSynchronize) { wait_for(stream_of(p.hStream)); }
DRIVER(cuStreamQuery) { query(stream_of(p.hStream)->last); }
DRIVER(cuStreamWaitEvent) { enqueue(stream_of(p.hStream), nullptr, live(p.hEvent).task); }

DRIVER(cuEventCreate) { *p.phEvent = make<CUevent_st>(current()); }
DRIVER(cuEventDestroy_v2) { live(p.hEvent).alive = false; }
DRIVER(cuEventQuery) { query(live(p.hEvent).task); }
DRIVER(cuEventSynchronize) { finish(live(p.hEvent).task); }
DRIVER(cuEventRecord) {
  require(live(p.hEvent).context == stream_of(p.hStream)->context, CUDA_ERROR_INVALID_HANDLE);
  p.hEvent->task = enqueue(stream_of(p.hStream), nullptr);
}
DRIVER(cuCtxRecordEvent) {
  require(live(p.hEvent).context == owner(&live(p.hCtx)), CUDA_ERROR_INVALID_HANDLE);
  forbid_capture(owner(p.hCtx));
  p.hEvent->task = join(owner(p.hCtx));
}

DRIVER(cuLaunchKernel) {
  launch(p.f,
         {p.gridDimX, p.gridDimY, p.gridDimZ, p.blockDimX, p.blockDimY, p.blockDimZ,
          p.sharedMemBytes, p.hStream},
         p.kernelParams, p.extra);
}
DRIVER(cuLaunchKernelEx) { launch(p.f, *p.config, p.kernelParams, p.extra); }
DRIVER(cuLaunchHostFunc) {
  submit(p.hStream, {.type = CU_GRAPH_NODE_TYPE_HOST, .host = {p.fn, p.userData}});
}

DRIVER(cuMemcpy) { copy(p.dst, p.src, p.ByteCount, nullptr, true); }
DRIVER(cuMemcpyAsync) { copy(p.dst, p.src, p.ByteCount, p.hStream); }
DRIVER(cuMemcpyHtoD_v2) { copy(p.dstDevice, p.srcHost, p.ByteCount, nullptr, true); }
DRIVER(cuMemcpyDtoH_v2) { copy(p.dstHost, p.srcDevice, p.ByteCount, nullptr, true); }
DRIVER(cuMemcpyHtoDAsync_v2) { copy(p.dstDevice, p.srcHost, p.ByteCount, p.hStream); }
DRIVER(cuMemcpyDtoHAsync_v2) { copy(p.dstHost, p.srcDevice, p.ByteCount, p.hStream); }
DRIVER(cuMemcpyDtoDAsync_v2) { copy(p.dstDevice, p.srcDevice, p.ByteCount, p.hStream); }
DRIVER(cuMemcpy2DAsync_v2) { copy(*p.pCopy, p.hStream); }
DRIVER(cuMemsetD8Async) { fill({p.dstDevice, 0, p.uc, 1, p.N, 1}, p.hStream); }
DRIVER(cuMemsetD32Async) { fill({p.dstDevice, 0, p.ui, 4, p.N, 1}, p.hStream); }
DRIVER(cuMemsetD2D32Async) {
  fill({p.dstDevice, p.dstPitch, p.ui, 4, p.Width, p.Height}, p.hStream);
}
