// Steps, the critical path and the program's findings. A prediction is checked against the same
// synthetic program with the change made.
#include <functional>
#include <random>

#include "analysis/survey/gains.hpp"
#include "journal/reader.hpp"
#include "support/catch.hpp"
#include "support/paths.hpp"
#include "survey/synthetic_program.hpp"

using namespace kanalyze;
using activity::Direction;
using Program = test::SyntheticProgram;

namespace {

constexpr double micros = 1000;

/// One step of a program, as it is or with the change made.
using Step = std::function<void(Program&, bool changed)>;

Survey survey_of(const Step& step, bool changed = false, int steps = 20) {
  Program program;
  for (int i = 0; i < steps; ++i) step(program, changed);
  program.synchronize();
  return program.survey({.pcie_bytes_per_s = 50e9 / 0.85});
}

double real_gain_ns(const Step& step, int steps = 20) {
  return survey_of(step, false, steps).steps.value().duration_ns -
         survey_of(step, true, steps).steps.value().duration_ns;
}

const SurveyKernel& kernel(const Survey& survey, const std::string& name) {
  const auto found = std::ranges::find(survey.kernels, name, &SurveyKernel::mangled);
  REQUIRE(found != survey.kernels.end());
  return *found;
}

std::vector<std::string> ids(const Survey& survey) {
  std::vector<std::string> listed;
  listed.reserve(survey.findings.size());
  for (const ProgramFinding& finding : survey.findings) listed.push_back(finding.id);
  return listed;
}

void model(Program& program, int layers) {
  for (const char* name : {"embed", "mask", "rotate"}) program.launch(name, 20);
  for (int layer = 0; layer < layers; ++layer) {
    for (const char* name : {"norm", "gemm", "attend", "gemm", "add"}) program.launch(name, 50);
  }
  for (const char* name : {"head", "loss"}) program.launch(name, 20);
}

}  // namespace

TEST_CASE("the step is the whole model and not its layer") {
  const int layers = GENERATE(2, 12, 80);
  const Survey survey = survey_of([&](Program& p, bool) { model(p, layers); }, false, 5);
  CHECK(survey.steps.value().launches == 5 + 5 * layers);
  CHECK(survey.steps->count == 5);
  CHECK(survey.steps->duration_ns == (5 * 21 + 5 * layers * 51) * micros);
  CHECK(survey.steps->verdict.bound == "kernels");
}

TEST_CASE("autotuning and a slow first step come before the steps") {
  Program program;
  for (program.block = 32; program.block <= 1024; program.block += 32) {
    for (int i = 0; i < 50; ++i) program.launch("flush", 60), program.launch("gemm", 50);
  }
  for (int step = 0; step < 11; ++step) {
    program.launch("load", 10);
    if (step == 0) program.host(500'000);
    model(program, 4), program.synchronize();
  }
  const Steps steps = program.survey().steps.value();
  CHECK(steps.launches == 26);
  CHECK(steps.count == 10);
  CHECK(steps.warm_up_steps == 1);
  CHECK(steps.before_launches == 3200 + 26);
  CHECK(steps.before_ns > 500'000 * micros);
}

TEST_CASE("a step of three kernels is found after a much longer autotuning") {
  Program program;
  for (program.block = 64; program.block <= 512; program.block *= 2) {
    for (int i = 0; i < 500; ++i) program.launch("flush", 200), program.launch("tuned", 160);
  }
  for (int i = 0; i < 30; ++i) {
    program.launch("tuned", 160), program.launch("gemm", 6000), program.launch("softmax", 80);
  }
  const Steps steps = program.survey().steps.value();
  CHECK(steps.launches == 3);
  CHECK(steps.count == 30);
}

TEST_CASE("output every so many steps or grids that vary do not lengthen the step") {
  const int period = GENERATE(10, 200);
  Program program;
  for (int step = 1; step <= 1000; ++step) {
    program.grid = step;
    for (const char* name : {"flux", "flux", "update"}) program.launch(name, 30);
    if (period == 10) program.synchronize();
    if (step % period == 0) program.launch("norm", 30), program.synchronize();
  }
  const Steps steps = program.survey().steps.value();
  CHECK(steps.launches == 3);
  CHECK(steps.count == Approx(1000).margin(1));
  CHECK(steps.duration_ns == (period == 10 ? 101 : 93) * micros);
}

TEST_CASE("a step is found where no kernel comes only once in it") {
  Step step;
  SECTION("bursts of two stages that end alike") {
    step = [](Program& p, bool) {
      for (int i = 0; i < 12; ++i) p.launch(i < 6 ? "x" : "z", 10), p.launch("update", 10);
    };
  }
  SECTION("one kernel from many lines") {
    step = [](Program& p, bool) {
      for (p.line = 1; p.line <= 24; ++p.line) p.launch("layer", 10);
    };
  }
  CHECK(survey_of(step).steps.value().launches == 24);
}

TEST_CASE("the order in which two threads happen to launch makes no longer step") {
  const double late_share = GENERATE(0.05, 0.2, 0.5);
  int found = 0;
  for (unsigned seed = 0; seed < 40; ++seed) {
    INFO("seed " << seed << ", share " << late_share);
    std::mt19937 random(seed);
    const Survey survey = survey_of(
        [&](Program& p, bool) {
          const unsigned first = std::bernoulli_distribution(late_share)(random) ? 2 : 1;
          for (const unsigned thread : {first, 3 - first}) {
            p.thread = thread, p.launch(thread == 1 ? "a" : "b", 800, 7 + thread);
          }
          for (p.thread = 1; p.thread <= 2; ++p.thread) p.synchronize();
        },
        false, 60);
    if (!survey.steps) continue;
    ++found;
    CHECK(survey.steps->launches == 2);
  }
  // Only rounds that keep their order count, and by chance under a third may.
  CHECK(found >= (late_share < 0.5 ? 40 : 36));
}

TEST_CASE("time outside the region is no part of a step") {
  const Survey survey =
      survey_of([](Program& p, bool) { p.launch("a", 100), p.synchronize(), p.pause(5000); });
  CHECK(survey.steps.value().duration_ns == 109 * micros);
  CHECK(survey.gpu_waits.at(0).total_ns == 19 * 9 * micros);
}

TEST_CASE("the queue that drains while top holds the program is not the host's time") {
  int step = 0;
  const Survey survey = survey_of(
      [&](Program& p, bool) {
        if (++step == 450) p.pause(1'000'000);
        for (const char* name : {"a", "b", "c", "d"}) p.launch(name, 1000);
      },
      false, 500);
  CHECK(survey.steps.value().verdict.bound == "kernels");
  CHECK(kernel(survey, "a").critical_ns.value() == Approx(500 * 1000 * micros));
  CHECK(kernel(survey, "a").shortening.value().step_ns.value()[1] ==
        Approx(500 * micros).epsilon(0.01));
}

TEST_CASE("a run that repeats nothing has no steps but a critical path") {
  Program program;
  for (int i = 0; i < 40; ++i) program.launch("k" + std::to_string(i), 100);
  const Survey survey = program.survey();
  CHECK_FALSE(survey.steps);
  CHECK(survey.unknown.contains("steps"));
  CHECK_FALSE(survey.groups.at(0).step_ns);
  CHECK(kernel(survey, "k3").critical_ns == 100 * micros);
  CHECK(kernel(survey, "k3").shortening.value().run_ns[1] == 50 * micros);
}

TEST_CASE("the passes of a sort are not steps") {
  CHECK_FALSE(survey_of([](Program& p, bool) { p.launch("pass", 1000); }, false, 8).steps);
}

TEST_CASE("a replay predicts what halving a kernel gains") {
  const auto forked = [](double other_us) {
    return [other_us](Program& p, bool half) {
      p.launch("fork", 20), p.order(7, 8);
      p.launch("a", half ? 200 : 400), p.launch("b", other_us, 8);
      p.order(8, 7), p.launch("join", 20);
    };
  };
  const auto with_host = [](double host_us) {
    return [host_us](Program& p, bool half) {
      p.launch("a", half ? 200 : 400), p.host(host_us), p.synchronize();
    };
  };
  Step step;
  double gain_us = 0;
  int steps = 20;
  SECTION("until another stream is the longer one") { step = forked(300), gain_us = 100; }
  SECTION("on the shorter stream") { step = forked(500); }
  SECTION("until the host is the slower one") { step = with_host(300), gain_us = 104; }
  SECTION("behind the host") { step = with_host(500); }
  SECTION("while a full queue holds the host up") {
    step = [](Program& p, bool half) { p.launch("a", half ? 20 : 40), p.host(25); };
    gain_us = 13, steps = 40'000;
  }
  SECTION("in a region that the host leaves before the kernel ends") {
    step = [](Program& p, bool half) {
      p.launch("a", half ? 200 : 400), p.host(300), p.pause(900);
    };
    gain_us = 103;
  }
  SECTION("on a thread that the main one waits for") {
    step = [](Program& p, bool half) {
      p.thread = 2, p.launch("a", half ? 200 : 400), p.synchronize();
      p.thread = 1, p.host(100), p.launch("b", 50), p.host(100);
    };
    gain_us = 200;
  }
  CHECK(real_gain_ns(step, steps) == Approx(gain_us * micros).margin(2 * micros));
  const Survey survey = survey_of(step, false, steps);
  const Shortening& curve = kernel(survey, "a").shortening.value();
  CHECK(curve.step_ns.value()[1] == Approx(gain_us * micros).margin(2 * micros));
  CHECK(curve.run_ns[1] ==
        Approx(gain_us * micros * steps).epsilon(0.15).margin(2 * micros * steps));
  CHECK((kernel(survey, "a").critical_ns > 0) == (gain_us > 0));
}

TEST_CASE("recorded runs predict the gains that their changed programs showed") {
  using Case = std::tuple<std::string, double, double>;
  const auto [name, measured_us, error] =
      GENERATE(Case{"default_stream", 129.7, 0.05}, Case{"pipeline", 92.2, 0.25},
               Case{"two_threads", 210.7, 0.15});
  INFO(name);
  const Survey survey = test::survey_with_steps(
      journal::trace_of(journal::Reader(test::fixture("steps") / name).finish()));
  const Shortening& curve = kernel(survey, "_Z7changedPfi").shortening.value();
  CHECK(curve.step_ns.value()[1] == Approx(measured_us * micros).epsilon(error));
}

TEST_CASE("a dependent launch is not charged for waiting") {
  const Survey survey = survey_of([](Program& p, bool) {
    p.launch("producer", 700), p.launch("consumer", 2), p.start_early(690);
  });
  CHECK(kernel(survey, "consumer").mean_ns == 3 * micros);
  CHECK(kernel(survey, "producer").kernel_time_pct > 99);
  CHECK(kernel(survey, "producer").critical_ns == 20 * 700 * micros);
}

TEST_CASE("a kernel behind the host is slack and the wait names the host's lines") {
  const Survey survey = survey_of([](Program& p, bool) {
    p.line = 1, p.launch("a", 100);
    p.line = 2, p.launch("b", 100), p.host(1000);
  });
  const Steps& steps = survey.steps.value();
  CHECK(steps.verdict.bound == "host");
  CHECK(steps.power.slack_ns == 200 * micros);
  CHECK(steps.power.idle_ns == 806 * micros);
  CHECK(steps.power.unknown.contains("memory_bound_ns"));
  const GpuWait& wait = survey.gpu_waits.at(0);
  CHECK(wait.count == 19);
  CHECK_FALSE(wait.call);
  CHECK(wait.after.value().line == 2);
  CHECK(wait.origin.value().line == 1);
  CHECK(survey.findings.empty());
}

TEST_CASE("one slow step does not make a wait longer than the usual step") {
  int step = 0;
  const Survey survey = survey_of([&](Program& p, bool) {
    p.line = 1, p.launch("a", 100);
    p.line = 2, p.launch("b", 100), p.host(++step == 15 ? 1'000'000 : 1000);
  });
  CHECK(survey.gpu_waits.at(0).step_ns.value() == Approx(806 * micros).epsilon(0.06));
}

TEST_CASE("each flaw of a program is found with its line and its gain") {
  Step step;
  std::string id;
  SECTION("a needless wait") {
    id = "needless_sync";
    step = [](Program& p, bool mended) {
      p.line = 1, p.launch("a", 300), p.line = 2;
      if (!mended) p.synchronize();
      p.host(200);
    };
  }
  SECTION("a value that is read back") {
    id = "read_back";
    step = [bytes = GENERATE(4, 8192)](Program& p, bool mended) {
      p.line = 1, p.launch("a", 300), p.line = 2;
      if (!mended) p.copy(Direction::device_to_host, bytes, 2, true);
      p.host(200);
    };
  }
  SECTION("a pageable copy") {
    id = "pageable_copy";
    step = [](Program& p, bool mended) {
      p.line = 2, p.copy(Direction::host_to_device, 10'000'000, mended ? 200 : 1000, !mended);
      p.line = 1, p.launch("a", 300);
    };
  }
  SECTION("an allocation") {
    id = "allocation_in_step";
    step = [](Program& p, bool mended) {
      p.line = 2, p.allocate(mended ? 0 : 500);
      p.line = 1, p.launch("a", 300);
    };
  }
  SECTION("PyTorch's elementwise kernels, beside the host's own work in a region") {
    id = "fusable_chain";
    step = [](Program& p, bool mended) {
      p.line = 2, p.launch("at::elementwise_kernel<exp, std::array<char*, 2ul>>", 2000);
      if (!mended) p.launch("at::elementwise_kernel<neg, std::array<char*, 2ul>>", 2000);
      p.host(3000), p.pause(500);
    };
  }
  SECTION("elementwise kernels in a row") {
    id = "fusable_chain";
    step = [](Program& p, bool mended) {
      p.line = 1, p.launch("gemm", 300), p.line = 2;
      p.launch("elementwise_kernel<exp, std::array<char*, 2ul>>", 100);
      if (!mended) p.launch("elementwise_kernel<neg, std::array<char*, 2ul>>", 100);
    };
  }
  const Survey survey = survey_of(step);
  REQUIRE(ids(survey) == std::vector{id});
  CHECK(survey.findings[0].origin.value().line == 2);
  CHECK(survey.findings[0].saved_ns.value() == Approx(real_gain_ns(step)).epsilon(0.03));
  CHECK(std::ranges::count(ids(survey_of(step, true)), id) == 0);
}

TEST_CASE("a graph is advised for short launches only") {
  const auto loop = [](double kernel_us) {
    return survey_of([=](Program& p, bool) {
      for (const char* name : {"a", "b", "c", "d"}) p.host(17), p.launch(name, kernel_us);
    });
  };
  REQUIRE(ids(loop(4)) == std::vector<std::string>{"launch_bound"});
  // Of the 20 us from one launch to the next, half of the 3 us call is taken to be the tracing.
  CHECK(loop(4).findings[0].speedup.value() == Approx(18.5 / 4).epsilon(0.02));
  CHECK(loop(4).findings[0].saved_ns.value() == Approx(4 * (18.5 - 4) * micros).epsilon(0.02));
  CHECK(loop(100).findings.empty());
}

TEST_CASE("a host that is slower only by the cost of tracing is said to be close") {
  const double host_us = GENERATE(3.5, 4.5);
  const Survey survey =
      survey_of([=](Program& p, bool) { p.host(host_us), p.launch("a", 4); }, false, 200);
  const SurveyVerdict& verdict = survey.steps.value().verdict;
  CHECK(verdict.bound == "host");
  CHECK((verdict.reason.find("kernels may set the pace") != std::string::npos) == (host_us < 4));
}

TEST_CASE("a wait is not needless when data comes back or it orders two streams") {
  const bool reads = GENERATE(true, false);
  const Survey survey = survey_of([&](Program& p, bool) {
    p.host(200), p.launch("a", 300), p.synchronize();
    if (reads) return p.copy(Direction::device_to_host, 100'000, 10, true);
    p.host(200), p.launch("b", 300, 8), p.synchronize();
  });
  CHECK(survey.findings.empty());
}

TEST_CASE("a step's energy is its time at the power between the counter's updates") {
  Program program;
  for (int i = 0; i < 100; ++i) program.launch("a", 9999);
  analysis::Board board{.resolution_ns = 1e8};
  for (std::int64_t tick = 0; tick < 12; ++tick) {
    board.updates.push_back({tick * 100'000'000, 8'000'000, 30.0 * tick, 1.98e9});
  }
  const StepPower power = program.survey(board).steps.value().power;
  CHECK(power.mean_power_w.value() == Approx(300));
  CHECK(power.energy_j.value() == Approx(3));
  CHECK(power.error_pct.value() == Approx(1));

  board.updates[2].uncertain_ns = 600'000'000;
  CHECK(program.survey(board).steps.value().power.unknown.at("energy_j").find("too seldom") !=
        std::string::npos);

  board.updates.resize(3);
  const StepPower brief = program.survey(board).steps.value().power;
  CHECK_FALSE(brief.energy_j);
  CHECK(brief.unknown.at("energy_j").find("every 100 ms") != std::string::npos);
}

TEST_CASE("a kernel's gain follows its replay and not its share of the time") {
  Report report;
  report.survey =
      survey_of([](Program& p, bool) { p.launch("a", 400), p.host(300), p.synchronize(); });
  report.survey->kernels[0].representatives = {{1, 400 * micros, 100}};
  report.launches = {{.mangled = "a",
                      .instance = 1,
                      .duration_ns = 400 * micros,
                      .findings = {{.id = "divergence", .estimated_speedup = 3}}}};
  const Gain gain = analysis::rank_gains(report).at(0);
  CHECK(gain.step_saved_ns.value() == Approx(104 * micros));
  CHECK(gain.step_speedup.value() == Approx(409.0 / 305));
  CHECK(gain.saved_ns == Approx(20 * 104 * micros));
}
