// More loops like those of changes.cu. No rule was tuned on them, but for two_threads.
// usage: more_changes before|after SCENARIO...
#include <barrier>
#include <thread>

#include "changes.cuh"

/// Uploads overlap with the kernel, until they are the slower part.
void pipeline() {
  constexpr std::size_t bytes = 16 * mebibyte;
  const char* host = pinned(bytes);
  const Stream computing, copying;
  const std::array<Event, 2> filled, used;
  int step = 0;
  time_steps(100, [&] {
    const int buffer = ++step % 2;
    used[buffer].hold(copying);
    CHECK(cudaMemcpyAsync(scratch() + (buffer + 1) * bytes / sizeof(float), host, bytes,
                          cudaMemcpyDefault, copying));
    filled[buffer].record(copying), filled[buffer].hold(computing);
    run_changed(440, computing);
    used[buffer].record(computing);
  });
}

/// Two blocking streams, which only the default stream joins.
void default_stream() {
  std::array<cudaStream_t, 2> streams{};
  for (cudaStream_t& stream : streams) CHECK(cudaStreamCreate(&stream));
  time_steps(100, [&] {
    producer<<<16, 128>>>(scratch(), 30);
    run_changed(400, streams[0]), run_other(280, streams[1]);
  });
}

/// The host prepares a step while the GPU runs the one before.
void one_step_ahead() {
  const std::array<Event, 2> done;
  int step = 0;
  time_steps(100, [&] {
    ++step;
    host_work(330);
    run_changed(400), run_other(50);
    done[step % 2].record(nullptr), done[(step + 1) % 2].wait();
  });
}

/// Two threads with a stream each, which meet after each step.
void two_threads() {
  const Stream first, second;
  std::barrier meeting(2);
  std::atomic<bool> stop = false;
  scratch();
  std::thread helper([&] {
    for (meeting.arrive_and_wait(); !stop; meeting.arrive_and_wait()) {
      run_other(600, second);
      CHECK(cudaStreamSynchronize(second));
      meeting.arrive_and_wait();
    }
  });
  time_steps(60, [&] {
    meeting.arrive_and_wait();
    run_changed(800, first);
    CHECK(cudaStreamSynchronize(first));
    meeting.arrive_and_wait();
  });
  stop = true;
  meeting.arrive_and_wait();
  helper.join();
}

/// Each kernel fills the GPU, so the two streams take turns.
void whole_gpu() {
  const Stream first, second;
  time_steps(60, [&] {
    changed<<<8192, 512, 0, first>>>(scratch(), mended ? 4 : 8);
    other<<<8192, 512, 0, second>>>(scratch() + 8192 * 512, 6);
    wait();
  });
}

void polling() {
  const Stream stream;
  time_steps(100, [&] {
    run_changed(300, stream);
    while (cudaStreamQuery(stream) == cudaErrorNotReady) host_work(5);
    host_work(100);
  });
}

/// The download is longer than the kernel that could hide it.
void results_out() {
  constexpr std::size_t bytes = 24 * mebibyte;
  char* host = pinned(bytes);
  const Stream computing, copying;
  const std::array<Event, 2> made, taken;
  int step = 0;
  time_steps(60, [&] {
    const int buffer = ++step % 2;
    const cudaStream_t stream = mended ? copying : computing;
    taken[buffer].hold(computing);
    run_other(250, computing);
    made[buffer].record(computing), made[buffer].hold(stream);
    CHECK(cudaMemcpyAsync(host, scratch() + buffer * bytes / sizeof(float), bytes,
                          cudaMemcpyDefault, stream));
    taken[buffer].record(stream);
  });
}

/// A debugging macro that synchronises after each launch.
void checked_launches() {
  time_steps(200, [] {
    for (int i = 0; i < 6; ++i) {
      if (i == 0) run_other(25);
      if (i > 0) producer<<<16, 128>>>(scratch(), 25);
      if (!mended) wait();
    }
  });
}

int main(int argc, char** argv) {
  return run_version(argc, argv,
                     {{"pipeline", pipeline},
                      {"default_stream", default_stream},
                      {"one_step_ahead", one_step_ahead},
                      {"two_threads", two_threads},
                      {"whole_gpu", whole_gpu},
                      {"polling", polling},
                      {"results_out", results_out},
                      {"checked_launches", checked_launches}});
}
