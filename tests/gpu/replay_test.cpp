// Window replay leaves the program's results alone, and replays from the right state.
#include <csignal>

#include "gpu/profiled.hpp"

namespace kanalyze::test {
namespace {

const std::string memory_kinds =
    "plain pitched pool mapped_range mapped_host registered_host device_variable "
    "constant_variable linked through_constant disguised";
const std::string interleavings = "streams threads pinned_writer copies shaped_copies";

void check_all_in_windows(const Profiled& run, const Words& may_be_unmeasured = {}) {
  check_tracked(run, may_be_unmeasured);
  check_windowed(run.report);
}

// Results are compared with the CPU's, so this is what makes them equal to an unprofiled run's.
TEST_CASE("the replay samples agree with the CPU when they run alone", "[shared][replay]") {
  for (const std::string& command :
       {"memory_kinds " + memory_kinds, "interleavings pinned_neighbour " + interleavings,
        std::string("lifetimes frees reset open_window")}) {
    const Outcome outcome = run_on_gpu(sample_command(command));
    CHECK(outcome.status == 0);
    CHECK_THAT(outcome.out, ContainsSubstring("checksum"));
  }
}

TEST_CASE("every kind of memory survives replay however it is reached", "[shared][replay]") {
  check_all_in_windows(profile_sample("memory_kinds " + memory_kinds));
}

TEST_CASE("every kind of memory survives replay on a nearly full card", "[full][replay]") {
  const Profiled run = profile_sample("memory_kinds --fill-card " + memory_kinds);
  check_all_in_windows(run, {"update_through_disguise"});
  // The first write through the hidden pointer is found by hash, and saved from then on.
  for (const Unmeasured& launch : run.report.unmeasured) {
    CHECK(launch.code == "unsaved_write");
    CHECK(launch.instance == 1);
  }
}

TEST_CASE("streams and threads and copies survive replay", "[shared][replay]") {
  check_all_in_windows(profile_sample("interleavings " + interleavings));
}

TEST_CASE("streams and threads and copies survive replay on a nearly full card", "[full][replay]") {
  check_all_in_windows(profile_sample("interleavings --fill-card " + interleavings));
}

TEST_CASE("a host thread keeps its writes to a pinned allocation that a kernel shares",
          "[shared][replay]") {
  check_tracked(profile_sample("interleavings pinned_neighbour streams"), {"update<SharingPages>"});
}

TEST_CASE("a thread that writes rarely or polls for a signal sees no replay", "[timing][replay]") {
  const Profiled run = profile_sample("host_threads slow_neighbour doorbell");
  CHECK(run.report.exit_code.value_or(-1) == 0);
  CHECK(unmeasured_of(run.report, "count_slowly").size() == 3);
  CHECK(unmeasured_of(run.report, "ring").size() == 1);
  for (const Unmeasured& launch : run.report.unmeasured) CHECK(launch.code == "foreign_memory");
}

TEST_CASE("kernel replay is refused while a host thread writes pinned memory", "[timing][replay]") {
  const Profiled run =
      profile_sample("interleavings pinned_writer streams", "--replay-mode kernel -c 4");
  CHECK(run.outcome.status == 0);
  CHECK(run.report.launches.size() == 1);
  CHECK(run.report.unmeasured.size() == 3);
  for (const Unmeasured& launch : run.report.unmeasured) CHECK(launch.code == "foreign_memory");
}

TEST_CASE("frees and a device reset and a return from main lose no launch", "[shared][replay]") {
  check_all_in_windows(profile_sample("lifetimes frees reset open_window"));
}

TEST_CASE("frees and a device reset and a greedy allocation succeed on a nearly full card",
          "[full][replay]") {
  check_tracked(profile_sample("lifetimes --fill-card frees reset greed"), {"update<DuringGreed>"});
}

TEST_CASE("the program can allocate all free memory while a window is open", "[full][replay]") {
  check_tracked(profile_sample("lifetimes greed"), {"update<DuringGreed>"});
}

TEST_CASE("an allocation too large to copy on the card spills to the host", "[full][spill]") {
  check_all_in_windows(profile_sample("memory_kinds --fill-card oversized"));
}

TEST_CASE("an allocation over the spill limit is refused with the remedy", "[full][spill]") {
  const Profiled run = profile_sample("memory_kinds --fill-card oversized", "--spill-limit 1M");
  CHECK(run.outcome.status == 125);
  CHECK(run.report.exit_code.value_or(-1) == 0);
  CHECK(run.report.unmeasured.size() == 2);
  for (const Unmeasured& launch : run.report.unmeasured) {
    CHECK(launch.code == "too_large");
    CHECK_THAT(launch.reason, ContainsSubstring("--spill-limit"));
  }
}

TEST_CASE("what a window cannot save goes to kernel replay or is listed with the reason",
          "[shared][replay]") {
  const Profiled run =
      profile_sample("special_memory ordinary surface exported disguised_host device_heap");
  check_tracked(run, {"update<Exported>", "update_disguised_host"});
  CHECK(only_launch(run.report, "Ordinary").replay == "window");
  CHECK(only_launch(run.report, "update_surface").replay == "kernel");
  CHECK_THAT(value(only_launch(run.report, "update_surface").replay_reason),
             ContainsSubstring("surfaces"));
  CHECK(only_launch(run.report, "AfterSurface").replay == "window");
  for (const Launch& launch : launches_of(run.report, "heap")) {
    CHECK(launch.replay == "kernel");
    CHECK_THAT(value(launch.replay_reason), ContainsSubstring("malloc"));
  }
  CHECK(only_launch(run.report, "update_disguised_host").instance == 2);
  CHECK(only_launch(run.report, "move_to_heap").instance == 2);
  REQUIRE(run.report.unmeasured.size() == 3);
  CHECK(run.report.unmeasured[0].code == "foreign_memory");
  CHECK(run.report.unmeasured[1].code == "unsaved_write");
  CHECK(run.report.unmeasured[2].code == "device_heap");
}

TEST_CASE("two contexts and memory that is freed while registered do no harm", "[shared][replay]") {
  check_all_in_windows(profile_sample("special_memory two_contexts forgotten_registration"));
}

TEST_CASE("registered memory survives replay through a pointer to before it", "[shared][replay]") {
  check_all_in_windows(profile_sample("special_memory one_based"));
}

TEST_CASE("each launch is replayed with the carve-out that it had", "[timing][replay]") {
  const Report report = profile_sample("special_memory carve_out").report;
  REQUIRE(report.launches.size() == 2);
  const double ratio =
      value(report.launches[0].duration_ns) / value(report.launches[1].duration_ns);
  show("duration with the smallest carve-out over that with the largest", ratio);
  CHECK(ratio > 1.5);
}

TEST_CASE("a replay leaves the limit on shared memory to the program", "[shared][replay]") {
  const Profiled run = profile_sample("special_memory shared_limit");
  CHECK(run.outcome.status == 0);
  CHECK(run.report.launches.size() == 3);
}

TEST_CASE("a window stays open between timing events or the report warns", "[shared][replay]") {
  const Profiled spared = profile_sample("special_memory timed", "-c 2");
  check_all_in_windows(spared);
  CHECK_FALSE(warns(spared.report, "timing_disturbed"));
  CHECK(warns(profile_sample("special_memory timed_across_free").report, "timing_disturbed"));
}

TEST_CASE("the quick set measures a graph's kernels between live launches", "[shared][quick]") {
  const Profiled run =
      profile_sample("known_answers launch_forms capture launch_forms", "--set quick");
  CHECK(run.outcome.status == 0);
  CHECK(run.report.unmeasured.empty());
  CHECK(launches_of(run.report, "update<Captured>").at(0).replay == "window");
  CHECK(launches_of(run.report, "update_cooperatively").at(0).replay == "none");
}

Profiled check_ending(const std::string& ending, int status) {
  Profiled run = profile_sample("lifetimes open_window " + ending);
  CHECK(run.outcome.status == status);
  CHECK(run.report.exit_code.value_or(-1) == status);
  CHECK_THAT(run.outcome.err, !ContainsSubstring("WRONG"));
  check_windowed(run.report);
  return run;
}

TEST_CASE("exit loses no launch", "[shared][endings]") { check_announced(check_ending("exit", 3)); }

TEST_CASE("_exit loses no launch", "[shared][endings]") {
  check_announced(check_ending("_exit", 4));
}

TEST_CASE("exec loses no launch", "[shared][endings]") {
  const Profiled run = check_ending("exec", 5);
  check_announced(run);
  CHECK_THAT(run.outcome.out, ContainsSubstring("replaced"));
}

TEST_CASE("a reset and each ending lose no launch of an open live pass",
          "[shared][endings][quick]") {
  const auto [ending, status] =
      GENERATE(table<std::string, int>({{"", 0}, {"exit", 3}, {"_exit", 4}, {"exec", 5}}));
  const Profiled run = profile_sample("lifetimes reset open_window " + ending, "--set quick");
  CHECK(run.outcome.status == status);
  CHECK(run.report.launches.size() == 8);
  for (const Launch& launch : run.report.launches) CHECK(value(launch.duration_ns) > 0);
}

TEST_CASE("_exit waits for a backlog and a replay that outlast the replay timeout",
          "[timing][endings]") {
  const std::string work = GENERATE("backlog", "graph_backlog");
  const Profiled run = profile_sample("lifetimes " + work + " _exit", "--replay-timeout 1");
  CHECK(run.outcome.status == 4);
  CHECK(run.report.launches.size() == 12);
  check_windowed(run.report);
}

TEST_CASE("a fatal signal loses only the open window and lists it", "[shared][endings]") {
  const Profiled run = check_ending("crash", 128 + SIGSEGV);
  check_announced(run, {"update<Late>"});
  CHECK(run.report.unmeasured.size() == 2);
  for (const Unmeasured& launch : run.report.unmeasured) CHECK(launch.code == "lost");
}

TEST_CASE("an interrupt keeps what was measured", "[shared][endings]") {
  check_announced(check_ending("interrupt_with_parent", 128 + SIGINT), {"update<Late>"});
}

}  // namespace
}  // namespace kanalyze::test
