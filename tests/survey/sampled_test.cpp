// The fit, on seeded synthetic timelines with known rates, and on a real recording.
#include <algorithm>
#include <cmath>
#include <random>

#include "analysis/sampled/attribute.hpp"
#include "analysis/survey/summarize.hpp"
#include "model/sampled_fields.hpp"
#include "run/sampling/sampler/pace.hpp"
#include "run/sampling/session.hpp"
#include "support/catch.hpp"
#include "support/paths.hpp"

using namespace kanalyze;
using activity::Event;

namespace {

constexpr std::int64_t microseconds = 1000, ms = 1000 * microseconds, origin_ns = 1000 * ms;
constexpr double dram_bytes_per_ns = 3000;

Report attributed(const activity::Run& run, const std::map<std::string, GpuSamples>& samples,
                  std::int64_t processes = 1) {
  Report report{.devices = run.devices, .survey = analysis::summarize(run)};
  analysis::attribute_samples(report, run, analysis::Grouping(run, *report.survey), samples,
                              {{.most_processes = processes}});
  return report;
}

struct Kernel {
  std::string name;
  std::int64_t duration_ns;
  double sm_pct, dram_pct;
  double active = 1;  ///< It does all its work in this first part of its time.
};

/// One GPU on which kernels run at known rates.
class SyntheticGpu {
 public:
  explicit SyntheticGpu(unsigned seed) : random_(seed) {}

  /// Returns its end. The trace lacks it unless it is `ours`.
  std::int64_t launch(const Kernel& kernel, std::int64_t start_ns, bool ours = true) {
    const auto duration_ns = std::llround(static_cast<double>(kernel.duration_ns) * noise(0.02));
    launches_.push_back({kernel, start_ns, start_ns + duration_ns, ours});
    return start_ns + duration_ns;
  }

  void repeat(const std::vector<Kernel>& model_step, std::int64_t from_ns, std::int64_t to_ns) {
    while (from_ns < to_ns) {
      for (const Kernel& kernel : model_step)
        from_ns = launch(kernel, from_ns) + (2 * microseconds);
    }
  }

  /// Call after the launches.
  void sample(std::int64_t from_ns, std::int64_t to_ns, std::int32_t interval_ns) {
    const std::size_t first = samples.size();
    const std::int64_t count = (to_ns - from_ns) / interval_ns;
    ++turn_;
    for (std::int64_t i = 0; i < count; ++i) {
      samples.push_back(
          {from_ns + (i * interval_ns), from_ns + ((i + 1) * interval_ns), interval_ns, turn_});
    }
    for (const auto& [kernel, start_ns, end_ns, ours] : launches_) {
      const std::int64_t done_ns =
          start_ns + std::llround(kernel.active * static_cast<double>(end_ns - start_ns));
      const double level = noise(0.02) / kernel.active;
      for (auto i = std::max<std::int64_t>(0, (start_ns - from_ns) / interval_ns); i < count; ++i) {
        CounterSample& sample = samples[first + i];
        const std::int64_t ns =
            std::min(done_ns, sample.end_ns) - std::max(start_ns, sample.start_ns);
        if (ns <= 0) break;
        const double share = level * static_cast<double>(ns) / interval_ns;
        sample.values[Signal::issue] += static_cast<float>(share * kernel.sm_pct);
        sample.values[Signal::dram_read] +=
            static_cast<float>(share * kernel.dram_pct * dram_bytes_per_ns / 100);
        sample.values[Signal::warps] += static_cast<float>(40 * share * kernel.active);
      }
    }
  }

  Report report(std::int64_t processes = 1) {
    std::ranges::sort(launches_, {}, &Launched::start_ns);
    activity::Process process{
        .devices = {{0, 0}}, .finished = true, .shapes = {{{1000, 1, 1}, {256, 1, 1}}}};
    std::vector<Event> events;
    for (const auto& [kernel, start_ns, end_ns, ours] : launches_) {
      if (!ours) continue;
      auto name = std::ranges::find(process.kernels, kernel.name);
      if (name == process.kernels.end()) name = process.kernels.insert(name, kernel.name);
      events.push_back({.name = static_cast<std::uint32_t>(name - process.kernels.begin()),
                        .start_ns = start_ns,
                        .end_ns = end_ns,
                        .shape = 1});
    }
    const activity::Run run{origin_ns,
                            launches_.back().end_ns,
                            {{.uuid = "synthetic", .sm_count = 100}},
                            {process},
                            [&](const auto& visit) {
                              for (const Event& event : events) visit(0, event);
                            }};
    SampleHeader header{.chip = {"synthetic"}, .dram_bytes_per_ns = dram_bytes_per_ns};
    header.collected.fill(true);
    const auto read = [this]() -> SampleStream {
      return [this, next = samples.begin()]() mutable {
        return next != samples.end() ? std::optional(*next++) : std::nullopt;
      };
    };
    return attributed(run, {{"synthetic", {header, read}}}, processes);
  }

  std::vector<CounterSample> samples;

 private:
  struct Launched {
    Kernel kernel;
    std::int64_t start_ns, end_ns;
    bool ours;
  };

  double noise(double deviation) { return std::normal_distribution(1.0, deviation)(random_); }

  std::mt19937 random_;
  std::vector<Launched> launches_;
  std::uint32_t turn_ = 0;
};

/// The heaviest group of that name and about that duration.
const Sampled& figures(const Report& report, std::string_view name, double duration_ns) {
  const auto& groups = report.survey->groups;
  const auto found = std::ranges::find_if(groups, [&](const SurveyGroup& group) {
    return group.kernel == name &&
           std::abs(group.total_ns / static_cast<double>(group.launches) / duration_ns - 1) < 0.2;
  });
  REQUIRE(found != groups.end());
  return found->sampled.value();
}

void check_rates(const Report& report, const Kernel& kernel, double most_points) {
  const Sampled& sampled = figures(report, kernel.name, static_cast<double>(kernel.duration_ns));
  CAPTURE(kernel.name, kernel.duration_ns, sampled.verdict.reason);
  REQUIRE((sampled.sm_pct && sampled.dram_pct));
  // Percentages are of replay's duration, which is 1.5 us longer.
  const double share =
      static_cast<double>(kernel.duration_ns) / static_cast<double>(kernel.duration_ns + 1500);
  CHECK(std::abs(*sampled.sm_pct - (share * kernel.sm_pct)) <=
        std::min(most_points, error_of(sampled, "sm_pct")));
  CHECK(std::abs(*sampled.dram_pct - (share * kernel.dram_pct)) <=
        std::min(most_points, error_of(sampled, "dram_pct")));
}

// The two products have one name and grid, as cuBLAS's do.
const std::vector<Kernel> model_step = {
    {"product", 238 * microseconds, 85, 12},    {"stream", 60 * microseconds, 10, 88},
    {"small", 8 * microseconds, 20, 5},         {"product", 1270 * microseconds, 60, 30},
    {"ragged", 90 * microseconds, 30, 20, 0.8}, {"brief", 14 * microseconds, 5, 60}};

}  // namespace

TEST_CASE("kernels shorter than a sample get their rates, within the bound") {
  SyntheticGpu gpu(GENERATE(1, 2, 3));
  gpu.repeat(model_step, origin_ns, origin_ns + (400 * ms));
  gpu.sample(origin_ns, origin_ns + (100 * ms), 20 * microseconds);
  gpu.sample(origin_ns + (200 * ms), origin_ns + (400 * ms), ms);
  const Report report = gpu.report();
  for (const Kernel& kernel : model_step)
    check_rates(report, kernel, kernel.duration_ns > 50 * microseconds ? 1 : 4);
  CHECK(report.warnings.empty());
  CHECK(figures(report, "product", 238e3).verdict.bound == "compute");
  CHECK(figures(report, "small", 8e3).verdict.bound == "latency");
  const Sampled& stream = figures(report, "stream", 60e3);
  CHECK(stream.verdict.limiter == "dram");
  CHECK(std::abs(stream.dram_read_bytes.value() / (0.88 * dram_bytes_per_ns * 60e3) - 1) < 0.02);
  CHECK_FALSE(stream.l2_pct);  // Its conversion is not known for this chip.
  CHECK_THAT(why_unknown(stream, "l2_pct"), ContainsSubstring("GH100"));
  CHECK(std::abs(report.survey->kernels.at(0).sampled.value().sm_pct.value() - 63.9) < 1);
  const GpuSampling& whole = report.sampling.at(0);
  CHECK(std::abs(whole.sm.mean_pct.value() - 59.1) < 1);
  CHECK(whole.sm.peak_pct > whole.sm.mean_pct);
  CHECK(std::abs(whole.fine_ns - 100e6) < 1e5);
}

TEST_CASE("lost and impossible samples are counted, and change no rate") {
  SyntheticGpu gpu(4);
  gpu.repeat(model_step, origin_ns, origin_ns + (100 * ms));
  gpu.sample(origin_ns, origin_ns + (100 * ms), 20 * microseconds);
  gpu.samples.erase(gpu.samples.begin() + 1000, gpu.samples.begin() + 1500);
  for (std::size_t i = 2001; i < 2100; i += 2) gpu.samples[i].values[Signal::issue] = 527;
  gpu.samples[3000].values[Signal::dram_read] = NAN;
  gpu.samples[3100].start_ns = 0;
  const Report report = gpu.report();
  for (const Kernel& kernel : model_step) check_rates(report, kernel, 4);
  CHECK(report.sampling.at(0).lost_ns == 10e6);
  CHECK(report.sampling.at(0).impossible_samples == 52);
  CHECK(report.warnings.at(0).code == "samples_lost");
}

TEST_CASE("kernels that overlap are told apart, unless they always run together") {
  const Kernel arithmetic{"arithmetic", 300 * microseconds, 55, 3},
      stream{"stream", 170 * microseconds, 8, 70};
  const bool together = GENERATE(false, true);
  SyntheticGpu gpu(5);
  for (std::int64_t at_ns = origin_ns; at_ns < origin_ns + (80 * ms); at_ns += 401 * microseconds) {
    gpu.launch(arithmetic, at_ns);
    if (together) gpu.launch({"stream", 300 * microseconds, 8, 70}, at_ns);
  }
  if (!together) gpu.repeat({stream}, origin_ns + (20 * ms), origin_ns + (100 * ms));
  together ? gpu.sample(origin_ns, origin_ns + (80 * ms), ms)
           : gpu.sample(origin_ns, origin_ns + (100 * ms), 20 * microseconds);
  const Report report = gpu.report();
  if (together) {
    const Sampled& sampled = figures(report, "arithmetic", 300e3);
    CHECK_FALSE(sampled.sm_pct);
    CHECK_FALSE(sampled.verdict.bound);
    CHECK_THAT(why_unknown(sampled, "sm_pct"), ContainsSubstring("beside other work"));
  } else {
    for (const Kernel& kernel : {arithmetic, stream}) check_rates(report, kernel, 1);
  }
}

TEST_CASE("what coarse samples cannot tell, and what no sample covers, is null with the reason") {
  SyntheticGpu gpu(6);
  gpu.repeat({{"long", 5 * ms, 70, 10}, {"blip", microseconds, 90, 90}}, origin_ns,
             origin_ns + (200 * ms));
  gpu.launch({"late", 100 * microseconds, 50, 50}, origin_ns + (300 * ms));
  gpu.sample(origin_ns, origin_ns + (200 * ms), ms);
  const Report report = gpu.report();
  check_rates(report, {"long", 5 * ms, 70, 10}, 1);
  for (const SampledField& field : sampled_fields)
    CHECK_FALSE(figures(report, "blip", 1e3).*field.member);
  CHECK_THAT(figures(report, "blip", 1e3).verdict.reason, ContainsSubstring("neighbours"));
  CHECK_THAT(figures(report, "late", 100e3).verdict.reason, ContainsSubstring("no sample"));
}

TEST_CASE("a long kernel shows its tail, and a burst in one phase does not skew its mean") {
  SyntheticGpu gpu(7);
  const Kernel kernel{"solver", 400 * ms, 45, 15, 0.75};
  gpu.launch(kernel, origin_ns);
  gpu.sample(origin_ns, origin_ns + (40 * ms), 20 * microseconds);
  gpu.sample(origin_ns + (40 * ms), origin_ns + (450 * ms), ms);
  const Report report = gpu.report();
  check_rates(report, kernel, 2);
  const Sampled& sampled = figures(report, "solver", 400e6);
  CHECK(std::abs(sampled.tail_pct.value() - 25) < 2);
  const auto& course = sampled.inside.value().values.at("sm_pct");
  CHECK(std::abs(course.at(10).value() - 60) < 4);
  CHECK(course.back() == 0);
}

TEST_CASE("a phase that starts late in a long run is kept, and the timeline stays small") {
  SyntheticGpu gpu(8);
  const Kernel usual{"usual", 20 * ms, 70, 10}, rare{"rare", 20 * ms, 10, 70};
  gpu.repeat({usual}, origin_ns, origin_ns + (20'000 * ms));
  gpu.repeat({rare}, origin_ns + (20'100 * ms), origin_ns + (20'300 * ms));
  gpu.repeat({usual}, origin_ns + (20'400 * ms), origin_ns + (30'000 * ms));
  gpu.sample(origin_ns, origin_ns + (30'000 * ms), ms);
  const Report report = gpu.report();
  for (const Kernel& kernel : {usual, rare}) check_rates(report, kernel, 1.5);
  CHECK(figures(report, "usual", 20e6).sampled_ns < 15e9);
  CHECK(report.sampling.at(0).timeline.groups.size() <= 2000);
}

TEST_CASE("work of another process is warned of") {
  SyntheticGpu gpu(9);
  gpu.repeat(model_step, origin_ns + (100 * ms), origin_ns + (150 * ms));
  gpu.launch({"theirs", 50 * ms, 50, 50}, origin_ns, false);
  gpu.sample(origin_ns, origin_ns + (150 * ms), 125 * microseconds);
  CHECK(gpu.report().warnings.at(0).code == "gpu_shared");
}

TEST_CASE("another process is warned of when the program leaves the GPU no idle time") {
  SyntheticGpu gpu(9);
  gpu.repeat(model_step, origin_ns, origin_ns + (150 * ms));
  gpu.sample(origin_ns, origin_ns + (150 * ms), 125 * microseconds);
  CHECK(gpu.report(1).warnings.empty());
  CHECK(gpu.report(2).warnings.at(0).code == "gpu_shared");
}

TEST_CASE("a pause between two intervals counts as the time before it") {
  SyntheticGpu gpu(10);
  gpu.launch({"early", ms, 50, 50}, origin_ns);
  gpu.repeat({{"steady", 10 * ms, 80, 10}}, origin_ns + (1000 * ms), origin_ns + (2000 * ms));
  gpu.sample(origin_ns, origin_ns + (1400 * ms), ms);
  gpu.sample(origin_ns + (1900 * ms), origin_ns + (2100 * ms), ms);
  const GpuSampling whole = gpu.report().sampling.at(0);
  CHECK(std::abs(whole.sm.mean_pct.value() - 40) < 2);
  CHECK(whole.lost_ns == 0);
  CHECK(std::ranges::count(whole.timeline.values.at("sm_pct"), Number()) == 1);
}

TEST_CASE("one burst of an H100 gives the bytes that known_traffic moves") {
  const auto folder = test::source_dir() / "tests/fixtures/sampled/known_traffic";
  const journal::Journals journals = journal::Reader(folder).finish();
  const Report report = attributed(journal::trace_of(journals), run::read_samples(folder));
  for (const auto& [name, duration_ns, mebibytes] :
       {std::tuple("read_words", 66e3, 192), std::tuple("read_words", 255e3, 768),
        std::tuple("three_phases", 1120e3, 1536)}) {
    const Sampled& sampled = figures(report, name, duration_ns);
    const double bytes = mebibytes * 1048576.0;
    CHECK(std::abs(sampled.dram_read_bytes.value() - bytes) <
          std::min(0.03 * bytes, error_of(sampled, "dram_read_bytes")));
    CHECK(sampled.dram_write_bytes < 0.01 * bytes);
  }
  CHECK(figures(report, "read_words", 255e3).verdict.limiter == "dram");
  CHECK(figures(report, "fp64_chain", 52e3).verdict.limiter == "fp64");
  CHECK(figures(report, "three_phases", 1120e3).tail_pct > 35);
}

TEST_CASE("bursts are spread over an hour, wait for work, and follow a change of phase") {
  run::Pace pace(0);
  std::vector<double> bursts_s;
  for (std::int64_t now_ns = 0; now_ns < 3'600'000 * ms;) {
    const run::Pace::Turn turn = pace.next(now_ns, true);
    REQUIRE(std::cmp_less(turn.duration_ns / turn.interval_ns, turn.room));
    if (turn.is_burst) bursts_s.push_back(static_cast<double>(now_ns) * 1e-9);
    // One sample stands for the whole turn.
    CounterSample sample{
        now_ns, now_ns + turn.duration_ns,
        turn.is_burst ? turn.interval_ns : static_cast<std::int32_t>(turn.duration_ns)};
    sample.values[Signal::issue] = now_ns < 60'000 * ms ? 0 : now_ns < 3'000'000 * ms ? 30 : 80;
    pace.see({&sample, 1});
    now_ns += turn.duration_ns;
  }
  CHECK(bursts_s.front() > 60);
  CHECK(bursts_s.front() < 61);
  CHECK(bursts_s.back() > 3560);
  CHECK(bursts_s.size() < 600);
  CHECK(*std::ranges::upper_bound(bursts_s, 3000) < 3001.5);
}
