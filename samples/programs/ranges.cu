// Launches inside and outside NVTX ranges and cudaProfilerStart. See tracked.cuh for the output.
#include <cuda_profiler_api.h>
#include <nvtx3/nvToolsExt.h>

#include <thread>

#include "tracked.cuh"

using namespace sample;

struct Outside;
struct Pushed;
struct Nested;
struct OtherThread;
struct Started;
struct ProfilerOn;

/// As in Kokkos, the kernel's own name says little about what it does.
template <class Body>
__global__ void parallel_for(Body body) {
  body();
}

struct Functor {
  Word* words;
  __device__ void operator()() const { update_word(words); }
};

void in_domain(Tracked& words) {
  const nvtxDomainHandle_t domain = nvtxDomainCreateA("solver");
  nvtxEventAttributes_t range{};
  range.version = NVTX_VERSION;
  range.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
  range.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  range.message.registered = nvtxDomainRegisterStringA(domain, "smooth_residual");
  nvtxDomainRangePushEx(domain, &range);
  parallel_for<<<update_grid, update_block>>>(Functor{words.data()});
  CHECK_LAUNCH();
  words.model.follow("parallel_for");
  nvtxDomainRangePop(domain);
}

int main() {
  nvtxRangePushA("program");  // Before CUDA starts.
  Tracked words("ranges");
  words.update<Outside>();

  nvtxRangePushA("train");
  words.update<Pushed>();
  nvtxRangePushA("warmup");
  words.update<Nested>();
  nvtxRangePop();
  std::thread([&] { words.update<OtherThread>(); }).join();
  nvtxRangePop();

  const nvtxRangeId_t started = nvtxRangeStartA("train");
  words.update<Started>();
  nvtxRangeEnd(started);

  in_domain(words);

  CHECK(cudaProfilerStart());
  words.update<ProfilerOn>();
  CHECK(cudaProfilerStop());
  words.update<Outside>();

  words.verify();
  nvtxRangePop();
  return exit_status;
}
