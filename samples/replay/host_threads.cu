// Host threads that use the pinned allocation of a kernel while that runs.
// See tracked.cuh for the output.
#include <chrono>
#include <thread>

#include "tracked.cuh"

using namespace sample;
using namespace std::chrono_literals;

/// Zeroed pinned words, which are never freed.
volatile Word* pinned_words() {
  Word* words = nullptr;
  CHECK(cudaMallocHost(&words, 4096));
  std::memset(words, 0, 4096);
  return words;
}

__global__ void count_slowly(volatile Word* count) {
  spin_ns(40'000'000);
  *count = *count + 1;
}

/// The thread writes another word, less often than a short look would notice.
void slow_neighbour() {
  volatile Word* const words = pinned_words();
  Word ticks = 0;
  {
    const std::jthread writer([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); ++ticks) {
        words[64] = words[64] + 1;
        std::this_thread::sleep_for(30ms);
      }
    });
    for (int i = 0; i < 3; ++i) count_slowly<<<1, 1>>>(words);
    end_window();
  }
  expect(words[0] == 3, "the kernel counted " + std::to_string(words[0]) + " launches");
  expect(words[64] == ticks, "the thread's counter lost writes");
}

__global__ void ring(volatile Word* bell) { *bell = 1; }

/// The thread clears the bell at once, so the memory looks untouched.
void doorbell() {
  volatile Word* const bell = pinned_words();
  std::atomic<int> heard = 0;
  {
    const std::jthread listener([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        if (*bell == 0) continue;
        *bell = 0;
        ++heard;
      }
    });
    ring<<<1, 1>>>(bell);
    end_window();
    while (heard == 0) std::this_thread::yield();
  }
  expect(heard == 1, "one ring was heard " + std::to_string(heard) + " times");
}

int main(int argc, char** argv) {
  return run_scenarios(argc, argv, {{"slow_neighbour", slow_neighbour}, {"doorbell", doorbell}});
}
