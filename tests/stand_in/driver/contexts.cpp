// The driver's calls for devices, contexts, modules and functions.
#include <dlfcn.h>
#include <elf.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <numeric>

#include "stand_in/driver/calls.hpp"

using namespace stand_in;

struct cuCtxSynchronize_params {};  // NOLINT(readability-identifier-naming): CUPTI has none.

namespace {

constexpr std::size_t variable_bytes = 64 * sizeof(Word);

/// Sets `context` before announcing it, since other threads' calls run during the announcement.
void create_context(CUcontext& context, CUdevice device) {
  static std::uint32_t contexts = 0;
  context = make<CUctx_st>(device, ++contexts);
  context->streams.push_back(make<CUstream_st>(context));
  announce(CUPTI_CBID_RESOURCE_CONTEXT_CREATED, context);
}

CUcontext primary_context(CUdevice device) {
  static std::array<CUcontext, device_count> primary{};
  if (primary.at(device) == nullptr) create_context(primary[device], device);
  return primary[device];
}

CUfunc_st& function(CUfunction handle) {
  live(live(live(handle).module).context);
  return *handle;
}

void load_module(const auto& p) {
  auto* module = *p.module = make<CUmod_st>(current());
  // Only the programs' module is a bare cubin. kanalyze's own have no variable.
  if (std::memcmp(p.image, ELFMAG, SELFMAG) != 0) return;
  module->variable =
      allocate({.bytes = variable_bytes, .device = current()->device, .context = current()});
  const auto& elf = *static_cast<const Elf64_Ehdr*>(p.image);
  CUpti_ModuleResourceData data{
      .cubinSize = std::max(elf.e_shoff + (elf.e_shnum * sizeof(Elf64_Shdr)),
                            elf.e_phoff + (elf.e_phnum * sizeof(Elf64_Phdr))),
      .pCubin = static_cast<const char*>(p.image)};
  announce(CUPTI_CBID_RESOURCE_MODULE_LOADED, current(), &data);
}

}  // namespace

int stand_in::driver_version() { return static_cast<int>(setting("DRIVER_VERSION", 13000)); }

CUcontext stand_in::owner(CUcontext context) {
  return context != nullptr && context->green != nullptr ? context->green->primary : context;
}

CUcontext stand_in::current() {
  require(!context_stack().empty(), CUDA_ERROR_INVALID_CONTEXT);
  CUcontext context = owner(context_stack().back());
  require(context->alive, CUDA_ERROR_CONTEXT_IS_DESTROYED);
  require(context->error == CUDA_SUCCESS, context->error);
  return context;
}

void stand_in::forbid_capture(CUcontext context) {
  bool capturing = false;
  for (CUstream stream : context->streams) {
    if (stream->capture != nullptr) capturing = stream->capture_broken = true;
  }
  require(!capturing, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

void stand_in::synchronize(CUcontext context) {
  finish(join(context));
  require(context->error == CUDA_SUCCESS, context->error);
}

DRIVER(cuInit) {
  static bool started = false;
  const char* path = std::getenv("CUDA_INJECTION64_PATH");
  if (std::exchange(started, true) || path == nullptr) return;
  unlocked([&] {
    void* library = dlopen(path, RTLD_NOW);
    if (library == nullptr) std::fprintf(stderr, "stand-in: %s\n", dlerror());
    if (library != nullptr) reinterpret_cast<int (*)()>(dlsym(library, "InitializeInjection"))();
  });
}
DRIVER(cuDriverGetVersion) { *p.driverVersion = driver_version(); }
DRIVER(cuGetErrorName) {
  require(p.error == CUDA_ERROR_OUT_OF_MEMORY || p.error == CUDA_ERROR_UNKNOWN);
  *p.pStr = p.error == CUDA_ERROR_UNKNOWN ? "CUDA_ERROR_UNKNOWN" : "CUDA_ERROR_OUT_OF_MEMORY";
}

DRIVER(cuDeviceGetCount) { *p.count = device_count; }
DRIVER(cuDeviceGet) {
  require(p.ordinal >= 0 && p.ordinal < device_count, CUDA_ERROR_INVALID_DEVICE);
  *p.device = p.ordinal;
}
DRIVER(cuDeviceGetName) { std::snprintf(p.name, p.len, "Stand-in GPU"); }
DRIVER(cuDeviceTotalMem_v2) { *p.bytes = card_bytes; }
DRIVER(cuDeviceGetUuid_v2) {
  // Tests that run at the same time have GPUs of their own, and need not take turns.
  const std::array<long, 2> id = {setting("MACHINE", 0), p.dev};
  std::memcpy(p.uuid, id.data(), sizeof id);
}
DRIVER(cuDeviceGetAttribute) {
  const std::map<CUdevice_attribute, int> values = {
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 9},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 132},
      {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 16384},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 2048},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, 32},
      {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR, 65536},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, 233472},
      {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 1980000},
      {CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 2619000},
      {CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 5120},
      {CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, 1},
      {CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, setting("PAGEABLE_ACCESS", 0)}};
  *p.pi = values.contains(p.attrib) ? values.at(p.attrib) : 0;
}

DRIVER(cuDevicePrimaryCtxRetain) { *p.pctx = primary_context(p.dev); }
DRIVER(cuDevicePrimaryCtxRelease_v2) {}
DRIVER(cuCtxCreate_v4) {
  create_context(*p.pctx, p.dev);
  context_stack().push_back(*p.pctx);
}
DRIVER(cuCtxDestroy_v2) {
  finish(join(&live(p.ctx)));
  announce(CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, p.ctx);
  for (const auto& [address, block] : std::map(blocks())) {
    if (block.context == p.ctx && !block.registered) release(address);
  }
  for (CUstream stream : p.ctx->streams) stream->alive = false;
  p.ctx->alive = false;
  if (!context_stack().empty() && context_stack().back() == p.ctx) context_stack().pop_back();
}
DRIVER(cuCtxPushCurrent_v2) { context_stack().push_back(&live(p.ctx)); }
DRIVER(cuCtxPopCurrent_v2) {
  require(!context_stack().empty(), CUDA_ERROR_INVALID_CONTEXT);
  if (p.pctx != nullptr) *p.pctx = context_stack().back();
  context_stack().pop_back();
}
DRIVER(cuCtxSetCurrent) {
  if (!context_stack().empty()) context_stack().pop_back();
  if (p.ctx != nullptr) context_stack().push_back(p.ctx);
}
DRIVER(cuCtxGetCurrent) { *p.pctx = context_stack().empty() ? nullptr : context_stack().back(); }
DRIVER(cuCtxGetDevice) { *p.device = current()->device; }
DRIVER(cuCtxGetCacheConfig) { *p.pconfig = CU_FUNC_CACHE_PREFER_NONE; }
DRIVER(cuCtxGetLimit) { *p.pvalue = 1024; }
DRIVER(cuCtxGetFlags) { *p.flags = 0; }
DRIVER(cuCtxGetApiVersion) {
  require(p.ctx->alive, CUDA_ERROR_CONTEXT_IS_DESTROYED);
  *p.version = 3020;
}
DRIVER(cuCtxEnablePeerAccess) { current()->reaches_peers = true; }
DRIVER(cuCtxSynchronize) {
  forbid_capture(current());
  synchronize(current());
}

DRIVER(cuGreenCtxCreate) {
  *p.phCtx = make<CUgreenCtx_st>(primary_context(p.dev));
  (*p.phCtx)->as_context = make<CUctx_st>(p.dev, 0U, *p.phCtx);
}
DRIVER(cuCtxFromGreenCtx) { *p.pContext = live(p.hCtx).as_context; }
DRIVER(cuGreenCtxGetDevResource) { p.resource->sm.smCount = 16; }

DRIVER(cuModuleLoadData) { load_module(p); }
DRIVER(cuModuleLoadDataEx) { load_module(p); }
DRIVER(cuModuleUnload) {
  synchronize(live(p.hmod).context);
  if (p.hmod->variable != 0) release(p.hmod->variable);
  p.hmod->alive = false;
}
DRIVER(cuModuleGetFunction) {
  const Kernel* kernel = kernel_named(p.name);
  require(kernel != nullptr, CUDA_ERROR_NOT_FOUND);
  CUfunction& known = live(p.hmod).functions[p.name];
  if (known == nullptr) known = make<CUfunc_st>(p.hmod, kernel);
  *p.hfunc = known;
}
DRIVER(cuModuleGetGlobal_v2) {
  require(live(p.hmod).variable != 0 && std::strcmp(p.name, "variable") == 0, CUDA_ERROR_NOT_FOUND);
  if (p.dptr != nullptr) *p.dptr = p.hmod->variable;
  if (p.bytes != nullptr) *p.bytes = variable_bytes;
}

DRIVER(cuKernelGetFunction) { require(false, CUDA_ERROR_INVALID_HANDLE); }
DRIVER(cuFuncGetModule) { *p.hmod = function(p.hfunc).module; }
DRIVER(cuFuncGetName) { *p.name = function(p.hfunc).kernel->name; }
DRIVER(cuFuncGetAttribute) {
  *p.pi = p.attrib == CU_FUNC_ATTRIBUTE_NUM_REGS ? 32 : 0;
  if (p.attrib == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT) *p.pi = -1;
}
DRIVER(cuFuncSetAttribute) { function(p.hfunc); }
DRIVER(cuFuncGetParamInfo) {
  const std::span sizes(function(p.func).kernel->parameter_bytes);
  require(p.paramIndex < sizes.size());
  const auto before = sizes.first(p.paramIndex);
  *p.paramOffset = std::accumulate(before.begin(), before.end(), std::size_t{0});
  if (p.paramSize != nullptr) *p.paramSize = sizes[p.paramIndex];
}
DRIVER(cuOccupancyMaxActiveBlocksPerMultiprocessor) {
  require(p.blockSize > 0);
  *p.numBlocks = std::min(32, 2048 / p.blockSize);
}
