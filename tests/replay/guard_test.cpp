// Replays that write beyond the device through pointers that no search can find.
#include "replay/simulated_program.hpp"

namespace kanalyze::test {
namespace {

using replay::Memory;
const replay::Settings guard_settings = SimulatedProgram::small_settings();

std::uint32_t& first_word(Span span) { return *reinterpret_cast<std::uint32_t*>(span.address); }

TEST_CASE("a hidden write is undone in every kind of memory and known from then on") {
  const Memory kind = GENERATE(Memory::pinned, Memory::managed, Memory::foreign, Memory::untracked);
  const bool counts = GENERATE(true, false);
  const auto script = [&](SimulatedProgram& program) {
    program.gpu.counts_host_writes = counts;
    const Span memory = program.allocate(4096, kind);
    program.launch(Access::hidden, memory.address + 2048);
    program.free(program.allocate(8));
    program.launch(Access::hidden, memory.address + 2048);
    program.launch(Access::direct, filled(program, 64).address);
  };
  compare(roomy, guard_settings, script, [&](const SimulatedProgram& program) {
    CHECK(program.skipped.at(0).code == "unsaved_write");
    CHECK(program.measured.size() == (kind == Memory::pinned ? 2 : 1));
    for (const auto& launch : program.measured)
      CHECK(launch.counters.get("digest2") == program.true_digests.at(launch.sequence));
  });
}

TEST_CASE("a hidden flag that the host has reset stays reset") {
  SimulatedProgram program(roomy, guard_settings);
  const Span flag = program.allocate(256, GENERATE(Memory::pinned, Memory::managed));
  KernelBody raise = [&](const replay::KernelLaunch&, bool) {
    ++program.gpu.host_writes;
    return first_word(flag) = 1;
  };
  program.launch(raise, 0);
  program.gpu.synchronize();
  first_word(flag) = 0;
  program.finish();
  CHECK(first_word(flag) == 0);
  CHECK(program.skipped.at(0).code == "unsaved_write");
}

TEST_CASE("what others write during a replay stays and costs no launch") {
  SimulatedProgram program(roomy, guard_settings);
  program.gpu.counts_host_writes = GENERATE(true, false);
  const Span memory =
      program.allocate(256, GENERATE(Memory::pinned, Memory::managed, Memory::foreign));
  program.launch(Access::direct, filled(program, 64).address);
  program.gpu.before_pass = [&] { first_word(memory) = 5; };
  program.finish();
  CHECK(first_word(memory) == 5);
  CHECK(program.measured.size() == 1);
  CHECK(program.warnings.empty());
}

TEST_CASE("the counters clear a replay without the host's data being touched") {
  SimulatedProgram program(roomy, guard_settings);
  const Span batch = program.allocate(256, Memory::pinned);
  program.launch(Access::direct, filled(program, 64).address);
  bool loaded = false;
  bool lost = false;
  program.gpu.before_pass = [&] { first_word(batch) = 5, loaded = true; };
  program.gpu.before_call = [&] { lost = lost || (loaded && first_word(batch) != 5); };
  program.finish();
  CHECK_FALSE(lost);
}

TEST_CASE("another process's write to registered memory is never rolled back on a guess") {
  SimulatedProgram program(roomy, guard_settings);
  program.gpu.counts_host_writes = false;
  const Span segment = program.allocate(256, Memory::pinned);
  program.gpu.allocations.at(segment.address).registered = true;
  program.launch(Access::direct, filled(program, 64).address);
  bool sent = false;
  bool lost = false;
  program.gpu.before_pass = [&] { first_word(segment) = 5, sent = true; };
  program.gpu.before_call = [&] { lost = lost || (sent && first_word(segment) != 5); };
  program.finish();
  CHECK_FALSE(lost);
}

TEST_CASE("a pointer past the end of pinned memory reaches it") {
  const auto script = [](SimulatedProgram& program) {
    const Span pinned = program.allocate(4096, Memory::pinned);
    program.launch(Access::past_end, pinned.end() - SimulatedProgram::target_bytes);
  };
  compare(roomy, guard_settings, script, [](const SimulatedProgram& program) {
    CHECK(program.measured.at(0).counters.get("digest2") == program.true_digests.at(1));
  });
}

}  // namespace
}  // namespace kanalyze::test
