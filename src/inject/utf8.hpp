#pragma once

#include <cstdint>
#include <string>

namespace kanalyze::inject {

inline void append_utf8(std::string& text, std::uint32_t code) {
  const unsigned extra =
      (code >= 0x80 ? 1U : 0U) + (code >= 0x800 ? 1U : 0U) + (code >= 0x10000 ? 1U : 0U);
  const std::uint32_t lead = extra == 0 ? 0 : 0xFF80U >> extra;
  text += static_cast<char>(lead | (code >> (6 * extra)));
  for (unsigned i = extra; i-- > 0;) {
    text += static_cast<char>(0x80U | ((code >> (6 * i)) & 0x3FU));
  }
}

}  // namespace kanalyze::inject
