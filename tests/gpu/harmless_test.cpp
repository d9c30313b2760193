// Whatever a program does, replay changes none of its results and loses none of its launches.
#include <algorithm>
#include <cstdlib>

#include "gpu/profiled.hpp"

namespace kanalyze::test {
namespace {

const std::string device_kinds = "Plain Pool MappedRange GraphMade";
const std::string host_kinds = "Pinned LargePinned Registered HostPool HostRange";

void require_managed_memory() {
  if (std::getenv("KANALYZE_TEST_MANAGED") == nullptr) {
    skip("set KANALYZE_TEST_MANAGED=1 on a machine that may use managed memory");
  }
}

/// The program's results are right, and what went unmeasured was refused, not lost.
void check_unharmed(const Profiled& run) {
  CHECK(run.report.exit_code.value_or(-1) == 0);
  for (const Unmeasured& launch : run.report.unmeasured) {
    INFO(launch.kernel << " #" << launch.instance << ": " << launch.reason);
    CHECK(launch.code != "replay_failed");
    CHECK(launch.code != "lost");
  }
}

void check_none_unmatched(const Report& report) {
  for (const Launch& launch : report.launches) {
    INFO(launch.kernel << " #" << launch.instance);
    CHECK(launch.replay_matched.value_or(true));
  }
}

TEST_CASE("the samples of harmless replay are right when they run alone", "[shared][harmless]") {
  const Words commands = {"reaches " + device_kinds + " " + host_kinds,
                          "host_threads small_stack cancelled_thread status_word status_consumer",
                          "nested_launches"};
  for (const std::string& command : commands) {
    INFO(command);
    CHECK(run_on_gpu(sample_command(command)).status == 0);
  }
}

TEST_CASE("windows that outgrow the earlier ones lose no launch", "[shared][harmless]") {
  const Profiled run = profile_sample("lifetimes growing_windows");
  check_tracked(run);
  check_windowed(run.report);
}

TEST_CASE("each kind of device memory is measured and unharmed in each way of reaching it",
          "[shared][harmless][reaches]") {
  const Profiled run = profile_sample("reaches " + device_kinds);
  check_tracked(run);
  check_none_unmatched(run.report);
  CHECK(launches_of(run.report, "from_texture<Plain>").size() == 2);
}

TEST_CASE("each kind of host memory is measured and unharmed in each way of reaching it",
          "[shared][harmless][reaches]") {
  const Profiled run = profile_sample("reaches " + host_kinds);
  Words disguised;
  for (const std::string& kind : split(host_kinds)) {
    disguised = join(disguised, {"disguised<" + kind + ">", "flag_hidden<" + kind + ">"});
  }
  check_tracked(run, disguised);
  check_none_unmatched(run.report);
  CHECK(launches_of(run.report, "from_texture<Pinned>").size() == 2);
  for (const Unmeasured& launch : run.report.unmeasured) {
    INFO(launch.kernel << ": " << launch.reason);
    CHECK(launch.code == "unsaved_write");
    CHECK(launch.instance == 1);
  }
}

TEST_CASE("managed memory is unharmed in each way of reaching it", "[shared][harmless][managed]") {
  require_managed_memory();
  const Profiled run = profile_sample("reaches Managed");
  check_tracked(run, {"disguised<Managed>", "flag_hidden<Managed>"});
  check_unharmed(run);
}

TEST_CASE("a host thread keeps its writes to managed memory", "[timing][harmless][managed]") {
  require_managed_memory();
  const Profiled run = profile_sample("host_threads managed_neighbour");
  check_unharmed(run);
  CHECK(run.report.launches.size() + run.report.unmeasured.size() == 3);
}

TEST_CASE("the host and kernels and a consumer thread can share a pinned status word",
          "[shared][harmless]") {
  const Profiled run = profile_sample("host_threads status_word status_consumer");
  check_tracked(run, {"post_status"});
  check_unharmed(run);
  check_none_unmatched(run.report);
}

TEST_CASE("writes through a table into a full card are measured and unharmed", "[full][harmless]") {
  const Profiled run = profile_sample("memory_kinds large_table", "-k update_layer");
  check_tracked(run);
  check_windowed(run.report);
}

TEST_CASE("a thread with a small stack or a pending cancellation can launch in every mode",
          "[shared][harmless]") {
  const std::string mode = GENERATE("", "--set quick", "--replay-mode kernel");
  INFO("options " << mode);
  // The count is reached in the cancelled thread's last launch, which thus ends the window.
  const Profiled run = profile_sample("host_threads small_stack cancelled_thread", mode + " -c 5");
  CHECK(run.outcome.status == 0);
  const std::size_t refused = mode.ends_with("kernel") ? 2 : 0;
  CHECK(run.report.launches.size() == 5 - refused);
  CHECK(std::ranges::count(run.report.unmeasured, "small_stack", &Unmeasured::code) ==
        std::ptrdiff_t(refused));
  if (mode.empty()) check_announced(run);
}

TEST_CASE("kernels that launch kernels are listed and never hang or go wrong",
          "[shared][harmless]") {
  const std::string mode = GENERATE("", "--replay-mode kernel", "--set quick");
  INFO("options " << mode);
  const Profiled run = profile_sample("nested_launches", mode + " --timeout 30");
  check_unharmed(run);
  const auto listed = unmeasured_of(run.report, "parent");
  for (const Unmeasured& launch : listed) CHECK(launch.code == "nested_launch");
  // A live pass repeats nothing, so it may measure them.
  const bool live = mode == "--set quick";
  const std::size_t measured = live ? launches_of(run.report, "parent").size() : 0;
  CHECK(static_cast<double>(listed.size() + measured) == printed(run.outcome, "parent_launches"));
  if (!live) check_announced(run, {"update<BetweenNesting>"});
}

TEST_CASE("a kernel that is not selected prints once in a stream and in a graph",
          "[shared][harmless][printf]") {
  const Profiled run = profile_sample("waiting printf_between printf_in_graph", "-k AroundPrintf");
  check_tracked(run, {"update<AroundPrintf>"});
  // In the graph, the selected kernels could only be repeated together with the one that prints.
  CHECK(run.report.launches.size() == 4);
  CHECK(std::ranges::count(run.report.unmeasured, "graph_not_replayable", &Unmeasured::code) == 4);
  // Each scenario launches it twice.
  CHECK(std::ranges::count(split(run.outcome.out), "hello") == 4);
}

}  // namespace
}  // namespace kanalyze::test
