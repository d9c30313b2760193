#include "inject/probes/counters/collect/cuda_gpu.hpp"

#include <fmt/format.h>

#include <thread>
#include <utility>

#include "base/log.hpp"
#include "device/current_context.hpp"
#include "device/operations.hpp"
#include "device/own_memory.hpp"
#include "replay/host_memory.hpp"

namespace kanalyze::inject {

using replay::Address;
using replay::Memory;
using replay::Span;

namespace {

/// Whether a call failed because its context has crashed or gone, so that nothing runs on it.
bool has_died(CUresult result) {
  return result == CUDA_ERROR_DEINITIALIZED || result == CUDA_ERROR_ECC_UNCORRECTABLE ||
         (result >= CUDA_ERROR_ILLEGAL_ADDRESS && result <= CUDA_ERROR_LAUNCH_FAILED);
}

/// Any other failure leaves open whether the context is busy, and throws.
bool is_alive(CUresult result, const char* call) {
  if (has_died(result)) return false;
  cupti::check(result, call);
  return true;
}

/// Runs work of ours that may allocate device memory.
template <class Work>
decltype(auto) needing_room(Work work) {
  try {
    return work();
  } catch (const cupti::ApiError& error) {
    if (error.result() != CUDA_ERROR_OUT_OF_MEMORY) throw;
    throw replay::Refusal(
        "too_large",
        "The card has no room left for kanalyze's own buffers. Free a few hundred "
        "megabytes of device memory.");
  }
}

}  // namespace

CudaGpu::CudaGpu(CUcontext context, int device, std::function<bool()> is_shared,
                 ProgramState& program, Watchdog& watchdog)
    : context_(context),
      is_shared_(std::move(is_shared)),
      device_(device),
      program_(program),
      watchdog_(watchdog) {
  int pageable = 0;
  CU_CALL(cuDeviceGetAttribute, &pageable, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, device_);
  reaches_pageable_ = pageable != 0;
  CU_CALL(cuStreamCreate, &stream_, CU_STREAM_NON_BLOCKING);
}

CudaGpu::~CudaGpu() {
  give_back();
  for (CUevent event : milestones_) CU_TRY(cuEventDestroy, event);
  CU_TRY(cuStreamDestroy, stream_);
}

std::vector<replay::Region> CudaGpu::regions() {
  return program_.allocations.regions(context_, device_);
}

std::optional<Memory> CudaGpu::identify(Address address) {
  const PointerFacts facts = pointer_facts(address);
  if (facts.managed) return Memory::managed;
  if (facts.memory_type != 0) {
    // Stale words in arguments point at the driver's own buffers on the host, at freed memory and
    // at reserved addresses, too.
    if (facts.memory_type == CU_MEMORYTYPE_HOST || program_.allocations.was_freed(address))
      return std::nullopt;
    CUdeviceptr base = 0;
    std::size_t bytes = 0;
    if (CU_TRY(cuMemGetAddressRange, &base, &bytes, address) != CUDA_SUCCESS) return std::nullopt;
    if (device::is_own(base)) return std::nullopt;
    log_debug("an argument points to unknown memory:",
              fmt::format("{:#x}, in {} bytes at {:#x}", address, bytes, base));
    return Memory::untracked;
  }
  if (reaches_pageable_ && replay::is_mapped(address)) return Memory::pageable;
  return std::nullopt;
}

bool CudaGpu::synchronize(double seconds) {
  const auto start = std::chrono::steady_clock::now();
  const auto wait_for = [&](auto done) {
    while (!done()) {
      if (std::chrono::steady_clock::now() - start >= std::chrono::duration<double>(seconds)) {
        return false;
      }
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
    return true;
  };
  if (!wait_for([&] { return program_.calls_in_flight == 0; })) return false;
  // Any context may be copying to or from this one's memory.
  for (CUcontext context : program_.contexts) {
    const device::CurrentContext current(context);
    // cuCtxSynchronize has no deadline, but an event that follows all of the context's work has.
    CUevent event = nullptr;
    if (!is_alive(CU_TRY(cuEventCreate, &event, CU_EVENT_DISABLE_TIMING), "cuEventCreate"))
      continue;
    const CUresult recorded = CU_TRY(cuCtxRecordEvent, context, event);
    const bool idle = recorded != CUDA_SUCCESS ||
                      wait_for([&] { return CU_TRY(cuEventQuery, event) != CUDA_ERROR_NOT_READY; });
    CU_TRY(cuEventDestroy, event);
    is_alive(recorded, "cuCtxRecordEvent");
    if (!idle) return false;
  }
  CU_CALL(cuCtxSynchronize);
  return true;
}

bool CudaGpu::becomes_idle(double seconds) {
  try {
    return synchronize(std::max(seconds, 0.002));  // The event itself takes a moment.
  } catch (const cupti::ApiError& error) {
    return has_died(static_cast<CUresult>(error.result()));
  }
}

bool CudaGpu::wait_idle(double seconds) {
  ++program_.interruptions;
  // With several GPUs in one process, a collective may be waiting for a launch that we hold up.
  if (program_.has_run_collective && program_.contexts.size() > 1) seconds = std::min(seconds, 0.5);
  // Behind a kernel that runs until the program ends, do not wait in full at every launch.
  if (was_stuck_) seconds = std::min(seconds, 0.1);
  // The deadline is for each recorded launch, since a healthy queue of them may take any time.
  pass_milestones();
  do {
    watchdog_.note_progress();
    was_stuck_ = !synchronize(seconds);
  } while (pass_milestones() && was_stuck_);
  if (!was_stuck_) free_released();
  return !was_stuck_;
}

void CudaGpu::add_milestone(void* stream) {
  CUevent event = nullptr;
  if (CU_TRY(cuEventCreate, &event, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS) return;
  CU_TRY(cuEventRecord, event, static_cast<CUstream>(stream));
  milestones_.push_back(event);
}

bool CudaGpu::pass_milestones() {
  return std::erase_if(milestones_, [](CUevent event) {
           if (CU_TRY(cuEventQuery, event) == CUDA_ERROR_NOT_READY) return false;
           CU_TRY(cuEventDestroy, event);
           return true;
         }) > 0;
}

void CudaGpu::free_released() {
  for (const Address address : std::exchange(released_, {})) device::free_own(address);
}

void CudaGpu::free_copies() {
  if (!released_.empty() && becomes_idle(0)) free_released();
}

void CudaGpu::give_back() {
  free_released();
  scanner_.reset();
  l2_.reset();
}

std::size_t CudaGpu::free_bytes() {
  std::size_t free = 0;
  std::size_t total = 0;
  CU_CALL(cuMemGetInfo, &free, &total);
  return free;
}

std::optional<Address> CudaGpu::allocate(std::size_t bytes) {
  CUdeviceptr address = 0;
  const CUresult result = device::allocate_own(address, bytes);
  if (result == CUDA_ERROR_OUT_OF_MEMORY) return std::nullopt;
  cupti::check(result, "cuMemAlloc");
  return address;
}

void CudaGpu::run(const replay::Operation& operation) {
  const auto* launch = std::get_if<replay::KernelLaunch>(&operation);
  if (launch == nullptr) {
    device::submit(operation, stream_);
    return;
  }
  // Waiting for each kernel costs nothing in a pass, and tells the watchdog which one is stuck.
  struct Disarm {
    Watchdog& watchdog;
    ~Disarm() { watchdog.disarm(); }
  } const disarm{watchdog_};
  watchdog_.arm(launch->kernel->key);
  if (launch->partition != nullptr) {
    run_confined(*launch);
    return;
  }
  device::submit(operation, stream_);
  finish();
}

void CudaGpu::run_confined(const replay::KernelLaunch& launch) {
  finish();
  CUstream stream = nullptr;
  CU_CALL(cuGreenCtxStreamCreate, &stream, static_cast<CUgreenCtx>(launch.partition),
          CU_STREAM_NON_BLOCKING, 0);
  const auto destroy = [](CUstream own) { CU_TRY(cuStreamDestroy, own); };
  const std::unique_ptr<CUstream_st, decltype(destroy)> owner(stream, destroy);
  device::submit(launch, stream);
  CU_CALL(cuStreamSynchronize, stream);
}

void CudaGpu::finish() { CU_CALL(cuStreamSynchronize, stream_); }

void CudaGpu::run_behind(const replay::Submission& submission, const replay::Copy& copy) {
  auto* const stream = static_cast<CUstream>(submission.stream);
  device::submit(copy, stream);
  // After a synchronous copy, the program may overwrite its target from any stream.
  if (submission.synchronous) CU_CALL(cuStreamSynchronize, stream);
}

std::vector<replay::Fingerprint> CudaGpu::fingerprints(std::span<const Span> spans) {
  return scanner().fingerprints(spans);
}

std::vector<std::size_t> CudaGpu::find_pointers(std::span<const Span> spans,
                                                std::span<const Span> targets) {
  return scanner().find_pointers(spans, targets);
}

std::vector<replay::Fingerprint> CudaGpu::remote_fingerprints(std::span<const Span> spans) {
  return needing_room([&] { return scanner().remote_fingerprints(spans); });
}

void CudaGpu::flush_l2() {
  needing_room([&] { l2().flush(); });
}

void CudaGpu::load_into_l2(Span span) {
  needing_room([&] { l2().load(span); });
}

device::MemoryScanner& CudaGpu::scanner() {
  if (!scanner_) needing_room([&] { scanner_.emplace(stream_); });
  return *scanner_;
}

device::L2Reader& CudaGpu::l2() { return l2_ ? *l2_ : l2_.emplace(device_, stream_); }

}  // namespace kanalyze::inject
