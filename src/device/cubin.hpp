#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kanalyze::device {

/// What a kernel asks of the driver while it runs.
struct Services {
  bool prints = false;
  bool allocates = false;  ///< It calls malloc or free.
  bool launches = false;   ///< It launches kernels or graphs.

  [[nodiscard]] bool any() const { return prints || allocates || launches; }
  Services& operator|=(const Services& other) {
    prints |= other.prints;
    allocates |= other.allocates;
    launches |= other.launches;
    return *this;
  }
};

/// What a replay has to know about a module and that no driver call tells.
struct CubinFacts {
  struct Function {
    std::string name;
    Services services;
  };

  std::vector<std::string> variables;  ///< __device__, __constant__ and __managed__.
  std::vector<Function> kernels;
  bool by_triton = false;
};

/// Reads the symbols of a cubin, an ELF file. Parts that are out of bounds are ignored.
CubinFacts read_cubin(std::string_view image);

}  // namespace kanalyze::device
