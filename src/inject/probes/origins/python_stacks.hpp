// The calling thread's Python stack, read without the interpreter's lock.
#pragma once

#include <cstdint>
#include <memory>
#include <unordered_map>

#include "inject/probes/origins/numbering.hpp"

namespace kanalyze::inject {

struct Python;

/// The process's interpreter, or null when it has none. Throws Error for one that cannot be read.
/// It takes the loader's lock.
const Python* find_python();

/// A thread that is inside a CUDA call does not change its frames, no other thread may, and the
/// code objects that they hold are immutable. So nothing here needs the lock or makes an object.
class PythonStacks {
 public:
  explicit PythonStacks(journal::OriginTables& unwritten)
      : frames_(unwritten.python_frames), stacks_(unwritten.python_stacks) {}

  /// Zero when the thread runs no Python.
  Entry current(const Python& python);

 private:
  struct Frame;
  template <class Visit>
  static void for_each_frame(const Python& python, const Visit& visit);
  [[nodiscard]] const char* module_class(const Python& python, const Frame& frame) const;
  [[nodiscard]] std::uint64_t hash_of(const Python& python, const Frame& frame) const;
  Entry describe(const Python& python, const Frame& frame);

  /// The code of the method through which every torch.nn.Module is called.
  const char* module_call_ = nullptr;
  std::unordered_map<std::uint64_t, Entry> frames_by_hash_, stacks_by_hash_;
  Numbering<journal::PythonFrame> frames_;
  Numbering<std::vector<Entry>> stacks_;
};

}  // namespace kanalyze::inject
