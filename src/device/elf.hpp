// The sections and symbols of a cubin, an ELF file. Parts that are out of bounds read as empty.
#pragma once

#include <elf.h>

#include <algorithm>
#include <string_view>
#include <vector>

namespace kanalyze::device {

inline std::string_view slice(std::string_view bytes, std::size_t offset, std::size_t size) {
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

  [[nodiscard]] std::string_view section_named(std::string_view wanted) const {
    const auto found = std::ranges::find(sections, wanted,
                                         [&](const Elf64_Shdr& section) { return name(section); });
    return found != sections.end() ? content(*found) : std::string_view();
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

}  // namespace kanalyze::device
