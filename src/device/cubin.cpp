#include "device/cubin.hpp"

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <set>

#include "device/elf.hpp"

namespace kanalyze::device {
namespace {

// Cubins are undocumented. These values are what nvcc 12 and 13 write; the tests pin them.
constexpr unsigned entry_point_flag = 0x10;   // In a symbol's st_other.
constexpr unsigned sized_attribute = 4;       // A record in .nv.info whose value is its length.
constexpr unsigned externs_attribute = 0x0F;  // Lists the undefined symbols that a function calls.

bool is_variable(const Elf& elf, const Elf64_Sym& symbol) {
  const unsigned type = ELF64_ST_TYPE(symbol.st_info);
  if (type == STT_FUNC || type == STT_SECTION || symbol.st_size == 0) return false;
  const std::string_view name = elf.name(symbol);
  // String literals and the texts of assertions are never written.
  if (name.starts_with("$str") || name.starts_with("__unnamed_")) return false;
  if (symbol.st_shndx == SHN_XINDEX) return true;
  if (symbol.st_shndx >= elf.sections.size()) return false;
  const std::string_view section = elf.name(elf.sections[symbol.st_shndx]);
  return section.starts_with(".nv.global") || section.starts_with(".nv.constant3");
}

Services services_in(const Elf& elf, std::string_view info) {
  Services services;
  struct Attribute {
    std::uint8_t format, kind;
    std::uint16_t value;
  };
  while (info.size() >= sizeof(Attribute)) {
    const Attribute attribute = array_of<Attribute>(info.substr(0, sizeof(Attribute)))[0];
    const auto data =
        slice(info, sizeof(Attribute), attribute.format == sized_attribute ? attribute.value : 0);
    info.remove_prefix(sizeof(Attribute) + data.size());
    if (attribute.kind != externs_attribute) continue;
    for (const std::uint32_t index : array_of<std::uint32_t>(data)) {
      // Kernels that it may launch are listed too.
      if (index >= elf.symbols.size() || elf.symbols[index].st_shndx != SHN_UNDEF) continue;
      const std::string_view callee = elf.name(elf.symbols[index]);
      const auto has = [&](std::string_view part) {
        return callee.find(part) != std::string_view::npos;
      };
      services |= {.prints = callee == "vprintf",
                   .allocates = callee == "free" || has("malloc") || has("Malloc"),
                   .launches = has("LaunchDevice") || has("GraphLaunch")};
    }
  }
  return services;
}

bool is_kernel(const Elf64_Sym& symbol) {
  return ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && (symbol.st_other & entry_point_flag) != 0;
}

/// The functions that calls through pointers may lead to, or nothing if the cubin does not say.
std::optional<std::set<std::string_view>> indirect_callees(const Elf& elf) {
  struct Edge {
    std::uint32_t from;
    std::int32_t to;
  };
  // The call graph holds several lists, each of which starts with {0, its number}.
  constexpr std::int32_t calls = -1;
  constexpr std::int32_t address_taken = -2;
  const std::string_view graph = elf.section_named(".nv.callgraph");
  if (graph.empty()) return std::nullopt;
  std::multimap<std::uint32_t, std::uint32_t> callees;
  std::vector<std::uint32_t> pending;
  std::int32_t list = 0;
  for (const Edge& edge : array_of<Edge>(graph)) {
    if (edge.from == 0) {
      list = edge.to;
    } else if (list == calls) {
      callees.emplace(edge.from, edge.to);
    } else if (list == address_taken) {
      pending.push_back(edge.from);
    }
  }
  std::set<std::string_view> names;
  while (!pending.empty()) {
    const std::uint32_t index = pending.back();
    pending.pop_back();
    if (index >= elf.symbols.size() || is_kernel(elf.symbols[index])) continue;
    names.insert(elf.name(elf.symbols[index]));
    while (auto callee = callees.extract(index)) pending.push_back(callee.mapped());
  }
  return names;
}

/// Triton compiles Python files into kernels with a fixed block size. Numba's have none.
bool is_by_triton(const Elf& elf) {
  using namespace std::string_view_literals;
  return elf.section_named(".debug_line").find(".py\0"sv) != std::string_view::npos &&
         elf.section_named(".nv_debug_ptx_txt").find(".reqntid") != std::string_view::npos;
}

}  // namespace

CubinFacts read_cubin(std::string_view image) {
  const Elf elf(image);
  CubinFacts facts{.by_triton = is_by_triton(elf)};
  std::map<std::string_view, Services> kernels;
  for (const Elf64_Sym& symbol : elf.symbols) {
    if (is_kernel(symbol)) {
      kernels.try_emplace(elf.name(symbol));
    } else if (is_variable(elf, symbol)) {
      facts.variables.emplace_back(elf.name(symbol));
    }
  }
  constexpr std::string_view info_prefix = ".nv.info.";
  // A kernel's record covers all that it calls by name.
  const auto indirect = indirect_callees(elf);
  Services of_any_kernel;
  Services of_module;
  for (const Elf64_Shdr& section : elf.sections) {
    if (!elf.name(section).starts_with(info_prefix)) continue;
    const std::string_view function = elf.name(section).substr(info_prefix.size());
    const Services services = services_in(elf, elf.content(section));
    of_module |= services;
    if (const auto kernel = kernels.find(function); kernel != kernels.end()) {
      kernel->second |= services;
    } else if (!indirect || indirect->contains(function)) {
      of_any_kernel |= services;
    }
  }
  for (auto& [name, services] : kernels) {
    services |= of_any_kernel;
    if (services.launches) services |= of_module;
    facts.kernels.push_back({std::string(name), services});
  }
  return facts;
}

}  // namespace kanalyze::device
