#include <bit>
#include <cmath>
#include <random>

#include "model/names.hpp"
#include "saved/code.hpp"
#include "saved/file.hpp"
#include "saved/ptx.hpp"
#include "saved/timing.hpp"
#include "saved/values.hpp"
#include "support/catch.hpp"
#include "support/paths.hpp"

namespace kanalyze::saved {
namespace {

using Names = std::set<std::string>;

std::string built(const char* name) {
  return test::read_file(test::build_dir() / "tests/saved" / name);
}
bool has(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

template <class T>
Bytes bytes(const std::vector<T>& values) {
  return std::as_bytes(std::span(values));
}

template <class T>
Difference between(const std::vector<T>& saved, const std::vector<T>& found, Type type,
                   double relative = 0, double absolute = 0) {
  return compare(bytes(saved), bytes(found), 1000, type, {{type}, relative, absolute});
}

/// The type that is guessed for normally distributed values, when some move by their last place.
template <class Encode>
std::optional<Type> guess_for(Encode encode) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): tests must repeat.
  std::normal_distribution<double> normal(0, 3);
  std::vector<decltype(encode(0.0))> saved(4096);
  for (auto& bits : saved) bits = encode(normal(random));
  auto found = saved;
  for (std::size_t i = 0; i < found.size(); i += 3) ++found[i];
  return guess_type(bytes(saved), bytes(found));
}

}  // namespace

TEST_CASE("a launch that the first format saved on an H100 still reads") {
  const Reader file(test::source_dir() / "tests/fixtures/saved/variables.launch");
  file.verify();
  const Index& index = file.index();
  CHECK(has(index.mangled, "use_variables"));
  CHECK(index.block == Dim3{32, 1, 1});
  CHECK(index.parameters.size() == 2);
  CHECK(std::ranges::count(symbols_of(file.read(index.cubin), 90).kernels, index.mangled) == 1);
  CHECK(has(ptx_of(file.read(index.source.value()), 90), index.mangled));

  // It is the second launch, so it raises `calls` from 1 to 2.
  const auto calls = std::ranges::find_if(index.allocations, [](const Allocation& allocation) {
    return has(allocation.variable.value_or(""), "calls");
  });
  REQUIRE(calls != index.allocations.end());
  const Chunk& chunk = calls->chunks.at(0);
  CHECK(file.read(chunk.data.value()) == std::string("\1\0\0\0", 4));
  CHECK(file.read(chunk.result.value()) == std::string("\2\0\0\0", 4));
}

TEST_CASE("kernels and variables and PTX are found in each form of a build") {
  const std::string name = GENERATE("module.ptx", "module.object", "module.fatbin");
  const std::string file = built(name.c_str());
  const auto modules = modules_in(file);
  REQUIRE(modules.size() == 1);
  const auto [kernels, variables] = symbols_of(modules[0], 90);
  CHECK(Names(kernels.begin(), kernels.end()) == Names{"_Z5firstPf", "second"});
  CHECK(variables == std::vector<std::string>{"table"});
  CHECK(ptx::kernels(ptx_of(modules[0], 90)).size() == 2);
}

TEST_CASE("a cubin with line information has PTX and a cut fatbin has nothing") {
  const std::string fatbin = built("module.fatbin");
  const auto entries = entries_of(fatbin);
  const auto cubin = std::ranges::find(entries, false, &FatbinEntry::is_ptx);
  CHECK(ptx::kernels(ptx_of(cubin->expand(), 90)).size() == 2);
  CHECK(ptx_of(fatbin, 80).empty());
  for (std::size_t size = 0; size < fatbin.size(); size += 7) {
    REQUIRE(modules_in(fatbin.substr(0, size)).empty());
    REQUIRE(symbols_of(fatbin.substr(0, size), 90).kernels.size() <= 2);
  }
}

TEST_CASE("PTX is cut down to one kernel and given other limits and division") {
  const std::string first = ptx::only(built("module.ptx"), "_Z5firstPf");
  CHECK(ptx::kernels(first) == std::vector<std::string>{"_Z5firstPf"});
  CHECK(ptx::variables(first).size() == 1);
  CHECK(ptx::only(first, "second").empty());
  CHECK(ptx::has_directive(first, ".minnctapersm"));
  const std::string limited = ptx::with_limits(first, ".maxnreg 40");
  CHECK(has(limited, ".maxnreg 40\n{"));
  CHECK_FALSE(has(limited, ".maxntid"));
  CHECK_FALSE(has(limited, ".minnctapersm"));
  CHECK(has(ptx::with_approximate_division(first, false), "div.full.f32"));
  CHECK(has(ptx::with_approximate_division(first, true), "div.approx.f32"));
  CHECK_FALSE(has(ptx::with_approximate_division(first, false), "sqrt.rn"));
  const std::string in_double = ptx::only(built("module.ptx"), "second");
  CHECK(ptx::with_approximate_division(in_double, true) == in_double);
}

TEST_CASE("a symbol is recognised in a file of another name") {
  CHECK(stable_name("_ZN33_INTERNAL_65a0ec5a_4_k_cu__Z1kPff2ns1qE") ==
        stable_name("_ZN36_INTERNAL_0badf00d_7_edit_cu__Z1kPff2ns1qE"));
  CHECK(stable_name("_ZN35_GLOBAL__N__65a0ec5a_4_k_cu__Z1kPff4anonEPf") == "_ZN4anonEPf");
  CHECK(kernel_name(stable_name("_ZN35_GLOBAL__N__65a0ec5a_4_k_cu__Z1kPff5callsE")) == "calls");
  CHECK(stable_name("table_99999999999999999999999") == "table_99999999999999999999999");
}

TEST_CASE("an error is relative to the value or to the median around it") {
  const std::vector<float> saved = {4, 0, 4, 400, 4};
  const Difference difference = between(saved, {4.5, 1, 4, 401, 4.25}, Type::f32, 0.2);
  CHECK(difference.error == 0.25);
  CHECK(difference.address == 1004);
  CHECK(difference.beyond_tolerance);
  CHECK_FALSE(between(saved, {4.5, 1, 4, 401, 4.25}, Type::f32, 0.25).beyond_tolerance);
  CHECK_FALSE(between(saved, {4.5, 1, 4, 401, 4.25}, Type::f32, 0, 1).beyond_tolerance);
  CHECK(between<float>({0, 0}, {0, 1e-20F}, Type::f32).error == 1);
  CHECK_FALSE(between(saved, saved, Type::f32));
}

TEST_CASE("NaN and infinity match only themselves") {
  for (const double odd : {double{NAN}, double{INFINITY}}) {
    CHECK(between<double>({1, 2}, {1, odd}, Type::f64, 1e9, 1e9).beyond_tolerance);
    CHECK(between<double>({1, odd}, {1, 2}, Type::f64, 1e9, 1e9).beyond_tolerance);
    CHECK_FALSE(between<double>({1, odd}, {1, 2}, Type::f64).error);
  }
  CHECK_FALSE(between<double>({NAN, 0.0}, {-NAN, -0.0}, Type::f64).beyond_tolerance);
}

TEST_CASE("whole numbers among floats do not match within a relative tolerance") {
  constexpr auto one = std::bit_cast<std::int32_t>(1.0F);
  for (const std::int32_t index : {0, 7, 1'000'000, -2}) {
    CHECK(between<std::int32_t>({one, index, one}, {one + 1, index + 1, one + 1}, Type::f32, 1e-3)
              .beyond_tolerance);
  }
  CHECK(between<std::int64_t>({1'000'000}, {1'000'001}, Type::f64, 1e-3).beyond_tolerance);
  CHECK_FALSE(between<float>({1e-40F}, {0}, Type::f32, 0, 1e-37).beyond_tolerance);
}

TEST_CASE("halves are read as their type") {
  CHECK(between<std::uint16_t>({0x3C00}, {0x3C01}, Type::f16).error == 0x1p-10);
  CHECK(between<std::uint16_t>({0x8001}, {0x7BFF}, Type::f16).saved == -0x1p-24);
  CHECK(between<std::uint16_t>({0x3F80}, {0x3F81}, Type::bf16).error == 0x1p-7);
}

TEST_CASE("the type of values that round differently is guessed") {
  const auto single = [](double value) {
    return std::bit_cast<std::uint32_t>(static_cast<float>(value));
  };
  CHECK(guess_for([](double value) { return std::bit_cast<std::uint64_t>(value); }) == Type::f64);
  CHECK(guess_for(single) == Type::f32);
  CHECK(guess_for([&](double value) { return static_cast<std::uint16_t>(single(value) >> 16U); }) ==
        Type::bf16);
  CHECK(guess_for([&](double value) {
          return static_cast<std::uint16_t>(single(std::abs(value) * 0x1p-112) >> 13U);
        }) == Type::f16);
  CHECK_FALSE(
      guess_for([](double value) { return static_cast<std::uint32_t>(std::abs(value) * 30); }));
}

TEST_CASE("the low halves of floats are not taken for values of their own") {
  // As on an H100: sums of about one size, of which atomics changed the last bits.
  std::vector<std::uint32_t> sums(256);
  for (std::uint32_t i = 0; i < sums.size(); ++i) sums[i] = 0x4BE6'A000 + (3 * i);
  auto found = sums;
  for (auto& bits : found) bits += 12;
  CHECK(guess_type(bytes(sums), bytes(found)) == Type::f32);
  CHECK(guess_type(bytes(std::vector(256, 1000.0F)), bytes(std::vector(256, 1250.0F))) ==
        Type::f32);
}

TEST_CASE("results that vary match if they stray no further than the saved kernel's own") {
  const auto differing = [](Number error, std::size_t allocation = 0) {
    return Difference{.bytes = 4, .allocations = {allocation}, .error = error};
  };
  const Difference rounding = differing(1e-6);
  const Difference reordered = differing(std::nullopt);
  CHECK(matches({}, {}, nullptr) == true);
  CHECK(matches(rounding, {}, nullptr) == false);
  CHECK(matches(differing(3e-6), {}, &rounding) == true);
  CHECK(matches(differing(1e-3), {}, &rounding) == false);
  CHECK(matches(differing(1e-6, 1), {}, &rounding) == false);
  CHECK(matches(reordered, {}, &rounding) == false);
  CHECK(matches(reordered, {}, &reordered) == std::nullopt);
  const Difference coarse = differing(0.05);
  CHECK(matches(differing(0.3), {}, &coarse) == std::nullopt);
}

TEST_CASE("the interval of a speed-up holds the true one and noise is not taken for a gain") {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): tests must repeat.
  std::lognormal_distribution<double> noise(0, 0.05);
  const int runs = GENERATE(12, 100);
  int covered = 0;
  int gains = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    std::vector<double> old_ns(runs);
    std::vector<double> new_ns(runs);
    for (double& ns : old_ns) ns = 1e5 * noise(random);
    for (double& ns : new_ns) ns = 1e5 * noise(random);
    const Estimate gain = speedup(old_ns, new_ns);
    covered += gain.low <= 1 && 1 <= gain.high ? 1 : 0;
    gains += is_beyond_noise(gain, 1e5) ? 1 : 0;
  }
  CHECK(covered >= 940);
  CHECK(gains <= 10);
}

}  // namespace kanalyze::saved
