#include "inject/probes/origins/native_stacks.hpp"

#include <link.h>
#include <pthread.h>
#include <unwind.h>

#include <algorithm>
#include <filesystem>
#include <span>
#include <utility>

#include "base/threads.hpp"

namespace kanalyze::inject {
namespace {

// PyTorch's deepest operators have about 60 frames between Python and the driver.
constexpr std::size_t most_frames = 96;
constexpr std::size_t most_nodes = std::size_t{1} << 20U;
constexpr std::size_t word_bytes = sizeof(std::uintptr_t);

/// The bytes from `base` to the top of the thread's stack. Zero on another stack, such as a
/// fibre's.
std::size_t room_above(std::uintptr_t base) {
  thread_local std::uintptr_t bottom = 0;
  thread_local std::size_t bytes = 0;
  if (bottom == 0) {
    const NoCancellation undisturbed;
    void* start = nullptr;
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
      pthread_attr_getstack(&attributes, &start, &bytes);
      pthread_attr_destroy(&attributes);
    }
    bottom = std::max<std::uintptr_t>(reinterpret_cast<std::uintptr_t>(start), 1);
  }
  return base - bottom < bytes ? bottom + bytes - base : 0;
}

[[gnu::no_sanitize("address")]] std::uintptr_t return_address_at(const void* base,
                                                                 std::size_t slot) {
  const auto word = *reinterpret_cast<const std::uintptr_t*>(static_cast<const char*>(base) + slot);
#ifdef __aarch64__
  return word & ((std::uintptr_t{1} << 48U) - 1);  // Without the pointer's signature.
#else
  return word;
#endif
}

struct Walk {
  const void* base;
  std::uintptr_t callee_record = 0;
  UnwoundStack stack;
};

_Unwind_Reason_Code take_frame(_Unwind_Context* context, void* argument) {
  Walk& walk = *static_cast<Walk*>(argument);
  const auto base = reinterpret_cast<std::uintptr_t>(walk.base);
  const std::uintptr_t address = _Unwind_GetIP(context);
#ifdef __aarch64__
  constexpr int frame_pointer = 29;
  const std::uintptr_t place =
      std::exchange(walk.callee_record, _Unwind_GetGR(context, frame_pointer)) + word_bytes;
#else
  const std::uintptr_t place = _Unwind_GetCFA(context) - word_bytes;
#endif
  if (address == 0) return _URC_END_OF_STACK;
  if (walk.stack.frames.empty() && place <= base) return _URC_NO_REASON;
  const std::size_t slot = place - base;
  const bool is_there = slot < std::min<std::size_t>(room_above(base), UINT32_MAX) &&
                        slot % word_bytes == 0 && return_address_at(walk.base, slot) == address;
  walk.stack.frames.push_back({address, is_there ? static_cast<std::uint32_t>(slot) : 0});
  return walk.stack.frames.size() < most_frames ? _URC_NO_REASON : _URC_END_OF_STACK;
}

const std::string& executable() {
  static const std::string& path = *[] {
    std::error_code ignored;
    return new std::string(std::filesystem::read_symlink("/proc/self/exe", ignored));
  }();
  return path;
}

int find_binaries(dl_phdr_info* binary, std::size_t /*size*/, void* argument) {
  for (const auto& segment : std::span(binary->dlpi_phdr, binary->dlpi_phnum)) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
    for (UnwoundStack::Frame& frame : static_cast<UnwoundStack*>(argument)->frames) {
      if (frame.address - binary->dlpi_addr - segment.p_vaddr > segment.p_memsz) continue;
      frame.binary = *binary->dlpi_name != '\0' ? binary->dlpi_name : executable();
      frame.load_bias = binary->dlpi_addr;
    }
  }
  return 0;
}

}  // namespace

UnwoundStack unwind(const void* base) {
  const NoCancellation undisturbed;
  Walk walk{base};
  walk.stack.frames.reserve(most_frames);
  _Unwind_Backtrace(take_frame, &walk);
  dl_iterate_phdr(find_binaries, &walk.stack);
  auto& frames = walk.stack.frames;
  const auto python =
      std::ranges::find_if(frames, journal::is_python, &UnwoundStack::Frame::binary);
  if (python != frames.end()) frames.erase(python + 1, frames.end());
  for (UnwoundStack::Frame& frame : frames) {
    if (frame.binary.empty() || frame.binary.starts_with('/')) continue;
    std::error_code ignored;  // The launcher may be in another folder.
    frame.binary = std::filesystem::absolute(frame.binary, ignored);
  }
  return std::move(walk.stack);
}

NativeStacks::NativeStacks(journal::OriginTables& unwritten)
    : binaries_(unwritten.binaries),
      frames_(unwritten.native_frames),
      stacks_(unwritten.native_stacks) {}

Entry NativeStacks::recognise(const void* base) const {
  const std::size_t room = room_above(reinterpret_cast<std::uintptr_t>(base));
  for (std::uint32_t at = nodes_[0].child; at != 0;) {
    const Node& node = nodes_[at];
    if (node.slot < room && return_address_at(base, node.slot) == node.address) {
      if (node.stack != 0) return node.stack;
      at = node.child;
      continue;
    }
    // A frame whose size varies may hold the address that an earlier call left, so go back too.
    while (at != 0 && nodes_[at].sibling == 0) at = nodes_[at].parent;
    at = nodes_[at].sibling;
  }
  return 0;
}

Entry NativeStacks::add(const UnwoundStack& stack) {
  std::vector<Entry> frames;
  frames.reserve(stack.frames.size());
  for (const auto& frame : stack.frames) {
    frames.push_back(frame.binary.empty() ? frames_.of({})
                                          : frames_.of({binaries_.of(frame.binary),
                                                        frame.address - frame.load_bias}));
  }
  const Entry entry = stacks_.of(frames);
  if (std::ranges::count(stack.frames, 0U, &UnwoundStack::Frame::slot) == 0) remember(stack, entry);
  return entry;
}

void NativeStacks::remember(const UnwoundStack& stack, Entry entry) {
  if (nodes_.size() > most_nodes) nodes_.assign(1, {});
  std::uint32_t parent = 0;
  for (const auto& frame : stack.frames) {
    std::uint32_t at = nodes_[parent].child;
    while (at != 0 && (nodes_[at].address != frame.address || nodes_[at].slot != frame.slot)) {
      at = nodes_[at].sibling;
    }
    if (at == 0) {
      at = static_cast<std::uint32_t>(nodes_.size());
      nodes_.push_back({frame.address, frame.slot, parent, 0, nodes_[parent].child});
      nodes_[parent].child = at;
    }
    parent = at;
  }
  nodes_[parent].stack = entry;
}

}  // namespace kanalyze::inject
