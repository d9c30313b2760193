#include "run/origins/binaries.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <sstream>

#include "base/mapped_file.hpp"
#include "device/elf.hpp"
#include "kanalyze/error.hpp"
#include "launch/tool.hpp"
#include "run/origins/user_code.hpp"

namespace kanalyze::run {
namespace {

namespace fs = std::filesystem;

void name_functions(const device::Elf& elf, Binary& binary) {
  const auto name_from = [&](const std::vector<Elf64_Sym>& symbols, const auto& name_of) {
    for (const Elf64_Sym& symbol : symbols) {
      if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC) continue;
      for (auto found = binary.places.upper_bound(symbol.st_value);
           found != binary.places.end() && found->first <= symbol.st_value + symbol.st_size;
           ++found) {
        found->second = {{std::string(name_of(symbol))}};
      }
    }
  };
  name_from(elf.symbols, [&](const Elf64_Sym& symbol) { return elf.name(symbol); });
  if (!elf.symbols.empty()) return;
  const std::string_view names = elf.section_named(".dynstr");
  name_from(device::array_of<Elf64_Sym>(elf.section_named(".dynsym")), [&](const auto& symbol) {
    const std::string_view rest = device::slice(names, symbol.st_name, std::string_view::npos);
    return rest.substr(0, rest.find('\0'));
  });
}

/// All three take the same options and print the same form.
fs::path find_addr2line() {
  const char* variable = std::getenv("PATH");
  for (const char* name : {"addr2line", "llvm-addr2line", "eu-addr2line"}) {
    std::istringstream path(std::string(variable != nullptr ? variable : "") + ":/usr/bin");
    for (std::string folder; std::getline(path, folder, ':');) {
      fs::path tool = fs::path(folder) / name;
      if (tool.is_absolute() && access(tool.c_str(), X_OK) == 0) return tool;
    }
  }
  return {};
}

/// From "solver.cu:12 (discriminator 3)", or "solver.cu:12:5" with a column.
CodePlace place_of(std::string function, std::string text) {
  if (function == "??") function.clear();
  text = text.substr(0, text.rfind(" (discriminator "));
  std::int64_t line = 0;
  for (int numbers = 0; numbers < 2; ++numbers) {
    const std::size_t colon = text.find_last_not_of("0123456789");
    if (colon == std::string::npos || text[colon] != ':') break;
    line = std::strtoll(text.c_str() + colon + 1, nullptr, 10);
    text.resize(colon);
  }
  return {std::move(function), fs::path(text).lexically_normal(), line};
}

/// Each address comes on a line of its own, and then two lines for each function there.
void read_lines(const std::string& output, Binary& binary) {
  std::istringstream in(output);
  std::map<std::uint64_t, std::vector<CodePlace>> found;
  std::uint64_t address = 0;
  for (std::string first, second; std::getline(in, first);) {
    if (first.starts_with("0x")) {
      address = std::strtoull(first.c_str(), nullptr, 16) + 1;
    } else if (std::getline(in, second)) {
      found[address].push_back(place_of(first.substr(0, first.find(" inlined at ")), second));
    }
  }
  for (auto& [at, places] : found) {
    if (places.front().line > 0) binary.places[at] = std::move(places);
  }
}

void find_lines(const std::string& path, Binary& binary) try {
  constexpr std::chrono::seconds patience(60);
  constexpr std::size_t most_words = 20'000;  // Well within the limit on a command line.
  const fs::path tool = find_addr2line();
  if (tool.empty()) throw Error("addr2line was not found. Install binutils.");
  const std::vector<std::string> start{tool, "-a", "-f", "-i", "-e", path};
  std::vector<std::string> command = start;
  for (const auto& [address, places] : binary.places) {
    command.push_back(fmt::format("{:#x}", address - 1));  // Inside the call, not after it.
    if (command.size() < most_words && address != binary.places.rbegin()->first) continue;
    read_lines(launch::output_of(std::exchange(command, start), patience), binary);
  }
} catch (const Error& error) {
  binary.no_lines_reason = error.what();
}

Binary read_binary(const std::string& path, const std::set<std::uint64_t>& addresses) {
  Binary binary{kind_of_binary(path)};
  if (binary.kind != Binary::Kind::users && binary.kind != Binary::Kind::torch) return binary;
  for (const std::uint64_t address : addresses) binary.places[address].emplace_back();
  const MappedFile file(path);
  const device::Elf elf(file.bytes);
  name_functions(elf, binary);
  if (binary.kind == Binary::Kind::torch) return binary;

  const std::string name = fs::path(path).filename();
  binary.no_lines_reason =
      file.bytes.empty()
          ? name + " could not be read after the run."
          : name + " has no lines for its host code. Compile it with -g, and do not strip it.";
  const auto has = [&](const char* section) { return !elf.section_named(section).empty(); };
  if (has(".debug_line") || has(".zdebug_line") || has(".gnu_debuglink")) find_lines(path, binary);
  return binary;
}

}  // namespace

Binaries::Binaries(const journal::Journals& journals) {
  for (const auto& process : journals) {
    const journal::OriginTables& tables = process.origins;
    for (const auto& [binary, address] : tables.native_frames) {
      if (binary > 0 && binary <= tables.binaries.size())
        addresses_[tables.binaries[binary - 1]].insert(address);
    }
  }
}

const Binary& Binaries::at(const std::string& path) {
  const auto [entry, is_new] = read_.try_emplace(path);
  if (is_new) entry->second = read_binary(path, addresses_[path]);
  return entry->second;
}

}  // namespace kanalyze::run
