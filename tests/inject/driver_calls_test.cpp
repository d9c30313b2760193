// What the library makes of driver calls and cubins.
#include <cupti.h>

#include <algorithm>

#include "device/cubin.hpp"
#include "inject/output.hpp"
#include "inject/probes/counters/calls.hpp"
#include "inject/probes/counters/program/residency.hpp"
#include "support/catch.hpp"
#include "support/paths.hpp"

namespace kanalyze::inject {
namespace {

using namespace device;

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
  for (const char* name : {"cuMemGetInfo_v2", "cuStreamBeginCapture_v2_ptsz",
                           "cuStreamBeginCaptureToCig", "cuStreamBeginRecaptureToGraph"}) {
    INFO(name);
    REQUIRE(call_type(name).effect == Effect::allocates);
    CHECK(call_type(name).bytes({}) == SIZE_MAX);
  }
}

TEST_CASE("a kernel's setting ends the window only when it changes how the kernel runs") {
  const Plan plan;
  ProgramState program(plan, {});
  const CallType type = call_type("cuFuncSetAttribute");
  REQUIRE(type.effect == Effect::ends_window);
  const auto ends_window = [&](CUfunction_attribute attribute, int value) {
    const cuFuncSetAttribute_params params{nullptr, attribute, value};
    return type.applies(program, {.params = &params});
  };
  CHECK(ends_window(CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, 0));
  CHECK_FALSE(ends_window(CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, 0));
  CHECK(ends_window(CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, 100));
  CHECK_FALSE(ends_window(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 65536));
}

TEST_CASE("destroying a null surface does not hide a real one") {
  const Plan plan;
  ProgramState program(plan, {});
  const auto destroy = [&](CUsurfObject surface) {
    const cuSurfObjectDestroy_params params{surface};
    call_type("cuSurfObjectDestroy").after(program, {.params = &params, .succeeded = true});
  };
  destroy(0);
  CUsurfObject surface = 1;
  const cuSurfObjectCreate_params params{&surface, nullptr};
  call_type("cuSurfObjectCreate").after(program, {.params = &params, .succeeded = true});
  CHECK(program.surfaces.size() == 1);
  destroy(surface);
  CHECK(program.surfaces.empty());
}

TEST_CASE("collectives are known by their names and not by accidents of mangling") {
  CHECK(is_named_as_collective("_Z39ncclDevKernel_AllReduce_Sum_f32_RING_LLP7Meeting"));
  CHECK(is_named_as_collective("ncclKernel_SendRecv"));
  CHECK(is_named_as_collective("_Z25nvshmemi_signal_op_kernelP7Meeting"));
  CHECK_FALSE(is_named_as_collective("_Z8for_eachIZN8InitFuncclEPfEUliE_EvT_"));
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
  const auto launch = device::to_launch(
      {.config = {.attrs = attributes.data(), .numAttrs = 2}, .parameters = parameters.data()},
      kernel);
  CHECK(launch.arguments.size() == 16);
  CHECK(launch.arguments[0] == std::byte{7});
  CHECK(launch.arguments[9] == std::byte{0x10});
  CHECK(launch.cluster == Dim3{2, 1, 1});
  REQUIRE(device::launch_attributes(launch).size() == 1);
  CHECK(device::launch_attributes(launch)[0].id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION);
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
    CHECK(kernel.services.prints == (kernel.name == "prints"));
    CHECK(kernel.services.allocates == (kernel.name == "allocates"));
    CHECK_FALSE(kernel.services.launches);
  }
}

TEST_CASE("in a linked module only the kernels that can launch others are marked so") {
  const CubinFacts facts = read_cubin(cubin_for("linked"));
  std::map<std::string, Services> kernels;
  for (const auto& kernel : facts.kernels) kernels[kernel.name] = kernel.services;
  CHECK(kernels.at("parent").launches);
  CHECK(kernels.at("parent").allocates);  // Its child does.
  CHECK_FALSE(kernels.at("child").launches);
  CHECK(kernels.at("indirect").prints);
  CHECK_FALSE(kernels.at("indirect").launches);
  CHECK_FALSE(kernels.at("indirect").allocates);
}

TEST_CASE("memory from a call that is not known makes windows unsafe") {
  const Plan plan;
  ProgramState program(plan, {});
  CHECK(call_type("cuMemGetAllocationGranularity").ignored());
  call_type("cuMemAllocSomewhereNew").after(program, {.succeeded = true});
  CHECK(program.unknown_memory);
}

TEST_CASE("an SM holds as many blocks under a preferred carve-out as were counted on an H100") {
  constexpr std::int64_t largest = 228 << 10;
  const auto [preferred, bytes, blocks] =
      GENERATE(table<std::int64_t, std::int64_t, std::int64_t>({{8192, 0, 16},
                                                                {8192, 16, 16},
                                                                {8192, 1024, 8},
                                                                {8192, 6144, 1},
                                                                {8192, 40000, 1},
                                                                {0, 0, 16},
                                                                {0, 16, 7},
                                                                {0, 1024, 4},
                                                                {largest / 20, 1024, 16},
                                                                {largest / 20, 6144, 2},
                                                                {largest / 4, 6144, 9},
                                                                {largest / 4, 20000, 3},
                                                                {largest / 4, 40000, 1}}));
  const std::int64_t most = std::min<std::int64_t>(16, largest / (bytes + 1024));
  CHECK(resident_blocks({bytes, 1024, preferred, largest}, most) == blocks);
}

TEST_CASE("advice leaves out the mode that is in use") {
  const std::string text = "It waits. Use --replay-mode application. Or raise the limit.";
  CHECK(without_advice(text, {"--replay-mode application"}) == "It waits. Or raise the limit.");
  CHECK(without_advice(text, {"--replay-mode auto"}) == text);
}

TEST_CASE("a cubin that is cut short yields no more than the whole one") {
  const std::string cubin = cubin_for("90");
  for (std::size_t size = 0; size < cubin.size(); size += 97) {
    REQUIRE(read_cubin(std::string(cubin, 0, size)).kernels.size() <= 3);
  }
}

TEST_CASE("a cubin of nvcc's is not taken for Triton's") {
  CHECK_FALSE(read_cubin(cubin_for("90")).by_triton);
}

}  // namespace
}  // namespace kanalyze::inject
