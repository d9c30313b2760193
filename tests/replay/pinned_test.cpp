// Pinned memory that a kernel shares with host threads.
#include <atomic>
#include <thread>

#include "replay/simulated_program.hpp"
#include "support/catch.hpp"

namespace kanalyze::test {
namespace {

/// A kernel that counts in the first word of a pinned allocation.
struct Counting {
  explicit Counting(const replay::Settings& settings = SimulatedProgram::small_settings())
      : program(1U << 20U, settings) {}

  /// `meanwhile` is what the host does during the program's own launch.
  void launch(const std::function<void()>& meanwhile = [] {}) {
    KernelBody body = [&](const replay::Launch&, bool replayed) {
      if (!replayed) meanwhile();
      replays += replayed ? 1 : 0;
      return words[replayed ? word_in_replay : 0]++;
    };
    replay::Step step = program.launch_step(Access::direct, pinned.address, true);
    std::get<replay::Launch>(step.operation).kernel =
        std::make_shared<replay::Kernel>(replay::Kernel{.function = &body});
    program.submit({.steps = {step}});
    program.finish();
  }

  SimulatedProgram program;
  Span pinned = program.allocate(256, replay::Memory::pinned);
  std::uint32_t* words = reinterpret_cast<std::uint32_t*>(replay::host_pointer(pinned.address));
  int replays = 0;
  std::size_t word_in_replay = 0;
};

TEST_CASE("host threads see a launch's result between the passes and keep their own writes") {
  Counting run;
  run.program.gpu.before_pass = [&] {
    CHECK(run.words[0] == 1);
    ++run.words[8];
  };
  run.launch();
  CHECK(run.words[0] == 1);
  CHECK(run.words[8] == MemoryGpu::passes);
  CHECK(run.program.measured.at(0).counters.get("digest2") == 0);
}

TEST_CASE("a word that a host thread wrote during the launch keeps its later writes") {
  Counting run;
  run.program.gpu.before_pass = [&] { ++run.words[8]; };
  run.launch([&] { ++run.words[8]; });
  CHECK(run.words[0] == 1);
  CHECK(run.words[8] == 2);
  CHECK(run.replays == 0);
  CHECK(run.program.skipped.at(0).code == "foreign_memory");
}

TEST_CASE("a word that the replay does not write ends the replays") {
  Counting run;
  run.launch([&] { ++run.words[8]; });
  CHECK(run.words[0] == 1);
  CHECK(run.words[8] == 1);
  CHECK(run.replays == 1);
  CHECK(run.program.skipped.at(0).code == "foreign_memory");
}

TEST_CASE("a kernel that writes another word in a replay leaves no trace there") {
  Counting run;
  run.word_in_replay = 1;
  run.launch();
  CHECK(run.words[0] == 1);
  CHECK(run.words[1] == 0);
  CHECK(run.program.measured.at(0).replay_matched == false);
}

TEST_CASE("pinned memory is not replayed beside a spinning thread unless the user insists") {
  replay::Settings settings = SimulatedProgram::small_settings();
  settings.mind_pollers = GENERATE(true, false);
  std::atomic<bool> spinning = false;
  const std::jthread spinner([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) spinning = true;
  });
  while (!spinning) std::this_thread::yield();
  Counting run(settings);
  run.launch();
  CHECK(run.words[0] == 1);
  CHECK(run.replays == (settings.mind_pollers ? 0 : MemoryGpu::passes));
  if (settings.mind_pollers) {
    CHECK_THAT(run.program.skipped.at(0).reason, ContainsSubstring("--replay-mode window"));
  }
}

}  // namespace
}  // namespace kanalyze::test
