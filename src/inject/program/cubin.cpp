#include "inject/program/cubin.hpp"

#include <elf.h>

#include <algorithm>
#include <cstdint>
#include <map>

namespace kanalyze::inject {
namespace {

// Cubins are undocumented. These values are what nvcc 12 and 13 write; the tests pin them.
constexpr unsigned entry_point_flag = 0x10;   // In a symbol's st_other.
constexpr unsigned sized_attribute = 4;       // A record in .nv.info whose value is its length.
constexpr unsigned externs_attribute = 0x0F;  // Lists the undefined symbols that a function calls.

std::string_view slice(std::string_view bytes, std::size_t offset, std::size_t size) {
  return bytes.substr(std::min(offset, bytes.size()), size);
}

template <class T>
std::vector<T> array_of(std::string_view bytes) {
  std::vector<T> items(bytes.size() / sizeof(T));
  bytes.copy(reinterpret_cast<char*>(items.data()), items.size() * sizeof(T));
  return items;
}

class Elf {
 public:
  explicit Elf(std::string_view image) : image_(image) {
    const auto header = array_of<Elf64_Ehdr>(slice(image, 0, sizeof(Elf64_Ehdr)));
    if (header.empty() || !image.starts_with(ELFMAG)) return;
    // With 65,280 sections or more, the first section header holds the real numbers.
    const auto first = array_of<Elf64_Shdr>(slice(image, header[0].e_shoff, sizeof(Elf64_Shdr)));
    if (first.empty()) return;
    const std::size_t count = header[0].e_shnum != 0 ? header[0].e_shnum : first[0].sh_size;
    sections = array_of<Elf64_Shdr>(slice(image, header[0].e_shoff, count * sizeof(Elf64_Shdr)));
    section_names_ = header[0].e_shstrndx != SHN_XINDEX ? header[0].e_shstrndx : first[0].sh_link;
    const auto table = std::ranges::find(sections, Elf64_Word{SHT_SYMTAB}, &Elf64_Shdr::sh_type);
    if (table == sections.end()) return;
    symbols = array_of<Elf64_Sym>(content(*table));
    symbol_names_ = table->sh_link;
  }

  [[nodiscard]] std::string_view content(const Elf64_Shdr& section) const {
    return slice(image_, section.sh_offset, section.sh_size);
  }
  [[nodiscard]] std::string_view name(const Elf64_Shdr& section) const {
    return text(section_names_, section.sh_name);
  }
  [[nodiscard]] std::string_view name(const Elf64_Sym& symbol) const {
    return text(symbol_names_, symbol.st_name);
  }

  std::vector<Elf64_Shdr> sections;
  std::vector<Elf64_Sym> symbols;

 private:
  [[nodiscard]] std::string_view text(std::size_t table, std::size_t offset) const {
    if (table >= sections.size()) return {};
    const std::string_view rest = slice(content(sections[table]), offset, std::string_view::npos);
    return rest.substr(0, rest.find('\0'));
  }

  std::string_view image_;
  std::size_t section_names_ = 0, symbol_names_ = 0;
};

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

void note_calls(const Elf& elf, std::string_view info, CubinFacts::Function& function) {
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
      const std::string_view callee =
          index < elf.symbols.size() ? elf.name(elf.symbols[index]) : "";
      function.prints |= callee == "vprintf";
      function.uses_runtime |= callee == "malloc" || callee == "free" ||
                               callee == "__nv_aligned_device_malloc" ||
                               callee.find("LaunchDevice") != std::string_view::npos ||
                               callee.find("GraphLaunch") != std::string_view::npos;
    }
  }
}

}  // namespace

CubinFacts read_cubin(std::string_view image) {
  const Elf elf(image);
  CubinFacts facts;
  std::map<std::string_view, CubinFacts::Function> kernels;
  for (const Elf64_Sym& symbol : elf.symbols) {
    if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && (symbol.st_other & entry_point_flag) != 0) {
      kernels[elf.name(symbol)].name = elf.name(symbol);
    } else if (is_variable(elf, symbol)) {
      facts.variables.emplace_back(elf.name(symbol));
    }
  }
  constexpr std::string_view info_prefix = ".nv.info.";
  CubinFacts::Function shared;  // Any kernel may call a function that was not inlined.
  for (const Elf64_Shdr& section : elf.sections) {
    if (!elf.name(section).starts_with(info_prefix)) continue;
    const auto kernel = kernels.find(elf.name(section).substr(info_prefix.size()));
    note_calls(elf, elf.content(section), kernel != kernels.end() ? kernel->second : shared);
  }
  for (auto& [name, kernel] : kernels) {
    kernel.prints |= shared.prints;
    kernel.uses_runtime |= shared.uses_runtime;
    facts.kernels.push_back(std::move(kernel));
  }
  return facts;
}

}  // namespace kanalyze::inject
