#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kanalyze::inject {

/// What a replay has to know about a module and that no driver call tells.
struct CubinFacts {
  struct Function {
    std::string name;
    bool prints = false;        ///< It calls printf.
    bool uses_runtime = false;  ///< It calls malloc or free, or launches kernels.
  };

  std::vector<std::string> variables;  ///< __device__, __constant__ and __managed__.
  std::vector<Function> kernels;
};

/// Reads the symbols of a cubin, an ELF file. Parts that are out of bounds are ignored.
CubinFacts read_cubin(std::string_view image);

}  // namespace kanalyze::inject
