// Charging stalls to their causes, on synthetic listings.
#include "run/code/blame.hpp"

#include "model/instruction_kind.hpp"
#include "run/code/lines.hpp"
#include "support/catch.hpp"

namespace kanalyze::run {
namespace {

using Samples = std::vector<std::int64_t>;

/// The samples of each instruction, after 100 in the state `reason` fell on the one at `waiter`.
Samples charged(const Listing& listing, std::size_t waiter, const std::string& reason) {
  std::vector<Instruction> code;
  for (const Listed& listed : listing) code.push_back({.text = listed.text});
  code[waiter].stalls[reason] = 100;
  charge_to_causes(listing, code);
  Samples samples(code.size());
  std::ranges::transform(code, samples.begin(), samples_of);
  return samples;
}

TEST_CASE("a wait goes to the producers of its own kind, back to the last wait") {
  const Listing listing = {
      {.signals = 1, .text = "LDG.E R0, [R8]"},     {.awaits = 1, .text = "FADD R1, R0, R0"},
      {.signals = 1, .text = "LDG.E R2, [R8+0x4]"}, {.signals = 1, .text = "LDG.E R3, [R8+0x8]"},
      {.signals = 2, .text = "LDS R4, [R9]"},       {.awaits = 3, .text = "FFMA R5, R2, R3, R4"}};
  CHECK(charged(listing, 5, "long_scoreboard") == Samples{0, 0, 50, 50, 0, 0});
  CHECK(charged(listing, 5, "short_scoreboard") == Samples{0, 0, 0, 0, 100, 0});
  CHECK(charged(listing, 5, "math_pipe_throttle") == Samples{0, 0, 0, 0, 0, 100});
}

TEST_CASE("a load at the end of a loop is charged for the wait at its start") {
  const Listing listing = {{.awaits = 1, .text = "FADD R1, R0, R1"},
                           {.signals = 1, .text = "LDG.E R0, [R8]"},
                           {.text = "@P0 BRA `(.L_x_0)", .target = 0}};
  CHECK(charged(listing, 0, "long_scoreboard") == Samples{0, 100, 0});
}

TEST_CASE("waits for a barrier, for copies and for the last stores go to those") {
  const Listing listing = {{.text = "LDGSTS.E [R1], [R2]"},
                           {.text = "DEPBAR.LE SB0, 0x0"},
                           {.text = "BAR.SYNC.DEFER_BLOCKING 0x0"},
                           {.text = "STG.E [R2], R3"},
                           {.text = "EXIT"},
                           {.text = "BRA `(.L_x_0)", .target = 5}};
  CHECK(charged(listing, 1, "long_scoreboard") == Samples{100, 0, 0, 0, 0, 0});
  CHECK(charged(listing, 4, "barrier") == Samples{0, 0, 100, 0, 0, 0});
  // An H100 shows a warp that is leaving at the padding behind EXIT.
  CHECK(charged(listing, 5, "drain") == Samples{0, 0, 0, 100, 0, 0});
  CHECK(charged(listing, 5, "wait") == Samples{0, 0, 0, 0, 100, 0});
}

TEST_CASE("a subroutine is shared among the lines that call it, by their calls") {
  std::map<std::string, Listing> listings = {{"k", Listing(3)}};
  listings["k"][2].routine = "$__internal_0_$__slow";
  add_disassembly(R"(	.section	.text.k,"ax",@progbits
	//## File "/usr/local/cuda/include/math.h", line 9 inlined at "/app/a.cu", line 1
	//## File "/app/a.cu", line 1
        /*0000*/                   CALL.REL.NOINC `($__internal_0_$__slow) ;
	//## File "/app/a.cu", line 2
        /*0010*/               @P0 CALL.REL.NOINC `($__internal_0_$__slow) ;
$__internal_0_$__slow:
        /*0020*/                   RET.REL.NODEC R4 `(k) ;
)",
                  listings);
  Launch launch{.mangled = "k"};
  add_up_by_line({{"k",
                   &listings["k"],
                   {{.counts = WorkCounts{.threads = 1e6}},
                    {.counts = WorkCounts{.threads = 3e6}},
                    {.stalls = {{"wait", 100}}}}}},
                 launch);
  REQUIRE(launch.source.size() == 2);
  CHECK(std::pair(launch.source[0].line, launch.source[0].samples) == std::pair(2L, 75L));
  CHECK(std::pair(launch.source[1].line, launch.source[1].samples) == std::pair(1L, 25L));
  CHECK(launch.instructions.at(2).function == "__slow");
}

TEST_CASE("a kernel on the same line as the one before it has that line") {
  std::map<std::string, Listing> listings = {{"a", Listing(1)}, {"b", Listing(1)}};
  add_disassembly(R"(	.section	.text.a,"ax",@progbits
	//## File "/app/a.cu", line 7
        /*0000*/                   EXIT ;
	.section	.text.b,"ax",@progbits
        /*0000*/                   EXIT ;
)",
                  listings);
  CHECK(listings["b"][0].places == std::vector<Place>{{"/app/a.cu", 7}});
}

}  // namespace
}  // namespace kanalyze::run
