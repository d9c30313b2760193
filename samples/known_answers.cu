// Kernels whose counters can be worked out from their source. Each scenario prints the answer, and
// checks its own result. Rounding intrinsics keep the compiler from merging operations.
#include <cooperative_groups.h>

#include "tracked.cuh"

using namespace sample;

constexpr unsigned block_size = 256;

template <class Real>
__global__ void fill(Real* values, std::size_t count, Real value) {
  if (thread_index() < count) values[thread_index()] = value;
}

template <class Real>
void fill_array(const DeviceArray<Real>& array, Real value) {
  fill<<<blocks_for(array.size(), block_size), block_size>>>(array.data(), array.size(), value);
  CHECK_LAUNCH();
}

// Arithmetic -----------------------------------------------------------------------------------

constexpr int chains = 8;
constexpr int chain_length = 1 << 14;

/// `chains` x `chain_length` multiply-adds and `chains` additions a thread.
template <class Real>
__global__ void fma_chain(Real* totals, Real factor, Real term) {
  Real values[chains];
  for (int c = 0; c < chains; ++c) values[c] = static_cast<Real>(threadIdx.x + c);
#pragma unroll 32
  for (int i = 0; i < chain_length; ++i) {
    for (Real& value : values) value = fma(value, factor, term);
  }
  Real total = totals[thread_index()];
  for (const Real value : values) total += value;
  totals[thread_index()] = total;
}

/// Equal work for every SM, in several waves.
unsigned chain_grid() { return 16 * device_attribute(cudaDevAttrMultiProcessorCount); }

template <class Real>
void run_chain(const std::string& precision) {
  const unsigned grid = chain_grid();
  const DeviceArray<Real> totals(std::size_t{grid} * block_size);
  fma_chain<Real><<<grid, block_size>>>(totals.data(), 1, 1);
  CHECK_LAUNCH();
  const auto result = totals.to_host();
  print("chain_flops_" + precision,
        std::to_string(result.size() * chains * (2 * chain_length + 1)));
  print("checksum chain_" + precision, Checksum().add(result).text());
  expect(result[0] == chains * chain_length + chains * (chains - 1) / 2, "the chain's total");
}

/// Times the FP64 chain with CUDA events.
void chain_time() {
  const unsigned grid = chain_grid();
  const DeviceArray<double> totals(std::size_t{grid} * block_size);
  cudaEvent_t start, stop;
  CHECK(cudaEventCreate(&start));
  CHECK(cudaEventCreate(&stop));
  std::vector<float> times_ms(21);
  for (float& time_ms : times_ms) {
    CHECK(cudaEventRecord(start));
    fma_chain<double><<<grid, block_size>>>(totals.data(), 1, 1);
    CHECK(cudaEventRecord(stop));
    CHECK(cudaEventSynchronize(stop));
    CHECK(cudaEventElapsedTime(&time_ms, start, stop));
  }
  std::sort(times_ms.begin(), times_ms.end());
  print("chain_event_ns", std::to_string(times_ms[times_ms.size() / 2] * 1e6));
}

/// For each element: FP64 add, multiply and multiply-add (4); FP32 the same and an add (5).
__global__ void mixed_arithmetic(double* wide, float* narrow, std::size_t count, double x,
                                 float y) {
  const std::size_t i = thread_index();
  if (i >= count) return;
  wide[i] = __fma_rn(__dmul_rn(__dadd_rn(wide[i], x), x), x, x);
  narrow[i] = __fadd_rn(__fmaf_rn(__fmul_rn(__fadd_rn(narrow[i], y), y), y, y), y);
}

void mixed() {
  constexpr std::size_t count = 100'003;  // The last warp is partly idle.
  const DeviceArray<double> wide(count);
  const DeviceArray<float> narrow(count);
  mixed_arithmetic<<<blocks_for(count, block_size), block_size>>>(wide.data(), narrow.data(), count,
                                                                  3, 3);
  CHECK_LAUNCH();
  print("mixed_flops_fp64", std::to_string(4 * count));
  print("mixed_flops_fp32", std::to_string(5 * count));
  print("checksum mixed", Checksum().add(wide.to_host()).add(narrow.to_host()).text());
  expect(wide.to_host().back() == 30 && narrow.to_host().back() == 33, "the mixed results");
}

// Memory ---------------------------------------------------------------------------------------

/// Reads every word once, and counts the groups that are not all `expected`.
__global__ void read_words(const uint4* groups, Word expected, unsigned* surprises) {
  const uint4 group = groups[thread_index()];
  if (((group.x ^ expected) | (group.y ^ expected) | (group.z ^ expected) | (group.w ^ expected))) {
    atomicAdd(surprises, 1);
  }
}

void fill_then_read(const std::string& label, std::size_t bytes, int rounds) {
  const DeviceArray<Word> words(bytes / sizeof(Word));
  const DeviceArray<unsigned> surprises(1);
  for (int round = 0; round < rounds; ++round) {
    const Word value = 0x9e3779b9u + round;
    fill_array(words, value);
    read_words<<<blocks_for(bytes / sizeof(uint4), block_size), block_size>>>(
        reinterpret_cast<const uint4*>(words.data()), value, surprises.data());
    CHECK_LAUNCH();
  }
  print(label + "_bytes", std::to_string(bytes));
  expect(surprises.to_host()[0] == 0, label + " read other words than were written");
}

void stream() { fill_then_read("stream", 2 * gibibyte, 1); }

/// An input so small that the kernel that wrote it leaves all of it in L2.
void reuse() {
  const std::size_t eighth = device_attribute(cudaDevAttrL2CacheSize) / 8;
  fill_then_read("reuse", eighth / 4096 * 4096, 2);
}

__global__ void triad(double* a, const double* b, const double* c, double scale) {
  const std::size_t i = thread_index();
  a[i] = __fma_rn(scale, c[i], b[i]);
}

void run_triad() {
  constexpr std::size_t count = 512 * mebibyte / sizeof(double);
  const DeviceArray<double> a(count), b(count), c(count);
  fill_array(b, 1.0);
  fill_array(c, 2.0);
  triad<<<count / block_size, block_size>>>(a.data(), b.data(), c.data(), 3);
  CHECK_LAUNCH();
  print("triad_flops_fp64", std::to_string(2 * count));
  expect(download(a.data() + count - 1, 1)[0] == 7, "the triad's last element");
}

// Ways to launch -------------------------------------------------------------------------------

struct PlainLaunch;
struct AroundCapture;
struct Captured;

/// Does nothing outside a cluster of two, so a replay that drops the attribute counts no FLOPs.
__global__ void update_in_cluster(Word* words) {
#if __CUDA_ARCH__ >= 900
  if (cooperative_groups::this_cluster().num_blocks() != 2) return;
#endif
  update_word(words);
}

/// Reverses the updated words, which is right only if the whole grid meets in between.
__global__ void update_cooperatively(Word* words, Word* scratch) {
  const std::size_t stride = std::size_t{gridDim.x} * blockDim.x;
  for (auto i = thread_index(); i < word_count; i += stride) scratch[i] = next_word(words[i]);
  cooperative_groups::this_grid().sync();
  for (auto i = thread_index(); i < word_count; i += stride) words[i] = scratch[word_count - 1 - i];
}

void launch_extended(Tracked& words) {
  cudaLaunchAttribute cluster{};
  cluster.id = cudaLaunchAttributeClusterDimension;
  cluster.val.clusterDim = {2, 1, 1};
  cudaLaunchConfig_t config{};
  config.gridDim = update_grid;
  config.blockDim = update_block;
  config.attrs = &cluster;
  config.numAttrs = device_attribute(cudaDevAttrClusterLaunch);
  CHECK(cudaLaunchKernelEx(&config, update_in_cluster, words.data()));
  words.model.follow("update_in_cluster");
}

void launch_forms() {
  Tracked words("launch_forms");
  const DeviceArray<Word> scratch(word_count);
  words.update<PlainLaunch>();
  launch_extended(words);

  Word* pointers[] = {words.data(), scratch.data()};
  void* arguments[] = {&pointers[0], &pointers[1]};
  CHECK(cudaLaunchCooperativeKernel(update_cooperatively, 16, update_block, arguments));
  words.model.follow("update_cooperatively");
  std::reverse(words.model.words.begin(), words.model.words.end());
  words.verify();
}

/// One launch before a stream capture, one into it, and one after the graph has run.
void capture() {
  Tracked words("capture");
  const Stream stream;
  words.update<AroundCapture>(stream);

  const cudaGraphExec_t runnable = capture_graph(stream, [&] { words.update<Captured>(stream); });
  CHECK(cudaGraphLaunch(runnable, stream));

  words.update<AroundCapture>(stream);
  words.verify();
}

int main(int argc, char** argv) {
  return run_scenarios(argc, argv,
                       {{"chain_fp64", [] { run_chain<double>("fp64"); }},
                        {"chain_fp32", [] { run_chain<float>("fp32"); }},
                        {"chain_time", chain_time},
                        {"mixed", mixed},
                        {"stream", stream},
                        {"reuse", reuse},
                        {"triad", run_triad},
                        {"launch_forms", launch_forms},
                        {"capture", capture}});
}
