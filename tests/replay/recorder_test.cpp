#include <sys/mman.h>

#include <cstring>
#include <mutex>
#include <thread>

#include "replay/kernel_replay.hpp"
#include "replay/simulated_program.hpp"
#include "support/catch.hpp"

namespace kanalyze::test {
namespace {

using replay::Memory;
const replay::Settings recorder_settings = SimulatedProgram::small_settings();

TEST_CASE("one window spans copies through the host") {
  const auto script = [](SimulatedProgram& program) {
    const Span data = filled(program, 512);
    const Span halo = program.host_buffer(64);
    for (int step = 0; step < 6; ++step) {
      program.launch(Access::direct, data.address);
      program.submit(
          {.steps = {{replay::Copy::linear(halo.address, data.address, 64)}}, .synchronous = true});
      program.upload(data.address + 8, replay::host_pointer(halo.address), 64);
    }
  };
  compare(roomy, recorder_settings, script, [](const SimulatedProgram& program) {
    CHECK(program.measured.size() == 6);
    CHECK(program.gpu.measurements == 1);
    CHECK(program.gpu.flushes == std::size_t{6} * MemoryGpu::passes);
  });
}

TEST_CASE("memory that a window cannot restore is refused with the reason") {
  const auto [kind, code, word] = GENERATE(table<Memory, std::string, std::string>(
      {{Memory::managed, "needs_kernel_replay", "managed"},
       {Memory::foreign, "foreign_memory", "application"}}));
  const auto script = [kind = kind](SimulatedProgram& program) {
    const Span special = program.allocate(256, kind);
    const Span table = program.allocate(8);
    program.launch(Access::direct, special.address);
    program.upload(table.address, &special.address, 8);
    program.launch(Access::indirect, table.address);
  };
  compare(roomy, recorder_settings, script,
          [code = code, word = word](const SimulatedProgram& program) {
            REQUIRE(program.skipped.size() == 2);
            for (const auto& launch : program.skipped) {
              CHECK(launch.code == code);
              CHECK_THAT(launch.reason, ContainsSubstring(word));
            }
          });
}

TEST_CASE("kernel replay is a fallback only where no other thread could be writing") {
  SimulatedProgram program(roomy, recorder_settings);
  const Span memory = program.allocate(256, GENERATE(Memory::managed, Memory::pinned));
  const auto launch = std::get<replay::KernelLaunch>(
      program.launch_step(Access::direct, memory.address, true).operation);
  CHECK_NOTHROW(require_safe_for_kernel_replay(launch, program.gpu, recorder_settings, true));
  std::mutex asleep;
  std::unique_lock hold(asleep);
  std::thread other([&] { const std::scoped_lock wait(asleep); });
  CHECK_THROWS_WITH(require_safe_for_kernel_replay(launch, program.gpu, recorder_settings, true),
                    ContainsSubstring("--replay-mode kernel"));
  CHECK_NOTHROW(require_safe_for_kernel_replay(launch, program.gpu, recorder_settings, false));
  hold.unlock();
  other.join();
}

TEST_CASE("kernel replay is refused while pinned or managed memory changes") {
  SimulatedProgram program(roomy, recorder_settings);
  const Span memory = program.allocate(256, GENERATE(Memory::managed, Memory::pinned));
  const auto launch =
      std::get<replay::KernelLaunch>(program.launch_step(Access::direct, 0, true).operation);
  program.gpu.before_call = [&] { ++*reinterpret_cast<int*>(memory.address); };
  CHECK_THROWS_WITH(require_safe_for_kernel_replay(launch, program.gpu, recorder_settings, false),
                    ContainsSubstring("A host thread is writing"));
}

TEST_CASE("a launch that is handed pageable memory is not replayed") {
  const auto script = [](SimulatedProgram& program) {
    const Span buffer = program.host_buffer(64);
    program.gpu.strays[buffer.address] = Memory::pageable;
    program.launch(Access::direct, buffer.address);
  };
  compare(roomy, recorder_settings, script, [](const SimulatedProgram& program) {
    CHECK(program.skipped.at(0).code == "foreign_memory");
  });
}

TEST_CASE("a number that only looks like a pointer to code does not keep a launch from replay") {
  SimulatedProgram program(roomy, recorder_settings);
  const auto code = reinterpret_cast<Address>(&filled);
  program.gpu.strays[code] = Memory::pageable;
  const auto launch =
      std::get<replay::KernelLaunch>(program.launch_step(Access::direct, code, true).operation);
  CHECK_NOTHROW(require_safe_for_kernel_replay(launch, program.gpu, recorder_settings, false));
}

TEST_CASE("a variable that points to pageable memory keeps its kernel from being replayed") {
  const auto script = [](SimulatedProgram& program) {
    const Span buffer = program.host_buffer(64);
    program.gpu.strays[buffer.address] = Memory::pageable;
    program.launch(Access::direct, filled(program, 64).address);
    program.upload(program.variable.address, &buffer.address, 8);
    program.launch(Access::variable, 0);
  };
  compare(roomy, recorder_settings, script, [](const SimulatedProgram& program) {
    CHECK(program.measured.size() == 1);
    CHECK(program.skipped.at(0).code == "foreign_memory");
  });
}

TEST_CASE("registered memory that was freed without a word is not touched") {
  constexpr std::size_t bytes = 65536;
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const Address freed = replay::address_of(pages);
  SimulatedProgram program(roomy, recorder_settings);
  program.gpu.allocations[freed] = {{freed, bytes}, Memory::pinned, true};
  const Span data = filled(program, 128);
  program.upload(data.address + 64, &freed, sizeof freed);
  munmap(pages, bytes);
  program.launch(Access::direct, data.address);
  program.finish();
  CHECK(program.measured.size() == 1);
}

TEST_CASE("a pointer to just before an array reaches it") {
  const Memory kind = GENERATE(Memory::pinned, Memory::managed);
  const auto script = [kind](SimulatedProgram& program) {
    const Span array = program.allocate(256, kind);
    program.gpu.allocations.at(array.address).registered = kind == Memory::pinned;
    program.launch(Access::one_based, array.address);
  };
  compare(roomy, recorder_settings, script, [kind](const SimulatedProgram& program) {
    if (kind == Memory::pinned) {
      CHECK(program.measured.at(0).counters.get("digest2") == program.true_digests.at(1));
    } else {
      CHECK(program.skipped.at(0).code == "needs_kernel_replay");
    }
  });
}

TEST_CASE("a stale word in a struct does not reach the pinned memory above it") {
  SimulatedProgram program(roomy, recorder_settings);
  const Span pinned = program.allocate(256, Memory::pinned);
  replay::MemoryMap map;
  map.add({pinned, Memory::pinned});
  auto launch = std::get<replay::KernelLaunch>(
      program.launch_step(Access::direct, pinned.address - 200, true).operation);
  CHECK(direct_reach(launch, map, program.gpu).pinned.size() == 1);
  launch.arguments.resize(16);
  launch.kernel = std::make_shared<replay::Kernel>(replay::Kernel{.parameters = {{0, 16}}});
  CHECK(direct_reach(launch, map, program.gpu).pinned.empty());
}

TEST_CASE("a graph whose replay ends elsewhere is refused only if its input may be overwritten") {
  // The last host node comes before the copy to the device, or after all three steps.
  const auto [reused, access, before_host_node, refused] =
      GENERATE(table<bool, Access, std::size_t, bool>({{true, Access::direct, 0, true},
                                                       {false, Access::direct, 3, false},
                                                       {false, Access::erratic, 0, false},
                                                       {false, Access::erratic, 3, true}}));
  const auto script = [reused = reused, access = access,
                       before = before_host_node](SimulatedProgram& program) {
    const Span data = filled(program, 64);
    const Span input = program.host_buffer(64);
    const Span output = reused ? input : program.host_buffer(64);
    program.submit({.steps = {{replay::Copy::linear(data.address, input.address, 64), {}, true},
                              program.launch_step(access, data.address, true),
                              {replay::Copy::linear(output.address, data.address, 64)}},
                    .graph = true,
                    .host_work = true,
                    .before_host_node = before});
  };
  compare(roomy, recorder_settings, script, [refused = refused](const SimulatedProgram& program) {
    if (refused) {
      CHECK(program.skipped.at(0).code == "graph_not_replayable");
    } else {
      CHECK(program.measured.at(0).counters.get("digest2") == program.true_digests.at(1));
    }
  });
}

TEST_CASE("copies leave most of a shared card to the other processes") {
  SimulatedProgram program(65536, recorder_settings);
  program.gpu.shared = true;
  program.launch(Access::direct, filled(program, 16384).address);
  CHECK(program.gpu.own_bytes() <= (65536 - 16384) / 8);
  program.finish();
  CHECK(program.measured.size() == 1);
}

TEST_CASE("on a full card a hidden write costs one window and is saved from then on") {
  const auto script = [](SimulatedProgram& program) {
    const Span large = filled(program, 12288);
    program.launch(Access::hidden, large.address);
    program.free(program.allocate(8));
    program.launch(Access::hidden, large.address);
  };
  compare(16384, recorder_settings, script, [](const SimulatedProgram& program) {
    CHECK(program.skipped.at(0).code == "unsaved_write");
    CHECK(program.measured.at(0).sequence == 2);
  });
}

TEST_CASE("an untouched part of a huge allocation is not copied") {
  replay::Settings no_spill = recorder_settings;
  no_spill.spill_limit_bytes = 0;
  const auto script = [](SimulatedProgram& program) {
    const Span pool = program.allocate(60000);
    program.fill({pool.address, 512}, 0xEE);
    program.launch(Access::direct, pool.address);
  };
  compare(65536, no_spill, script, [](const SimulatedProgram& program) {
    CHECK(program.measured.size() == 1);
    CHECK(program.gpu.bytes_copied < 4096);
  });
}

TEST_CASE("data that fits neither the card nor the spill limit is refused with the remedy") {
  const auto script = [](SimulatedProgram& program) {
    program.launch(Access::direct, filled(program, 60000).address);
  };
  compare(65536, recorder_settings, script,
          [](const SimulatedProgram& program) { CHECK(program.measured.size() == 1); });
  replay::Settings little_spill = recorder_settings;
  little_spill.spill_limit_bytes = 1024;
  compare(65536, little_spill, script, [](const SimulatedProgram& program) {
    CHECK(program.skipped.at(0).code == "too_large");
    CHECK_THAT(program.skipped.at(0).reason, ContainsSubstring("--spill-limit"));
  });
}

TEST_CASE("a replay that ends elsewhere is marked and does no harm") {
  const auto script = [](SimulatedProgram& program) {
    program.launch(Access::erratic, filled(program, 64).address);
  };
  compare(roomy, recorder_settings, script, [](const SimulatedProgram& program) {
    CHECK(program.measured.at(0).replay_matched == false);
  });
}

TEST_CASE("a replay that differs in any one pass is marked") {
  const int odd_pass = GENERATE(range(0, MemoryGpu::passes));
  SimulatedProgram program(roomy, recorder_settings);
  const Span data = filled(program, 64);
  int pass = 0;
  KernelBody body = [&](const replay::KernelLaunch&, bool replayed) {
    return *reinterpret_cast<std::uint32_t*>(data.address) = replayed && pass++ == odd_pass ? 2 : 1;
  };
  program.launch(body, data.address);
  program.finish();
  CHECK(program.measured.at(0).replay_matched == false);
}

TEST_CASE("a window that fails is measured in smaller parts") {
  const std::size_t working_ranges = GENERATE(0, 1, 3);
  const auto script = [&](SimulatedProgram& program) {
    program.gpu.working_ranges = working_ranges;
    const Span data = filled(program, 64);
    for (int i = 0; i < 24; ++i) program.launch(Access::direct, data.address);
  };
  compare(roomy, recorder_settings, script, [&](const SimulatedProgram& program) {
    CHECK(program.measured.size() == (working_ranges > 0 ? 24 : 0));
    for (const auto& launch : program.measured)
      CHECK(launch.counters.get("digest2") == program.true_digests.at(launch.sequence));
    // Only the first of the three windows is tried in vain more than once.
    if (working_ranges == 0) CHECK(program.gpu.measurements <= 14 + 2);
  });
}

TEST_CASE("a kernel that prints runs once unless it is selected") {
  const auto [graph, before, after] =
      GENERATE(table<bool, std::size_t, std::size_t>({{false, 1, 1}, {true, 1, 0}, {true, 0, 1}}));
  SimulatedProgram program(roomy, recorder_settings);
  const Span data = filled(program, 64);
  int lines = 0;
  KernelBody print = [&](const replay::KernelLaunch&, bool) { return ++lines; };
  const auto kernel =
      std::make_shared<replay::Kernel>(replay::Kernel{.function = &print, .prints = true});
  std::vector<replay::Step> steps;
  if (before > 0) steps.push_back(program.launch_step(Access::direct, data.address, true));
  steps.push_back({replay::KernelLaunch{kernel}});
  if (after > 0) steps.push_back(program.launch_step(Access::direct, data.address, true));
  if (graph) {
    program.submit({.steps = steps, .graph = true});
  } else {
    for (const replay::Step& step : steps) program.submit({.steps = {step}});
  }
  program.finish();
  CHECK(lines == 1);
  CHECK(program.measured.size() == (graph ? before : 2));
  if (graph && after > 0) CHECK(program.skipped.at(0).code == "graph_not_replayable");
}

TEST_CASE("a replay that damages unsaved memory stops the program") {
  SimulatedProgram program(16384, recorder_settings);
  const Span large = filled(program, 12288);
  KernelBody stray = [&](const replay::KernelLaunch&, bool replayed) {
    if (replayed) std::memset(replay::host_pointer(large.address), 1, 8);
    return 0U;
  };
  const auto kernel = std::make_shared<replay::Kernel>(replay::Kernel{.function = &stray});
  program.submit({.steps = {{replay::KernelLaunch{kernel}, 1}}});
  CHECK_THROWS_AS(program.finish(), replay::Corruption);
}

TEST_CASE("a GPU that never becomes idle leaves the launches unmeasured") {
  const auto script = [](SimulatedProgram& program) {
    const Span data = filled(program, 64);
    program.launch(Access::direct, data.address);
    program.gpu.stuck = true;
    program.free(program.allocate(8));
    program.launch(Access::direct, data.address);
  };
  compare(roomy, recorder_settings, script, [](const SimulatedProgram& program) {
    REQUIRE(program.skipped.size() == 2);
    for (const auto& launch : program.skipped) CHECK(launch.code == "gpu_busy");
  });
}

TEST_CASE("without cache control a window starts with the previous launch's memory in L2") {
  replay::Settings warm = recorder_settings;
  warm.cold_cache = false;
  Span input;
  const auto script = [&](SimulatedProgram& program) {
    input = filled(program, 512);
    program.launch(Access::direct, input.address, false);
    program.launch(Access::direct, input.address);
  };
  compare(roomy, warm, script, [&](const SimulatedProgram& program) {
    CHECK(program.measured.at(0).cache == "as_left");
    CHECK(program.gpu.loaded_into_l2.at(0).address == input.address);
    CHECK(program.gpu.loaded_into_l2.size() == MemoryGpu::passes);
  });
}

TEST_CASE("source lines take two more passes and go to the launch they belong to") {
  replay::Settings with_source = recorder_settings;
  with_source.source = true;
  const auto script = [](SimulatedProgram& program) {
    const Span data = filled(program, 64);
    for (const bool selected : {true, false, true})
      program.launch(Access::direct, data.address, selected);
  };
  compare(roomy, with_source, script, [](const SimulatedProgram& program) {
    REQUIRE(program.measured.size() == 2);
    for (const auto& launch : program.measured) {
      CHECK(launch.passes == MemoryGpu::passes + 2);
      CHECK(launch.dropped_samples == 7);
      REQUIRE(launch.code.size() == 2);
      for (const auto& profile : launch.code)
        CHECK(profile.instructions.at(0).offset == program.true_digests.at(launch.sequence));
    }
  });
}

TEST_CASE("instructions are not counted for many launches of a kernel, or for a long one") {
  replay::Settings with_source = recorder_settings;
  with_source.source = true;
  const bool too_long = GENERATE(false, true);
  if (too_long) with_source.idle_deadline_s = 1e-9;
  const auto script = [](SimulatedProgram& program) {
    const Span data = filled(program, 64);
    for (int launch = 0; launch < 6; ++launch) program.launch(Access::direct, data.address, true);
  };
  compare(roomy, with_source, script, [&](const SimulatedProgram& program) {
    REQUIRE(program.measured.size() == 6);
    for (std::size_t i = 0; i < 6; ++i) {
      const bool counted = i < 4 && !too_long;
      CHECK(program.measured[i].code.size() == (counted ? 2 : 1));
      CHECK(program.measured[i].no_counts_reason.has_value() != counted);
    }
  });
}

}  // namespace
}  // namespace kanalyze::test
