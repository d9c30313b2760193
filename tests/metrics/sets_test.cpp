#include "metrics/sets.hpp"

#include <algorithm>

#include "cupti/chip.hpp"
#include "cupti/libraries.hpp"
#include "model/sample.hpp"
#include "support/catch.hpp"
#include "support/paths.hpp"

namespace kanalyze::metrics {
namespace {

using Names = std::vector<std::string>;

/// Every chip that CUPTI knows, but for those older than Turing.
const std::vector<cupti::Chip>& chips() {
  static const auto all = [] {
    std::vector<cupti::Chip> found;
    for (const auto& name : cupti::supported_chips()) {
      if (!name.starts_with("GV") && !name.starts_with("GP")) found.emplace_back(name);
    }
    return found;
  }();
  return all;
}

/// The roles that a chip may leave empty: units that it lacks, and what does not fit one pass.
bool may_be_missing(const CounterSet& set, const std::string& role, const std::string& chip) {
  // CUPTI 12 lists GB20B without the counters of its L2.
  if (chip == "GB20B" && role.starts_with("l2_") && std::stoi(cupti::cupti_version()) < 130000) {
    return true;
  }
  if (chip == "GR100" && role == "stall_tex_throttle") return true;
  const bool integrated = chip.ends_with('B') || chip.ends_with('C');
  const Names optional = {"fadd2",        "fmul2",          "ffma2",
                          "stall_gmma",   "stall_imc_miss", "fma_heavy_pipe_pct",
                          "fp16_pipe_pct"};
  const Names optional_in_one_pass = {"dram_peak", "l2_data_pct", "xu_pipe_pct", "l2_barriers"};
  return std::ranges::count(optional, role) > 0 || (integrated && role.starts_with("dram_")) ||
         role.starts_with("tensor_ops_") || role.starts_with("tensor_peak_") ||
         (role.starts_with("hopper_") && chip != "GH100") ||
         (set.one_pass && std::ranges::count(optional_in_one_pass, role) > 0) ||
         (set.one_pass && role == "fp64_pipe_pct" && chip.starts_with("TU10"));
}

void check_on_every_chip(const std::string& name, int most_passes) {
  const CounterSet set = load_set(name);
  REQUIRE(chips().size() >= 20);
  for (const auto& chip : chips()) {
    CAPTURE(chip.name());
    const auto schedule = chip.schedule(set);
    CHECK(schedule.passes >= 1);
    CHECK(schedule.passes <= most_passes);
    for (const auto& request : set.counters) {
      CAPTURE(request.role);
      const auto missing = schedule.missing.find(request.names.front());
      if (missing == schedule.missing.end()) continue;
      CHECK(may_be_missing(set, request.role, chip.name()));
      CHECK_THAT(missing->second, ContainsSubstring(chip.name()));
    }
  }
}

std::vector<Names> names_in(const CounterSet& set) {
  std::vector<Names> names(set.counters.size());
  std::ranges::transform(set.counters, names.begin(), &CounterRequest::names);
  return names;
}

CounterSet load_text(const std::string& text) {
  const test::TempDir folder;
  test::write_file(folder / "mine.toml", text);
  return load_set(folder / "mine.toml");
}

std::string utf16(std::string_view ascii, bool big_endian) {
  std::string bytes;
  for (const char letter : ascii) {
    bytes += big_endian ? std::string{'\0', letter} : std::string{letter, '\0'};
  }
  return bytes;
}

}  // namespace

TEST_CASE("the sampled set takes one pass on every chip, and has what a verdict needs") {
  const CounterSet set = sampled_set();
  for (const auto& chip : chips()) {
    CAPTURE(chip.name());
    const auto schedule = cupti::Chip(chip.name(), cupti::Chip::Use::sampling).schedule(set);
    CHECK(schedule.passes == 1);
    const bool integrated = chip.name().ends_with('B') || chip.name().ends_with('C');
    for (const auto& request : set.counters) {
      CAPTURE(request.role);
      CHECK(std::ranges::count(signal_roles, request.role) == 1);
      const bool is_needed = chip.name() == "GH100" || request.role == "issue" ||
                             (request.role.starts_with("dram") && !integrated);
      if (is_needed) CHECK_FALSE(schedule.missing.contains(request.names.front()));
    }
  }
}

TEST_CASE("quick takes one pass on every chip") { check_on_every_chip("quick", 1); }

TEST_CASE("sol takes at most 10 passes on every chip and 6 on GH100") {
  check_on_every_chip("sol", 10);
  CHECK(cupti::Chip("GH100").schedule(load_set("sol")).passes <= 6);
}

TEST_CASE("full takes at most 25 passes on every chip") { check_on_every_chip("full", 25); }

TEST_CASE("each counter of the built-in sets exists on some chip") {
  for (const auto& set : builtin_sets()) {
    for (const auto& request : set.counters) {
      for (const auto& name : request.names) {
        CAPTURE(name);
        CHECK(std::ranges::any_of(chips(), [&](const auto& chip) { return chip.has(name); }));
      }
    }
  }
}

TEST_CASE("no built-in set schedules a counter that its chip deprecates") {
  CounterSet every;
  for (const auto& set : builtin_sets()) {
    every.counters.insert(every.counters.end(), set.counters.begin(), set.counters.end());
  }
  for (const auto& chip : chips()) {
    for (const auto& counter : chip.schedule(every).counters) {
      CAPTURE(chip.name(), counter);
      CHECK_THAT(chip.description(counter), !ContainsSubstring("DEPRECATED"));
    }
  }
  CHECK_THAT(cupti::Chip("AD102").description("sm__pipe_tensor_cycles_active.avg"),
             ContainsSubstring("DEPRECATED"));
}

TEST_CASE("a counter has the same role in every built-in set") {
  std::map<std::string, std::string> roles;
  for (const auto& set : builtin_sets()) {
    for (const auto& request : set.counters) {
      for (const auto& name : request.names) {
        CHECK(roles.emplace(name, request.role).first->second == request.role);
      }
    }
  }
}

TEST_CASE("a user's set extends a built-in one or another file") {
  const test::TempDir folder;
  test::write_file(folder / "base.toml", "extends = 'quick'\ncounters = ['a.sum']\n");
  test::write_file(folder / "mine.toml",
                   "extends = 'base.toml'\n[counters]\nz = ['z.sum', 'y.sum']\na = 'a.sum'\n");
  const CounterSet set = load_set(folder / "mine.toml");
  auto expected = names_in(load_set("quick"));
  expected.insert(expected.end(), {Names{"a.sum"}, Names{"z.sum", "y.sum"}});
  CHECK(names_in(set) == expected);
  CHECK(set.name == "mine");
  CHECK(set.one_pass);
  CHECK(set.counters.front().role == "duration");
  CHECK(set.counters.back().role.empty());
}

TEST_CASE("a set file reads the same however an editor saved it") {
  const std::string text = "# mine\r\ncounters = [  \r\n  'a.sum', # why\r\n  'b.sum',\r\n]  ";
  for (const auto& bytes : Names{text, "\xef\xbb\xbf" + text, "\xff\xfe" + utf16(text, false),
                                 "\xfe\xff" + utf16(text, true), utf16(text, false),
                                 utf16(text, true), "# mine\rcounters = ['a.sum', 'b.sum']\r"}) {
    CHECK(names_in(load_text(bytes)) == std::vector<Names>{{"a.sum"}, {"b.sum"}});
  }
}

TEST_CASE("a faulty set file is refused with its line and the cause") {
  const auto [text, message] = GENERATE(table<std::string, std::string>({
      {"\n\ncountres = ['a.sum']", ":3: unknown key 'countres'. Did you mean 'counters'?"},
      {"extends = 'ful'", ":1: no counter set or file is named 'ful'. Did you mean 'full'?"},
      {"extends = 'mine.toml'", ":1: this set extends itself"},
      {"\ncounters = [1]", ":2: 'counters' must be text in quotes"},
      {"counters = 'a.sum, b.sum'", ":1: 'a.sum, b.sum' is not a counter's name"},
      {"[counters]\na = []", ":2: this list names no counter"},
      {"[counters]\na = 'a.sum'\nextends = 'sol'", ":3: 'extends' belongs above [counters]"},
      {"one_pass = 'yes'", ":1: 'one_pass' must be true or false"},
      {"\ncounters = [a.sum]", ":2: not valid TOML"},
      {"# caf\xe9", "is not UTF-8 or UTF-16 text"},
      {"", "the set is empty"},
  }));
  CHECK_THROWS_WITH(load_text(text), ContainsSubstring(message));
}

TEST_CASE("a misspelt set gets a suggestion and a folder is refused") {
  CHECK_THROWS_WITH(load_set("qiuck"), ContainsSubstring("Did you mean 'quick'?"));
  const test::TempDir folder;
  CHECK_THROWS_WITH(load_set(folder.path()), ContainsSubstring("Is a directory"));
}

}  // namespace kanalyze::metrics
