// What the library makes of driver calls and cubins.
#include <cupti.h>

#include <algorithm>

#include "inject/calls.hpp"
#include "inject/collect/hotspots.hpp"
#include "inject/program/cubin.hpp"
#include "support/catch.hpp"
#include "support/paths.hpp"

namespace kanalyze::inject {
namespace {

std::string cubin_for(const std::string& architecture) {
  return test::read_file(test::build_dir() / "tests" / ("module_" + architecture + ".cubin"));
}

TEST_CASE("a call that is not known to be harmless ends the window") {
  for (const char* name : {"cuLaunchHostFunc", "cuStreamAddCallback", "cuStreamWaitValue32_v2",
                           "cuStreamBatchMemOp_v2_ptsz", "cuLaunchGrid", "cuGraphicsMapResources",
                           "cuModuleUnload", "cuSomethingNew"}) {
    INFO(name);
    CHECK(call_type(name).effect == Effect::ends_all);
  }
  for (const char* name : {"cuMemFree_v2", "cuMemFreeAsync_ptsz", "cuMemcpyHtoA_v2",
                           "cuMemcpyBatchAsync_v2", "cuIpcGetMemHandle"}) {
    INFO(name);
    CHECK(call_type(name).effect == Effect::ends_window);
  }
  CHECK(call_type("cuStreamSynchronize_ptsz").ignored());
  CHECK(call_type("cuGraphAddKernelNode_v2").ignored());
  CHECK(call_type("cuGraphLaunch_ptsz").effect == Effect::graph_launch);
  CHECK(call_type("cuFuncSetAttribute").effect == Effect::reads);
  for (const char* name : {"cuMemGetInfo_v2", "cuStreamBeginCapture_v2_ptsz"}) {
    INFO(name);
    REQUIRE(call_type(name).effect == Effect::allocates);
    CHECK(call_type(name).bytes({}) == SIZE_MAX);
  }
}

TEST_CASE("a copy on stream 0 of a per-thread call is followed on that thread's stream") {
  const CallType type = call_type("cuMemcpyHtoDAsync_v2_ptsz");
  const int source = 0;
  const cuMemcpyHtoDAsync_v2_params params{0x7000, &source, 4, nullptr};
  const auto submission = type.transfer({.params = &params, .per_thread = type.per_thread});
  REQUIRE(submission);
  CHECK(submission->stream == CU_STREAM_PER_THREAD);
  CHECK_FALSE(submission->synchronous);
  CHECK(std::get<replay::Copy>(submission->steps.at(0).operation).from.address ==
        replay::address_of(&source));
}

TEST_CASE("a recorded launch keeps its arguments and cluster and loses its events") {
  const auto kernel =
      std::make_shared<replay::Kernel>(replay::Kernel{.parameters = {{0, 4}, {8, 8}}});
  std::uint32_t count = 7;
  std::uint64_t pointer = 0x7f0000001000;
  std::array<void*, 2> parameters = {&count, &pointer};
  std::array<CUlaunchAttribute, 2> attributes = {{{.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT},
                                                  {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION}}};
  attributes[1].value.clusterDim = {2, 1, 1};
  const auto launch = to_launch(
      {.config = {.attrs = attributes.data(), .numAttrs = 2}, .parameters = parameters.data()},
      kernel);
  CHECK(launch.arguments.size() == 16);
  CHECK(launch.arguments[0] == std::byte{7});
  CHECK(launch.arguments[9] == std::byte{0x10});
  CHECK(launch.cluster == Dim3{2, 1, 1});
  REQUIRE(launch_attributes(launch).size() == 1);
  CHECK(launch_attributes(launch)[0].id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION);
}

TEST_CASE("a cubin tells its variables and which kernels print or allocate") {
  const std::string architecture = GENERATE("75", "90", "100");
  INFO("sm_" << architecture);
  CubinFacts facts = read_cubin(cubin_for(architecture));
  std::ranges::sort(facts.variables);
  CHECK(facts.variables ==
        std::vector<std::string>{"_ZZ5plainE5calls", "constants", "initialised", "zeroed"});
  REQUIRE(facts.kernels.size() == 3);
  for (const auto& kernel : facts.kernels) {
    CHECK(kernel.prints == (kernel.name == "prints"));
    CHECK(kernel.uses_runtime == (kernel.name == "allocates"));
  }
}

TEST_CASE("a cubin that is cut short yields no more than the whole one") {
  const std::string cubin = cubin_for("90");
  for (std::size_t size = 0; size < cubin.size(); size += 97) {
    REQUIRE(read_cubin(std::string(cubin, 0, size)).kernels.size() <= 3);
  }
}

TEST_CASE("samples add up by source line with their main stall") {
  const std::string cubin = cubin_for("90");
  const auto locate = [&](const cupti::PcSamples& pc) { return cupti::source_of(cubin, pc); };
  const auto found = hotspots({{0, "allocates", 0x00, {{"wait", 2}}},
                               {0, "allocates", 0x10, {{"long_scoreboard", 9}, {"wait", 1}}},
                               {0, "prints", 0x00, {{"barrier", 5}}}},
                              locate);
  REQUIRE(found.lines.size() == 2);
  CHECK_THAT(found.lines[0].file, ContainsSubstring("tests/inject/module.cu"));
  CHECK(found.lines[0].line == found.lines[1].line + 2);
  CHECK(found.lines[0].samples == 12);
  CHECK(found.lines[0].stall == "long_scoreboard");

  const auto nowhere = [](const cupti::PcSamples&) { return std::nullopt; };
  CHECK_THAT(hotspots({{0, "k", 0, {{"wait", 1}}}}, nowhere).missing_reason.value_or(""),
             ContainsSubstring("-lineinfo"));
}

}  // namespace
}  // namespace kanalyze::inject
