// The machine code of a cubin's functions, with what is known of each instruction.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace kanalyze::run {

/// From Volta on, every instruction takes this much.
inline constexpr std::int64_t instruction_bytes = 16;

struct Place {
  std::string file;
  std::int64_t line = 0;
  auto operator<=>(const Place&) const = default;
};

struct Listed {
  /// Masks of the six scoreboards, with which a warp waits for results of variable latency.
  unsigned awaits = 0, signals = 0;
  std::string routine;  ///< The symbol of the subroutine that holds it, if one does.
  // The rest needs nvdisasm, but for the innermost place.
  std::optional<std::string> text;
  std::vector<Place> places;  ///< The innermost first, then each call that it was inlined at.
  std::optional<std::size_t> target;  ///< The instruction that it may branch to.
  std::string callee;
};

/// One function's instructions in order, with the subroutines that follow it in its section.
using Listing = std::vector<Listed>;

struct Listings {
  std::map<std::string, Listing> by_function;
  std::string why_no_text;  ///< Empty when nvdisasm has read them.
};

/// Adds what `nvdisasm --print-code --print-line-info-inline` has printed.
void add_disassembly(std::string_view printed, std::map<std::string, Listing>& by_function);

/// The functions of the cubin that have one of these names. `nvdisasm` is empty if there is none.
Listings list_functions(const std::filesystem::path& cubin, const std::set<std::string>& names,
                        const std::filesystem::path& nvdisasm);

/// Finds the line of each instruction at these offsets with CUPTI, which needs no nvdisasm.
void locate_with_cupti(const std::filesystem::path& cubin, const std::string& function,
                       const std::set<std::int64_t>& offsets, Listing& listing);

}  // namespace kanalyze::run
