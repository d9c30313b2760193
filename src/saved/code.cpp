#include "saved/code.hpp"

#include <lz4.h>
#include <zstd.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <climits>
#include <tuple>

#include "device/cubin.hpp"
#include "device/elf.hpp"
#include "saved/ptx.hpp"

namespace kanalyze::saved {
namespace {

using device::array_of;
using device::fatbin_bytes;
using device::fatbin_header_bytes;
using device::fatbin_start;
using device::slice;

// Fatbins are undocumented. These layouts are what nvcc 12 and 13 write; the tests pin them.
struct EntryHeader {
  std::uint16_t kind, unused_1;
  std::uint32_t header_bytes;
  std::uint64_t padded_bytes;
  std::uint32_t compressed_bytes, unused_2, version, architecture;
  std::uint64_t unused_3, flags, unused_4, expanded_bytes;
};
constexpr std::uint16_t ptx_kind = 1, cubin_kind = 2;
constexpr std::uint64_t lz4_flag = 0x2000, zstd_flag = 0x8000;
constexpr std::uint16_t cuda_machine = 190;

void add_fatbins(std::string_view bytes, std::vector<std::string_view>& modules) {
  for (auto at = bytes.find(fatbin_start); at != std::string_view::npos;
       at = bytes.find(fatbin_start)) {
    bytes.remove_prefix(at);
    const std::size_t size = fatbin_bytes(bytes);
    const bool whole = size >= fatbin_header_bytes && size <= bytes.size();
    if (whole) modules.push_back(bytes.substr(0, size));
    bytes.remove_prefix(whole ? size : fatbin_start.size());
  }
}

/// The entries that can run on `architecture` come first, and of those the newest.
std::vector<FatbinEntry> best_first(std::string_view fatbin, int architecture) {
  auto entries = entries_of(fatbin);
  std::ranges::stable_sort(entries, std::greater(), [&](const FatbinEntry& entry) {
    return std::tuple(entry.architecture <= architecture, entry.architecture, !entry.is_ptx);
  });
  return entries;
}

}  // namespace

std::string FatbinEntry::expand() const {
  std::string image;
  if ((flags & (lz4_flag | zstd_flag)) == 0) {
    image = stored;
  } else if (bytes < INT_MAX && stored.size() < INT_MAX) {
    image.resize(bytes);
    const std::size_t size =
        (flags & zstd_flag) != 0
            ? ZSTD_decompress(image.data(), bytes, stored.data(), stored.size())
            : LZ4_decompress_safe(stored.data(), image.data(), static_cast<int>(stored.size()),
                                  static_cast<int>(bytes));
    image.resize(size <= bytes ? size : 0);
  }
  if (is_ptx) image.resize(std::min(image.size(), image.find('\0')));
  return image;
}

bool is_cubin(std::string_view image) {
  const auto header = array_of<Elf64_Ehdr>(slice(image, 0, sizeof(Elf64_Ehdr)));
  return image.starts_with(ELFMAG) && !header.empty() && header[0].e_machine == cuda_machine;
}

bool is_ptx(std::string_view image) {
  const std::string_view start = image.substr(0, 16384);
  return start.find('\0') >= start.size() - 1 && start.find(".version") != std::string_view::npos &&
         start.find(".target") != std::string_view::npos;
}

std::vector<FatbinEntry> entries_of(std::string_view fatbin) {
  std::vector<FatbinEntry> entries;
  std::string_view rest = slice(fatbin, fatbin_header_bytes, std::string_view::npos);
  while (rest.size() >= sizeof(EntryHeader)) {
    const EntryHeader header = array_of<EntryHeader>(rest.substr(0, sizeof(EntryHeader)))[0];
    if (header.header_bytes < sizeof header || header.header_bytes > rest.size()) break;
    const std::string_view padded = slice(rest, header.header_bytes, header.padded_bytes);
    rest.remove_prefix(header.header_bytes + padded.size());
    if (header.kind != ptx_kind && header.kind != cubin_kind) continue;
    const bool compressed = (header.flags & (lz4_flag | zstd_flag)) != 0;
    entries.push_back({header.kind == ptx_kind, static_cast<int>(header.architecture),
                       compressed ? header.expanded_bytes : padded.size(),
                       compressed ? padded.substr(0, header.compressed_bytes) : padded,
                       header.flags});
  }
  return entries;
}

std::vector<std::string_view> modules_in(std::string_view file) {
  if (is_cubin(file) || is_ptx(file)) return {file};
  std::vector<std::string_view> modules;
  if (file.starts_with(ELFMAG)) {
    // The second holds code that has yet to be linked, which a linked program keeps too.
    const device::Elf elf(file);
    add_fatbins(elf.section_named(".nv_fatbin"), modules);
    if (modules.empty()) add_fatbins(elf.section_named("__nv_relfatbin"), modules);
  }
  if (modules.empty()) add_fatbins(file, modules);
  return modules;
}

Symbols symbols_of(std::string_view module, int architecture) {
  if (is_fatbin(module)) {
    const auto entries = best_first(module, architecture);
    const std::string image = entries.empty() ? "" : entries.front().expand();
    return is_fatbin(image) ? Symbols() : symbols_of(image, architecture);
  }
  if (!is_cubin(module)) return {ptx::kernels(module), ptx::variables(module)};
  device::CubinFacts facts = device::read_cubin(module);
  Symbols symbols{.variables = std::move(facts.variables)};
  for (auto& kernel : facts.kernels) symbols.kernels.push_back(std::move(kernel.name));
  return symbols;
}

std::string ptx_of(std::string_view module, int architecture) {
  if (is_fatbin(module)) {
    for (const FatbinEntry& entry : best_first(module, architecture)) {
      if (entry.is_ptx && entry.architecture <= architecture) return entry.expand();
    }
    return "";
  }
  if (!is_cubin(module)) return is_ptx(module) ? std::string(module) : "";
  // A cubin with line information has its PTX too, with a zero byte for each line's end.
  std::string text(device::Elf(module).section_named(".nv_debug_ptx_txt"));
  std::ranges::replace(text, '\0', '\n');
  return text;
}

std::string machine_code(std::string_view module, const std::string& mangled, int architecture) {
  const auto code_in = [&](std::string_view cubin) {
    return std::string(device::Elf(cubin).section_named(".text." + mangled));
  };
  if (!is_fatbin(module)) return code_in(module);
  for (const FatbinEntry& entry : entries_of(module)) {
    if (!entry.is_ptx && entry.architecture == architecture) return code_in(entry.expand());
  }
  return "";
}

int architecture_of(const std::string& compute_capability) {
  int architecture = 0;
  for (const char digit : compute_capability.substr(0, 5)) {
    if (std::isdigit(static_cast<unsigned char>(digit)) != 0)
      architecture = (10 * architecture) + (digit - '0');
  }
  return architecture;
}

std::string stable_name(std::string_view mangled) {
  std::string name;
  while (!mangled.empty()) {
    std::size_t length = 0;
    const auto [end, error] =
        std::from_chars(mangled.data(), mangled.data() + mangled.size(), length);
    const auto digits = static_cast<std::size_t>(end - mangled.data());
    const std::string_view part =
        error == std::errc() ? mangled.substr(digits, length) : std::string_view();
    const std::size_t taken = std::max<std::size_t>(digits + part.size(), 1);
    if (!part.starts_with("_INTERNAL_") && !part.starts_with("_GLOBAL__N_"))
      name += mangled.substr(0, taken);
    mangled.remove_prefix(taken);
  }
  return name;
}

}  // namespace kanalyze::saved
