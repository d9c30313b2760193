// Resolving origins and regions, on synthetic tables and events.
#include "run/origins/region.hpp"
#include "run/origins/site_resolver.hpp"
#include "run/origins/torch_names.hpp"
#include "run/origins/user_code.hpp"
#include "support/catch.hpp"

namespace kanalyze::run {
namespace {

using activity::Event;

std::string users_file(const std::vector<journal::PythonFrame>& stack) {
  std::vector<const journal::PythonFrame*> frames;
  frames.reserve(stack.size());
  for (const auto& frame : stack) frames.push_back(&frame);
  const journal::PythonFrame* found = users_frame(frames);
  return found != nullptr ? found->file : "none";
}

TEST_CASE("the user's Python is the innermost that no package owns") {
  const journal::PythonFrame torch{"/v/lib/python3.12/site-packages/torch/nn/functional.py", "f",
                                   1},
      package{"/v/lib/python3.12/site-packages/vllm/model.py", "f", 1},
      thread{"/usr/lib/python3.12/threading.py", "run", 1}, text{"<string>", "f", 1},
      generated{"/tmp/torchinductor_me/ab/c.py", "call", 1}, own{"/home/me/train.py", "step", 1},
      starter{"/v/bin/vllm", "<module>", 1};
  CHECK(users_file({torch, generated, text, package, own, thread}) == own.file);
  CHECK(users_file({torch, text, package, starter}) == package.file);
  CHECK(users_file({torch, package, text}) == text.file);
  CHECK(users_file({torch, thread}) == "none");
}

TEST_CASE("a library is not a vendor's just because its name starts like one") {
  for (const char* name : {"libcuda_kernels.so", "libnvt_solver.so", "libtorchmd.so.1"})
    CHECK(kind_of_binary(std::string("/home/me/") + name) == Binary::Kind::users);
  for (const char* name :
       {"libcuda.so.580.1", "libcublasLt.so.13", "libgomp-a34b3233.so.1", "libc-2.28.so"})
    CHECK(kind_of_binary(std::string("/opt/lib/") + name) == Binary::Kind::library);
}

TEST_CASE("a kernel's host function is not taken for the line that launches it") {
  const CodePlace caller{"_Z4mainv", "/a/app.cu", 30}, kernel{"_ZN2ns4stepIfEEvT_", "/a/app.cu", 5},
      stub{"_ZL38__device_stub__ZN2ns4stepIZ4mainvEUlvE_EEvT_v", "/tmp/x.cudafe1.stub.c", 2},
      nameless_stub{"_Z4mainv", "/tmp/x.cudafe1.stub.c", 2};
  NativeUser user;
  CHECK_FALSE(user.accepts(stub, false));
  CHECK_FALSE(user.accepts(kernel, false));
  CHECK(user.accepts(caller, false));
  // With a jump to the stub, the kernel has no frame.
  CHECK_FALSE(user.accepts(stub, false));
  CHECK(user.accepts(caller, false));
  CHECK_FALSE(user.accepts(nameless_stub, true));
  CHECK_FALSE(user.accepts(kernel, true));
  CHECK(user.accepts(caller, false));
}

TEST_CASE("PyTorch's operators lose their overloads and meet their nodes") {
  CHECK(dispatched_overload("_ZN2at4_ops10add_Tensor4callERKNS_6TensorES4_") == "add_Tensor");
  CHECK(operator_name("add__Tensor") == "aten::add_");
  CHECK(operator_name("sum_dim_IntList") == "aten::sum");
  CHECK(operator_name("_foreach_mul__Scalar") == "aten::_foreach_mul_");
  CHECK(operator_name("take_along_dim") == "aten::take_along_dim");
  CHECK(node_name("N5torch8autograd9generated12MulBackward0E") == "MulBackward0");
  CHECK(creates("nll_loss_forward", "NllLossBackward0"));
  CHECK(creates("_to_copy", "ToCopyBackward0"));
  CHECK_FALSE(creates("multinomial", "MulBackward0"));
}

TEST_CASE("a node whose operator called nothing gets a line only between two equal ones") {
  journal::OriginTables tables{
      .node_types = {"N5torch8autograd9generated14SliceBackward0E"},
      .python_frames = {{"/a/model.py", "forward", 7}, {"/a/model.py", "forward", 8}},
      .native_stacks = {{}},
      .python_stacks = {{1}, {2}},
      .sites = {{1, 1}, {1, 2}, {1, 0, 0, 1, 1, 1}, {1, 0, 0, 1, 1, 2}, {9}}};
  Binaries binaries({});
  SiteResolver sites(tables, binaries);
  CHECK(sites.resolve(3)->line == 7);
  const Origin between = sites.resolve(4).value();
  CHECK((between.backward && between.operator_ == "SliceBackward0"));
  CHECK((!between.line && between.unknown.contains("line")));
  CHECK_FALSE(sites.resolve(5));  // It names a stack that the journal lacks.
  CHECK_FALSE(sites.resolve(6));
}

TEST_CASE("a region follows its work onto the GPU, and leaves out the backlog before it") {
  constexpr std::int64_t ms = 1'000'000;
  journal::Journals journals(1);
  journals[0].origins = {.sites = {{.outside = true}, {}},
                         .region_marks = {{0, false}, {10 * ms, true}, {30 * ms, false}}};
  const auto kernel = [](std::int64_t start_ms, std::int64_t end_ms, std::uint32_t site) {
    return Event{.start_ns = start_ms * ms, .end_ns = end_ms * ms, .origin = site};
  };
  activity::Run run{.end_ns = 100 * ms, .processes = {{.kernels = {"k"}}}};
  run.for_each_event = [&](const activity::Run::Visitor& visit) {
    for (const Event& event : {kernel(5, 20, 1), kernel(25, 60, 2), kernel(60, 70, 1)})
      visit(0, event);
  };
  REQUIRE(keep_region(run, journals));
  CHECK(run.region == decltype(run.region){{20 * ms, 60 * ms}});
  CHECK(run.drains == decltype(run.drains){{30 * ms, 60 * ms}});
  std::vector<std::int64_t> instances;
  run.for_each_event([&](std::size_t, const Event& event) { instances.push_back(event.amount); });
  CHECK(instances == std::vector<std::int64_t>{2});
}

}  // namespace
}  // namespace kanalyze::run
