#pragma once

#include <string_view>

namespace kanalyze::launch {

/// Prints "kanalyze: MESSAGE" on stderr. Of control characters, only line breaks get through.
void say(std::string_view message);

}  // namespace kanalyze::launch
