// Stands in for a CUDA program under kanalyze, by writing synthetic records.
//
//   survey_stand_in MODE [LAUNCHES]
//
// It echoes a line of stdin. Its kernels are `heavy` (3 us) and `light` (1 us), in turn.
#include <dlfcn.h>

#include <csignal>
#include <cstdlib>
#include <iostream>
#include <thread>
#include <utility>

#include "base/clock.hpp"
#include "journal/codec.hpp"
#include "journal/writer.hpp"

using namespace kanalyze;
using activity::Event;
using activity::Kind;

namespace {

const journal::Gpu gpu{{.name = "Synthetic GPU", .uuid = "GPU-synthetic", .sm_count = 100}};

void write_trace(const std::string& folder, const std::string& mode, int launches) {
  journal::Writer journal(folder);
  journal.write(gpu);
  journal.write(journal::Block::kernel_name, "_Z5heavyv");
  journal.write(journal::Block::kernel_name, mode == "odd_name" ? "a\"b\x1b[2J\xff" : "_Z5lightv");
  journal.write(journal::Block::function_name,
                mode == "managed" ? "cudaMallocManaged" : "cudaLaunchKernel");
  std::int64_t time = now_ns();
  std::vector<Event> events;
  for (int i = 0; i < launches; ++i, time += 4000) {
    const auto light = static_cast<std::uint32_t>(i % 2);
    events.push_back({.kind = Kind::call, .lane = 1, .start_ns = time, .end_ns = time + 500});
    events.push_back({.name = light,
                      .lane = 7,
                      .start_ns = time + 500,
                      .end_ns = time + (light != 0 ? 1500 : 3500)});
    if (events.size() == 1000) journal.write(std::exchange(events, {}));
  }
  if (mode == "drop") {
    events.push_back({.kind = Kind::dropped, .start_ns = time, .end_ns = time, .amount = 7});
  }
  journal.write(events);
  std::this_thread::sleep_for(std::chrono::nanoseconds(time - now_ns()));
  if (mode != "crash") journal.mark(journal::Block::end);
}

void write_counters(const Plan& plan, const std::string& input) {
  journal::Writer writer(plan.capture_directory);
  writer.write(gpu);
  writer.write(
      journal::Notice{"second_run", "It read " + input + " with the set " + plan.set.name});
  std::int64_t key = 0, sequence = 0;
  for (const auto& [mangled, instances] : plan.instances) {
    writer.write(journal::Kernel{++key, mangled, true});
    for (const std::int64_t instance : instances) {
      writer.write(journal::Selected{++sequence, key, instance, 0, {1, 1, 1}, {32, 1, 1}});
      journal::Measured measured{
          .sequence = sequence, .passes = 1, .replay = "window", .cache = "cold"};
      measured.counters.set("gpu__time_duration.sum", 3000);
      writer.write(measured);
    }
  }
}

/// What the driver does as it initialises.
int load_real_library() {
  void* library = dlopen(std::getenv("CUDA_INJECTION64_PATH"), RTLD_NOW);
  const auto initialize = reinterpret_cast<int (*)()>(dlsym(library, "InitializeInjection"));
  return initialize != nullptr && initialize() == 1 ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string mode = argc > 1 ? argv[1] : "";
  if (mode == "real") return load_real_library();
  std::string input;
  std::getline(std::cin, input);
  std::cout << input << '\n' << std::flush;
  const char* plan_path = std::getenv(plan_variable);
  const Plan plan = journal::read_plan(plan_path != nullptr ? plan_path : "");
  if (!plan.trace) {
    if (mode == "fail_again") throw std::runtime_error("Traceback\n\nout of memory");
    write_counters(plan, input);
  } else {
    write_trace(plan.capture_directory, mode, argc > 2 ? std::stoi(argv[2]) : 10);
  }
  if (mode == "crash") std::raise(SIGKILL);
  if (mode == "hang") std::this_thread::sleep_for(std::chrono::seconds(60));
  return mode == "fail" ? 3 : 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
