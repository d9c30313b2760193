// The entry point that the driver calls while it initialises.
#include <cstdio>
#include <cstdlib>

#include "base/threads.hpp"
#include "inject/own_stack.hpp"
#include "inject/probes/counters/probe.hpp"
#include "inject/probes/origins/probe.hpp"
#include "inject/probes/step/probe.hpp"
#include "inject/probes/trace/probe.hpp"
#include "journal/codec.hpp"
#include "model/region.hpp"

namespace kanalyze::inject {
namespace {

void start(const char* plan_path) try {
  const QuietScope quiet;  // CUPTI starts threads.
  Core& core = *new Core(journal::read_plan(plan_path));
  std::vector<std::unique_ptr<Probe>> probes;
  const Plan& plan = core.plan();
  if (plan.origins || plan.await_instances || chooses_region(plan.options)) {
    core.sites = new Sites(plan, core.output());
    probes.push_back(origins_probe(core, *core.sites));
  }
  if (plan.trace) {
    auto* trace = new TraceProbe(core);
    probes.emplace_back(trace);
    if (plan.await_instances) probes.emplace_back(core.step = new StepProbe(core, *trace));
  }
  if (plan.counters) probes.push_back(counters_probe(core));
  core.start(std::move(probes));
} catch (const std::exception& error) {
  std::fprintf(stderr, "kanalyze: this process is not profiled: %s\n", error.what());
}

}  // namespace
}  // namespace kanalyze::inject

/// It always succeeds, so that the program runs on.
// NOLINTNEXTLINE(readability-identifier-naming): the driver looks for this name.
extern "C" int InitializeInjection() noexcept {
  using namespace kanalyze::inject;
  const char* plan_path = std::getenv(kanalyze::plan_variable);
  if (plan_path == nullptr || Core::current() != nullptr) return 1;
  const kanalyze::NoCancellation undisturbed;
  on_own_stack([&] { start(plan_path); });
  if (const Core* core = Core::current()) {
    for (const auto& probe : core->probes()) probe->started();
  }
  return 1;
}
