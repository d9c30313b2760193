// Loops with one flaw each, before and after it is mended, for bench/steps.py.
// usage: changes before|after SCENARIO...  Prints the mean time of a step for each.
#include "changes.cuh"

// A kernel gets faster
// -----------------------------------------------------------------------------

void serial() {
  time_steps(100, [] { run_changed(300), run_other(100), wait(); });
}

void fork_and_join(cudaStream_t first, cudaStream_t second, int changed_us, int other_us) {
  static const Event forked, joined;
  run_other(20, first);
  forked.record(first), forked.hold(second);
  run_changed(changed_us, first), run_other(other_us, second);
  joined.record(second), joined.hold(first);
  producer<<<16, 128, 0, first>>>(scratch(), 20);
}

void two_streams() {
  const Stream first, second;
  time_steps(100, [&] { fork_and_join(first, second, 400, 300); });
}

void shorter_stream() {
  const Stream first, second;
  time_steps(100, [&] { fork_and_join(first, second, 300, 400); });
}

void graph_branches() {
  const Stream first, second;
  scratch();
  const auto graph = capture_graph(first, [&] { fork_and_join(first, second, 400, 320); });
  time_steps(100,
             [&] { CHECK(cudaGraphLaunch(graph, first)), CHECK(cudaStreamSynchronize(first)); });
}

void beside_host() {
  time_steps(100, [] { run_changed(300), host_work(220), wait(); });
}

void behind_host() {
  time_steps(100, [] { run_changed(200), host_work(300), wait(); });
}

void full_queue() {
  time_steps(5000, [] { run_changed(40), host_work(25); });
}

void early_consumer() {
  const Stream stream;
  cudaLaunchAttribute early{cudaLaunchAttributeProgrammaticStreamSerialization};
  early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t launch{dim3(16), dim3(128), 0, stream, &early, 1};
  time_steps(100, [&] {
    producer<<<16, 128, 0, stream>>>(scratch(), mended ? 200 : 400);
    CHECK(cudaLaunchKernelEx(&launch, consumer, scratch()));
  });
}

// The program changes
// ------------------------------------------------------------------------------

void short_launches() {
  const Stream stream;
  const auto launch = [&] {
    run_other(2, stream);
    for (int i = 0; i < 30; ++i) host_work(4), consumer<<<16, 128, 0, stream>>>(scratch());
  };
  scratch();
  const cudaGraphExec_t graph = mended ? capture_graph(stream, launch) : nullptr;
  time_steps(200, [&] {
    mended ? CHECK(cudaGraphLaunch(graph, stream)) : launch();
    CHECK(cudaStreamSynchronize(stream));
  });
}

void needless_wait() {
  time_steps(200, [] {
    run_other(100);
    if (!mended) wait();
    host_work(60);
    producer<<<16, 128>>>(scratch(), 100);
    if (!mended) wait();
  });
}

void residual() {
  time_steps(200, [] {
    host_work(80), run_other(100);
    producer<<<16, 128>>>(scratch(), 20);
    if (!mended) download(scratch(), 1);
  });
}

void pageable() {
  std::vector<char> plain(8 * mebibyte, 1);
  char* host = mended ? pinned(plain.size()) : plain.data();
  time_steps(40, [&] {
    CHECK(cudaMemcpy(scratch(), host, plain.size(), cudaMemcpyDefault));
    run_other(300);
    CHECK(cudaMemcpy(host, scratch(), plain.size() / 2, cudaMemcpyDefault));
  });
}

void copy_then_compute() {
  constexpr std::size_t bytes = 16 * mebibyte;
  const char* host = pinned(bytes);
  const Stream computing, copying;
  const std::array<Event, 2> filled, used;
  int step = 0;
  time_steps(60, [&] {
    const int buffer = ++step % 2;
    const cudaStream_t stream = mended ? copying : computing;
    used[buffer].hold(stream);
    CHECK(cudaMemcpyAsync(scratch() + (buffer + 1) * bytes / sizeof(float), host, bytes,
                          cudaMemcpyDefault, stream));
    filled[buffer].record(stream), filled[buffer].hold(computing);
    run_other(500, computing);
    used[buffer].record(computing);
  });
}

void allocating() {
  time_steps(60, [] {
    float* data = scratch();
    if (!mended) CHECK(cudaMalloc(&data, 32 * mebibyte));
    other<<<16, 128>>>(data, 300);
    if (!mended) CHECK(cudaFree(data));
  });
}

__global__ void scale(float* data) { data[thread_index()] *= 0.5f; }
__global__ void shift(float* data) { data[thread_index()] += 1; }
__global__ void clip(float* data) { data[thread_index()] = fminf(data[thread_index()], 3); }
__global__ void all_three(float* data) {
  data[thread_index()] = fminf(data[thread_index()] * 0.5f + 1, 3);
}

void three_passes() {
  const DeviceArray<float> data(64 * mebibyte);
  const unsigned grid = blocks_for(data.size(), 512);
  time_steps(300, [&] {
    run_other(200);
    if (mended) {
      all_three<<<grid, 512>>>(data.data());
      return;
    }
    scale<<<grid, 512>>>(data.data());
    shift<<<grid, 512>>>(data.data());
    clip<<<grid, 512>>>(data.data());
  });
}

int main(int argc, char** argv) {
  return run_version(argc, argv,
                     {{"serial", serial},
                      {"two_streams", two_streams},
                      {"shorter_stream", shorter_stream},
                      {"graph_branches", graph_branches},
                      {"beside_host", beside_host},
                      {"behind_host", behind_host},
                      {"full_queue", full_queue},
                      {"early_consumer", early_consumer},
                      {"short_launches", short_launches},
                      {"needless_wait", needless_wait},
                      {"residual", residual},
                      {"pageable", pageable},
                      {"copy_then_compute", copy_then_compute},
                      {"allocating", allocating},
                      {"three_passes", three_passes}});
}
