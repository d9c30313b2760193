#include "inject/probes/counters/program/timing_events.hpp"
#include "inject/probes/counters/select/selector.hpp"
#include "inject/probes/origins/scopes.hpp"
#include "inject/probes/step/repetition.hpp"
#include "support/catch.hpp"

namespace kanalyze::inject {
namespace {

using Words = std::vector<std::string>;

/// A process whose kernels all match -k, but for "other".
struct Process {
  explicit Process(Plan its_plan) : plan(std::move(its_plan)) {}

  /// The selected launches as name and instance.
  Words launch(const Words& kernels, int device = 0) {
    Words selected;
    for (const auto& name : kernels) {
      if (const auto record = selector.consider(selector.tally(name), device)) {
        selected.push_back(name + std::to_string(record->instance));
      }
    }
    return selected;
  }

  Plan plan;
  std::vector<NvtxRange> ranges;
  std::vector<journal::Record> records;
  Selector selector{
      plan,
      {.name_matches = [](const std::string& name) { return name != "other"; },
       .open_ranges = [this] { return ranges; },
       .write = [this](const journal::Record& record) { records.push_back(record); }}};
};

Words labels(const std::vector<NvtxRange>& ranges) {
  Words result;
  for (const auto& range : ranges) result.push_back(range.label());
  return result;
}

TEST_CASE("skip and count apply to matching launches and instances to all") {
  Process process({.options = {.kernel_names = {"x"}, .launch_count = 2, .launch_skip = 1}});
  CHECK(process.launch({"a", "other", "b", "other"}) == Words{"b1"});
  CHECK_FALSE(process.selector.exhausted());
  CHECK(process.launch({"a", "a"}) == Words{"a2"});
  CHECK(process.selector.exhausted());
  REQUIRE(process.records.size() == 3);
  CHECK_FALSE(std::get<journal::Kernel>(process.records[1]).name_matches);
}

TEST_CASE("per-kernel counts never run out") {
  Process process({.options = {.launch_count = 1, .launch_skip = 1, .per_kernel = true}});
  CHECK(process.launch({"a", "b", "a", "a", "b"}) == Words{"a2", "b2"});
  CHECK_FALSE(process.selector.exhausted());
}

TEST_CASE("launches on other devices are not counted against the limit") {
  Process process({.options = {.launch_count = 2, .devices = {1, 3}}});
  CHECK(process.launch({"a", "a"}, 0).empty());
  CHECK(process.launch({"a"}, 1) == Words{"a3"});
  CHECK(process.launch({"a", "a"}, 3) == Words{"a4"});
}

TEST_CASE("a list of instances selects just those") {
  Process process({.instances = {{"a", {2, 3}}}});
  CHECK(process.launch({"a", "b", "a", "b", "a", "a"}) == Words{"a2", "a3"});
}

TEST_CASE("the program's start and stop calls count only on request") {
  Process obeying({.options = {.profile_from_start = false}});
  CHECK(obeying.launch({"a"}).empty());
  obeying.selector.set_profiling(true);
  CHECK(obeying.launch({"a"}) == Words{"a2"});
  Process ignoring({});
  ignoring.selector.set_profiling(false);
  CHECK(ignoring.launch({"a"}) == Words{"a1"});
}

TEST_CASE("an excluded range wins over an included one") {
  Process process({.options = {.nvtx_include = {"train"}, .nvtx_exclude = {"warmup"}}});
  CHECK(process.launch({"a"}).empty());
  process.ranges = {{"", "train"}};
  CHECK(process.launch({"a"}) == Words{"a2"});
  process.ranges.push_back({"", "warmup"});
  CHECK(process.launch({"a"}).empty());
}

TEST_CASE("range patterns take a domain and nesting and a trailing slash") {
  const std::vector<NvtxRange> ranges = {{"", "train"}, {"solver", "smooth"}, {"", "model/layer"}};
  for (const char* pattern : {"train", "train/", "smooth", "solver@smooth/", "train/smooth",
                              "model/layer", "train/model/layer/"}) {
    INFO(pattern);
    CHECK(nvtx_matches(pattern, ranges));
  }
  for (const char* pattern : {"trai", "training", "other@smooth", "smooth/train", "model"}) {
    INFO(pattern);
    CHECK_FALSE(nvtx_matches(pattern, ranges));
  }
}

TEST_CASE("a thread gets the main thread's ranges but not another worker's") {
  NvtxRanges ranges;
  constexpr NvtxRanges::Thread main = 1;
  CHECK(ranges.push(2, {"", "loader"}) == 0);
  CHECK(ranges.around(main, main).empty());
  CHECK(labels(ranges.around(3, main)) == Words{"loader"});
  const auto epoch = ranges.start({"app", "epoch"});
  ranges.push(main, {"", "backward"});
  ranges.push(3, {"", "op"});
  CHECK(labels(ranges.around(3, main)) == Words{"app@epoch", "backward", "op"});
  ranges.end(epoch);
  CHECK(ranges.pop(3, "") == 0);
  CHECK(ranges.pop(3, "") == -1);
  CHECK(labels(ranges.around(3, main)) == Words{"backward"});
}

TEST_CASE("a crowded process keeps the numbers of its layers but not of new steps") {
  journal::OriginTables tables;
  Scopes scopes(tables);
  for (int step = 0; step < 10; ++step) {
    if (step == 5) scopes.economise();
    for (int layer = 0; layer < 8; ++layer) {
      scopes.add_open(
          {{{"", "step " + std::to_string(step)}, {"", "layer " + std::to_string(layer)}}});
    }
  }
  CHECK(tables.range_lists.size() == std::size_t{6} * 8);
  CHECK(tables.range_lists.back() == Words{"step #", "layer 7"});
}

TEST_CASE("a loop counts as settled only once it waits and no longer allocates") {
  constexpr std::int64_t round_ns = 20'000'000;
  const auto first_question = [](bool waits, int allocating_rounds) {
    Repetition repetition;
    for (int round = 0; round < 1000; ++round) {
      const std::int64_t time_ns = (round + 1) * round_ns;
      if (round < allocating_rounds) repetition.allocated(1, time_ns);
      for (const std::uintptr_t kernel : {1, 2, 3}) {
        if (repetition.launches(kernel, time_ns)) return round;
      }
      if (waits) repetition.waited();
    }
    return -1;
  };
  CHECK(first_question(true, 0) == 4);
  CHECK(first_question(true, 200) == 201);
  CHECK(first_question(false, 0) == 50);
}

TEST_CASE("a region that has ended is asked about, ever more seldom") {
  constexpr std::int64_t second_ns = 1'000'000'000;
  Repetition repetition;
  CHECK_FALSE(repetition.stays_outside(5 * second_ns));  // It has yet to begin.
  repetition.launches(1, 10 * second_ns);
  std::vector<int> asked;
  for (int second = 10; second < 20; ++second) {
    if (repetition.stays_outside(second * second_ns)) asked.push_back(second);
  }
  CHECK(asked == std::vector{11, 12, 14, 18});
}

TEST_CASE("only a timed interval that includes an interruption counts as disturbed") {
  TimingEvents timing;
  const int start = 0;
  const int end = 0;
  timing.created(&start);
  timing.created(&end);
  timing.recorded(&start, 4);
  CHECK(timing.inside_interval());
  timing.recorded(&end, 4);
  CHECK_FALSE(timing.inside_interval());
  CHECK_FALSE(timing.read(&start, &end));
  timing.recorded(&end, 5);
  CHECK(timing.read(&start, &end));
}

}  // namespace
}  // namespace kanalyze::inject
