// The programs that bench/replay.py and bench/survey.py time.
//
//   workloads mixed|round_trips|small|unselected|mostly_allocated|gpu_bound LAUNCHES
#include <chrono>
#include <fstream>

#include "tracked.cuh"

using namespace sample;

struct Selected;

constexpr unsigned block_size = 256;

__global__ void stream_words(Word* target, const Word* source) {
  target[thread_index()] += source[thread_index()] + 1;
}

__global__ void mix_words(Word* words, int rounds) {
  Word word = words[thread_index()];
  for (int round = 0; round < rounds; ++round) word = next_word(word);
  words[thread_index()] = word;
}

__global__ void nothing() {}

__global__ void scale(float4* values) {
  float4& value = values[thread_index()];
  value = {value.x * 2, value.y * 2, value.z * 2, value.w * 2};
}

void finish(const Word* words) {
  end_window();
  print("checksum", Checksum().add(download(words, word_count)).text());
}

/// A stream through 128 MiB, some arithmetic and a tiny kernel, in turn.
void mixed(long launches) {
  const DeviceArray<Word> first(64 * mebibyte / sizeof(Word)), second(first.size());
  for (long i = 0; i < launches; ++i) {
    if (i % 3 == 0) {
      stream_words<<<first.size() / block_size, block_size>>>(first.data(), second.data());
    } else if (i % 3 == 1) {
      mix_words<<<4096, block_size>>>(second.data(), 16);
    } else {
      update<Selected><<<update_grid, update_block>>>(first.data());
    }
  }
  CHECK_LAUNCH();
  finish(first.data());
}

void small(long launches, bool round_trips) {
  const DeviceArray<Word> words(word_count);
  for (long i = 0; i < launches; ++i) {
    update<Selected><<<update_grid, update_block>>>(words.data());
    if (!round_trips) continue;
    std::vector<Word> edge = download(words.data(), 256);
    std::reverse(edge.begin(), edge.end());
    CHECK(cudaMemcpy(words.data(), edge.data(), edge.size() * sizeof(Word), cudaMemcpyDefault));
  }
  CHECK_LAUNCH();
  finish(words.data());
}

template <class Launch>
void time_loop(long launches, const Launch& launch) {
  CHECK(cudaDeviceSynchronize());
  const auto start = std::chrono::steady_clock::now();
  for (long i = 0; i < launches; ++i) launch();
  CHECK(cudaDeviceSynchronize());
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
  print("loop_s", std::to_string(took.count()));
}

/// Times empty launches. One other comes last, for a profiler to select.
void unselected(long launches) {
  nothing<<<1, 1>>>();
  time_loop(launches, [] { nothing<<<1, 1>>>(); });
  small(1, false);
}

/// Each launch streams 256 MiB in and out.
void gpu_bound(long launches) {
  const DeviceArray<float4> values(256 * mebibyte / sizeof(float4));
  time_loop(launches, [&] { scale<<<values.size() / block_size, block_size>>>(values.data()); });
}

/// Allocates 85 % of the card, a gibibyte at a time, and never touches it.
void allocate_most() {
  std::size_t available = 0;
  std::size_t total = 0;
  CHECK(cudaMemGetInfo(&available, &total));
  for (std::size_t taken = 0; taken < total / 100 * 85; taken += gibibyte) {
    void* block = nullptr;
    CHECK(cudaMalloc(&block, gibibyte));
  }
}

void print_peak_memory() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word;) {
    if (word == "VmHWM:" && status >> word) print("peak_kib", word);
  }
}

int main(int argc, char** argv) {
  const std::string work = argc == 3 ? argv[1] : "";
  const long launches = argc == 3 ? positive_argument(argv[2]) : 0;
  if (work == "mixed") {
    mixed(launches);
  } else if (work == "small" || work == "round_trips") {
    small(launches, work == "round_trips");
  } else if (work == "unselected") {
    unselected(launches);
  } else if (work == "mostly_allocated") {
    allocate_most();
    small(launches, false);
  } else if (work == "gpu_bound") {
    gpu_bound(launches);
  } else {
    std::fprintf(
        stderr,
        "usage: %s mixed|round_trips|small|unselected|mostly_allocated|gpu_bound LAUNCHES\n",
        argv[0]);
    return 2;
  }
  print_peak_memory();
}
