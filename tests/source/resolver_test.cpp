// Synthetic samples on a real cubin, resolved with nvdisasm and without it.
#include "run/code/resolver.hpp"

#include <cstdlib>

#include "model/instruction_kind.hpp"
#include "run/code/lines.hpp"
#include "support/catch.hpp"
#include "support/paths.hpp"

namespace kanalyze::run {
namespace {

std::string cubin() { return test::build_dir() / "tests/lines.cubin"; }

std::int64_t line_of(const std::string& comment) {
  const std::string text = test::read_file(test::source_dir() / "tests/source/lines.cu");
  return 1 + std::ranges::count(text.substr(0, text.find("// " + comment)), '\n');
}

Listing listing_of(const std::string& function, const std::filesystem::path& nvdisasm = {}) {
  return list_functions(cubin(), {function}, nvdisasm).by_function.at(function);
}

/// Sets the variable that chooses nvdisasm while it lives.
struct Choice {
  explicit Choice(const std::string& tool) { setenv("KANALYZE_NVDISASM", tool.c_str(), 1); }
  Choice(const Choice&) = delete;
  Choice& operator=(const Choice&) = delete;
  ~Choice() { unsetenv("KANALYZE_NVDISASM"); }
};

std::filesystem::path require_nvdisasm() {
  auto found = find_nvdisasm({});
  if (found.empty()) test::skip("nvdisasm is not installed");
  return found;
}

/// Every instruction runs once, and those that `sampled` accepts get ten samples.
Launch resolved(const std::string& function, const std::string& stall,
                const std::function<bool(const Listed&)>& sampled) {
  journal::FunctionProfile samples{function, cubin()}, counts{function, cubin()};
  std::int64_t offset = 0;
  for (const Listed& listed : listing_of(function)) {
    if (sampled(listed))
      samples.instructions.push_back({.offset = offset, .stalls = {{stall, 10}}});
    counts.instructions.push_back(
        {.offset = offset, .counts = WorkCounts{.executed = 1, .threads = 32}});
    offset += instruction_bytes;
  }
  const journal::Measured measured{.dropped_samples = 0, .code = {samples, counts}};
  journal::Journals journals(1);
  journals[0].launches[0].result = measured;
  Launch launch{.mangled = function};
  CodeResolver(journals).resolve(measured, launch);
  return launch;
}

/// The load is the last instruction to signal a scoreboard, and its consumer the last to wait.
Launch waiting_for_the_load() {
  const Listing listing = listing_of("loads");
  auto later = std::ranges::count_if(listing, &Listed::awaits);
  return resolved("loads", "long_scoreboard",
                  [&](const Listed& listed) { return listed.awaits != 0 && --later == 0; });
}

Launch in_the_slow_path() {
  return resolved("divides", "math_pipe_throttle",
                  [](const Listed& listed) { return !listed.routine.empty(); });
}

TEST_CASE("a wait is charged to the load, at the user's line and not the toolkit's") {
  require_nvdisasm();
  const Launch launch = waiting_for_the_load();
  const SourceLine& hottest = launch.source.at(0);
  CHECK(hottest.file.ends_with("tests/source/lines.cu"));
  CHECK(hottest.line == line_of("the load"));
  CHECK(hottest.samples == 10);
  CHECK(hottest.stall == "long_scoreboard");
  const auto load = std::ranges::max(launch.instructions, {}, samples_of);
  CHECK(kind_of(load) == InstructionKind::global_load);
  CHECK(load.source_index == 0);
  CHECK(launch.unknown.empty());
}

TEST_CASE("the slow path of a division is charged to the division") {
  require_nvdisasm();
  const Launch launch = in_the_slow_path();
  CHECK(launch.source.at(0).line == line_of("the division"));
  CHECK(launch.source.at(1).samples == 0);
  CHECK_THAT(launch.instructions.back().function.value_or(""), ContainsSubstring("div"));
  double by_line = 0;
  for (const SourceLine& line : launch.source) by_line += line.counts.value().executed.value();
  CHECK(by_line == launch.instructions.size());
}

TEST_CASE("without a working nvdisasm the lines remain, and the report says what is missing") {
  const std::string tool = GENERATE("", "/bin/false", "/no/such/nvdisasm");
  const Choice choice(tool);
  const Launch launch = waiting_for_the_load();
  CHECK(launch.source.at(0).file.ends_with("sm_32_intrinsics.hpp"));  // Where __ldg is.
  CHECK(launch.source.at(0).samples == 10);
  CHECK(std::ranges::count(launch.source, line_of("the use"), &SourceLine::line) == 1);
  CHECK_FALSE(launch.instructions.at(0).text);
  CHECK_THAT(launch.unknown.at("instructions.text"),
             ContainsSubstring(tool.empty() ? "nvdisasm was not found" : tool));
  for (const SourceLine& line : in_the_slow_path().source) CHECK(line.samples == 0);
}

TEST_CASE("a stall has the name that the launch's stalls use") {
  const Choice none("");
  CHECK(resolved("loads", "no_instructions", [](auto&) { return true; }).source.at(0).stall ==
        "no_instruction");
}

TEST_CASE("a launch with no samples, or whose cubin is gone, says why it has no lines") {
  const bool has_code = GENERATE(false, true);
  journal::Measured measured{.dropped_samples = 0};
  if (has_code) measured.code = {{"loads", "/no/such.cubin", {{.stalls = {{"wait", 1}}}}}};
  journal::Journals journals(1);
  journals[0].launches[0].result = measured;
  Launch launch;
  CodeResolver(journals).resolve(measured, launch);
  CHECK_THAT(launch.unknown.at("source"), ContainsSubstring(has_code ? "TMPDIR" : "too short"));
}

TEST_CASE("headers of the toolkit and of libraries are told from the user's files") {
  for (const char* path : {"/opt/cuda/targets/x86_64-linux/include/sm_32_intrinsics.hpp",
                           "/deps/kokkos/core/src/Kokkos_View.hpp", "/usr/include/c++/12/cmath",
                           "/env/lib/python3.12/site-packages/triton/language/standard.py"}) {
    CAPTURE(path);
    CHECK(is_library_file(path));
  }
  for (const char* path : {"/home/me/app/include/solver.cuh", "/home/me/cuda/kernels.cu",
                           "/home/me/app/include/device_vector_ops.cuh", "/home/me/model.py"}) {
    CAPTURE(path);
    CHECK_FALSE(is_library_file(path));
  }
}

}  // namespace
}  // namespace kanalyze::run
