// The header of a fatbin, in which nvcc packs a module's cubins and PTX.
#pragma once

#include <cstdint>

#include "device/elf.hpp"

namespace kanalyze::device {

inline constexpr std::string_view fatbin_start("\x50\xED\x55\xBA\x01\x00\x10\x00", 8);
inline constexpr std::size_t fatbin_header_bytes = 16;

inline bool is_fatbin(std::string_view image) { return image.starts_with(fatbin_start); }

/// The whole size of the fatbin that starts with `header`, or 0 if it is none.
inline std::size_t fatbin_bytes(std::string_view header) {
  const auto size = array_of<std::uint64_t>(slice(header, fatbin_start.size(), 8));
  return is_fatbin(header) && !size.empty() ? fatbin_header_bytes + size[0] : 0;
}

}  // namespace kanalyze::device
