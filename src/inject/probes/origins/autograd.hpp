// Ties the nodes of PyTorch's backward pass to the calls of the forward pass.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "inject/probes/origins/numbering.hpp"

namespace kanalyze::inject {

struct Torch;

/// Null unless `binary` is a libtorch_cpu.so whose nodes can be read. It takes the loader's lock.
const Torch* find_torch(const std::string& binary);

/// PyTorch numbers the nodes that each thread creates, and an operator creates its node before it
/// launches. So the numbers at two calls in a row say which nodes were created between them.
class Autograd {
 public:
  struct Node {
    const char* type = nullptr;  ///< Mangled. Null outside the backward pass.
    Entry before = 0, after = 0;
  };

  /// The node that this thread is running.
  [[nodiscard]] Node running(const Torch& torch) const;
  void called(const Torch& torch, Entry site);

 private:
  struct Creation {
    std::uint64_t thread = 0, number = 0;
    Entry before = 0, after = 0;
  };
  std::vector<Creation> latest_;
};

}  // namespace kanalyze::inject
