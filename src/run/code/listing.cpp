#include "run/code/listing.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include <fstream>
#include <sstream>
#include <utility>

#include "cupti/pc_sampler.hpp"
#include "device/elf.hpp"
#include "kanalyze/error.hpp"
#include "launch/tool.hpp"

namespace kanalyze::run {
namespace {

bool is_compilers_routine(std::string_view symbol) {
  return symbol.substr(symbol.rfind('$') + 1).starts_with("__");
}

std::string bytes_of(const std::filesystem::path& file) {
  return (std::ostringstream() << std::ifstream(file, std::ios::binary).rdbuf()).str();
}

/// The scoreboard fields are as in Jia et al., "Dissecting the NVIDIA Volta GPU Architecture via
/// Microbenchmarking" (2018): one to signal a write, one to signal a read, and a mask to wait for.
Listed decode(std::uint64_t upper_half) {
  constexpr unsigned write_at = 46, read_at = 49, mask_at = 52, all_six = 0x3F;
  const auto bit = [&](unsigned at) { return 1U << ((upper_half >> at) & 7U); };
  return {.awaits = static_cast<unsigned>(upper_half >> mask_at) & all_six,
          .signals = (bit(write_at) | bit(read_at)) & all_six};
}

Listing read_function(const device::Elf& elf, const Elf64_Sym& function) {
  const auto halves = device::array_of<std::uint64_t>(elf.content(elf.sections[function.st_shndx]));
  Listing listing;
  for (std::size_t i = 1; i < halves.size(); i += 2) listing.push_back(decode(halves[i]));
  for (const Elf64_Sym& symbol : elf.symbols) {
    if (symbol.st_shndx != function.st_shndx || symbol.st_value == 0) continue;
    const std::size_t first = symbol.st_value / instruction_bytes;
    const std::size_t end = std::min(first + (symbol.st_size / instruction_bytes), listing.size());
    for (std::size_t i = first; i < end; ++i) listing[i].routine = elf.name(symbol);
  }
  return listing;
}

/// Follows nvdisasm's output through one function's section.
class SectionReader {
 public:
  /// nvdisasm names a place only when it changes, even from one section to the next.
  SectionReader(Listing& listing, std::vector<Place>& places)
      : listing_(listing), places_(places) {}

  void read(const std::string& line) {
    static const RE2 place(R"re(\s*//## File "(.*?)", line (\d+)(?: inlined at .*)?)re");
    static const RE2 instruction(R"(\s*/\*([0-9a-f]+)\*/\s+(.*?)\s*;.*)");
    static const RE2 label(R"((\S+):)");
    std::string text;
    std::int64_t number = 0;
    if (RE2::FullMatch(line, instruction, RE2::Hex(&number), &text)) {
      add(static_cast<std::size_t>(number / instruction_bytes), std::move(text));
    } else if (RE2::FullMatch(line, place, &text, &number)) {
      if (!std::exchange(in_places_, true)) places_.clear();
      if (number > 0) places_.push_back({std::filesystem::path(text).lexically_normal(), number});
    } else if (RE2::FullMatch(line, label, &text)) {
      labels_[text] = next_;
      // The compiler's own subroutines have no lines, and must not keep the one before them.
      if (is_compilers_routine(text)) places_.clear();
    }
  }

  void link_branches() {
    for (const auto& [from, label] : branches_) {
      if (const auto to = labels_.find(label); to != labels_.end() && to->second < listing_.size())
        listing_[from].target = to->second;
    }
  }

 private:
  void add(std::size_t index, std::string text) {
    static const RE2 jump(R"((?:@\S+ )?(BRA|CALL)\b.*`\((.*)\))");
    in_places_ = false;
    next_ = index + 1;
    if (index >= listing_.size()) return;
    Listed& listed = listing_[index];
    if (std::string opcode, name; RE2::FullMatch(text, jump, &opcode, &name)) {
      (opcode == "CALL" && !name.starts_with('.') ? listed.callee : branches_[index]) = name;
    }
    listed.text = std::move(text);
    listed.places = places_;
  }

  Listing& listing_;
  std::vector<Place>& places_;
  bool in_places_ = false;
  std::size_t next_ = 0;
  std::map<std::string, std::size_t> labels_;
  std::map<std::size_t, std::string> branches_;
};

}  // namespace

void add_disassembly(std::string_view printed, std::map<std::string, Listing>& by_function) {
  static const RE2 section(R"(\s*\.section\s+\.text\.([^,]+),.*)");
  std::istringstream lines{std::string(printed)};
  std::vector<Place> places;
  std::optional<SectionReader> reader;
  for (std::string line, name; std::getline(lines, line);) {
    if (RE2::FullMatch(line, section, &name)) {
      if (reader) reader->link_branches();
      reader.reset();
      if (by_function.contains(name)) reader.emplace(by_function[name], places);
    } else if (reader) {
      reader->read(line);
    }
  }
  if (reader) reader->link_branches();
}

Listings list_functions(const std::filesystem::path& cubin, const std::set<std::string>& names,
                        const std::filesystem::path& nvdisasm) {
  const std::string image = bytes_of(cubin);
  const device::Elf elf(image);
  Listings listings;
  std::vector<std::size_t> indices;
  for (std::size_t i = 0; i < elf.symbols.size(); ++i) {
    const Elf64_Sym& symbol = elf.symbols[i];
    if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx >= elf.sections.size())
      continue;
    const std::string name(elf.name(symbol));
    if (!names.contains(name)) continue;
    listings.by_function[name] = read_function(elf, symbol);
    indices.push_back(i);
  }
  if (nvdisasm.empty()) {
    listings.why_no_text =
        "nvdisasm was not found. Put the CUDA toolkit's on PATH, or set CUDA_HOME.";
  } else if (!indices.empty()) {
    try {
      constexpr std::chrono::seconds patience(120);
      add_disassembly(launch::output_of(
                          {nvdisasm, "--print-code", "--print-line-info-inline", "--no-dataflow",
                           "--cuda-function-index", fmt::to_string(fmt::join(indices, ",")), cubin},
                          patience),
                      listings.by_function);
    } catch (const Error& error) {
      listings.why_no_text =
          fmt::format("{} It may be older than the program's code: put a newer one first on PATH.",
                      error.what());
    }
  }
  return listings;
}

void locate_with_cupti(const std::filesystem::path& cubin, const std::string& function,
                       const std::set<std::int64_t>& offsets, Listing& listing) {
  const std::string image = bytes_of(cubin);
  if (device::Elf(image).section_named(".debug_line").empty()) return;
  for (const std::int64_t offset : offsets) {
    const auto index = static_cast<std::size_t>(offset / instruction_bytes);
    // CUPTI would give a subroutine with no lines the last line of the kernel.
    if (index >= listing.size() || is_compilers_routine(listing[index].routine)) continue;
    if (auto found = cupti::source_of(image, function, offset))
      listing[index].places = {{std::move(found->first), found->second}};
  }
}

}  // namespace kanalyze::run
