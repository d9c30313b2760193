// The calling thread's native stack, by the compiler's own unwinder.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "inject/probes/origins/numbering.hpp"

namespace kanalyze::inject {

struct UnwoundStack {
  struct Frame {
    std::uintptr_t address = 0;
    /// How far above the base the address is stored. Zero when it was not found there.
    std::uint32_t slot = 0;
    std::string binary;
    std::uintptr_t load_bias = 0;
  };
  std::vector<Frame> frames;
};

/// The frames above `base`, an address in a running function's frame. It takes the loader's lock,
/// so the caller must hold none.
UnwoundStack unwind(const void* base);

/// Unwinding PyTorch's stack takes tens of microseconds, so each stack is unwound once. After that
/// it is recognised by finding the same return addresses at the same distances from the base.
class NativeStacks {
 public:
  explicit NativeStacks(journal::OriginTables& unwritten);

  /// Zero unless the stack above `base` has been added.
  [[nodiscard]] Entry recognise(const void* base) const;
  Entry add(const UnwoundStack& stack);

 private:
  /// Of a tree in which stacks share their inner frames. Node 0 is its root.
  struct Node {
    std::uintptr_t address = 0;
    std::uint32_t slot = 0, parent = 0, child = 0, sibling = 0;
    Entry stack = 0;
  };
  void remember(const UnwoundStack& stack, Entry entry);

  std::vector<Node> nodes_{1};
  Numbering<std::string> binaries_;
  Numbering<journal::NativeFrame> frames_;
  Numbering<std::vector<Entry>> stacks_;
};

}  // namespace kanalyze::inject
