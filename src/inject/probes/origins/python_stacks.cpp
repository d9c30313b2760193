#include "inject/probes/origins/python_stacks.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "inject/utf8.hpp"
#include "kanalyze/error.hpp"

namespace kanalyze::inject {
namespace {

/// Offsets in CPython's structs, from each release's headers. They are the same on x86-64 and
/// AArch64, and do not change within a minor release.
struct Layout {
  std::string_view release;
  int thread_frame;
  int cframe_frame;  ///< Negative where the thread points straight at its frame.
  int frame_code, frame_caller, frame_position, frame_locals;
  int code_bytes, code_file, code_name, code_first_line;
  /// The bytes for each unit of an integer position; zero where it is a pointer into the code.
  int position_unit;
};
// clang-format off
constexpr auto layouts = std::to_array<Layout>({
    {"3.8.",  24, -1, 32, 24, 104, 360, 176, 104, 112, 40, 1},
    {"3.9.",  24, -1, 32, 24, 104, 360, 176, 104, 112, 40, 1},
    {"3.10.", 24, -1, 32, 24,  96, 352, 176, 104, 112, 40, 2},
    {"3.11.", 56,  8, 32, 48,  56,  72, 184, 112, 120, 72, 0},
    {"3.12.", 56,  0,  0,  8,  56,  72, 192, 112, 120, 68, 0},
    {"3.13.", 72, -1,  0,  8,  56,  72, 200, 112, 120, 68, 0},
    {"3.14.", 72, -1,  0,  8,  56,  80, 208, 112, 120, 68, 0},
});
// clang-format on
constexpr int object_type = 8, type_name = 24, type_bytes = 32;

constexpr int most_python_frames = 256;
constexpr std::size_t most_hashes = std::size_t{1} << 18U;
constexpr std::ptrdiff_t most_characters = 4096;

template <class T = const char*>
T field(const char* object, int offset) {
  T value;
  std::memcpy(static_cast<void*>(&value), object + offset, sizeof(T));
  return value;
}

/// From 3.14 on, a frame's references have flags in their low bits.
const char* reference(const char* frame, int offset) {
  return field(frame, offset) - (field<std::uintptr_t>(frame, offset) & 3U);
}

template <class T>
bool bind(T*& pointer, const char* name) {
  pointer = reinterpret_cast<T*>(dlsym(RTLD_DEFAULT, name));
  return pointer != nullptr;
}

}  // namespace

/// None of these functions takes a lock or allocates.
struct Python : Layout {
  int (*is_initialized)();
  const char* (*this_thread)();
  int (*line_at)(const char* code, int position);
  std::ptrdiff_t (*length)(const char* text);
  std::uint32_t (*character)(const char* text, std::ptrdiff_t index);
  const char *code_type, *text_type;

  [[nodiscard]] std::string utf8(const char* text) const {
    std::string result;
    if (field(text, object_type) != text_type) return result;
    for (std::ptrdiff_t i = 0, end = std::min(length(text), most_characters); i < end; ++i) {
      const std::uint32_t code = character(text, i);
      if (code >= 0xDC80 && code <= 0xDCFF) {
        result += static_cast<char>(code & 0xFFU);  // A byte of a path that did not decode.
      } else {
        append_utf8(result, code);
      }
    }
    return result;
  }
};

const Python* find_python() {
  const char* (*version)() = nullptr;
  if (!bind(version, "Py_GetVersion")) return nullptr;
  const std::string_view text = version();
  const auto* layout = std::ranges::find_if(
      layouts, [&](const Layout& known) { return text.starts_with(known.release); });
  Python python{};
  const bool is_plain = dlsym(RTLD_DEFAULT, "_Py_MergeZeroLocalRefcount") == nullptr;
  if (layout == layouts.end() || !is_plain || !bind(python.is_initialized, "Py_IsInitialized") ||
      !bind(python.this_thread, "PyGILState_GetThisThreadState") ||
      !bind(python.line_at, "PyCode_Addr2Line") || !bind(python.length, "PyUnicode_GetLength") ||
      !bind(python.character, "PyUnicode_ReadChar") || !bind(python.code_type, "PyCode_Type") ||
      !bind(python.text_type, "PyUnicode_Type") ||
      field<std::ptrdiff_t>(python.code_type, type_bytes) != layout->code_bytes) {
    throw Error("kanalyze cannot read the stack of this Python (" +
                std::string(text.substr(0, text.find(' '))) +
                "). It knows CPython 3.8 to 3.14, but not the free-threaded builds.");
  }
  static_cast<Layout&>(python) = *layout;
  return new Python(python);
}

struct PythonStacks::Frame {
  const char *frame, *code;
  int position;  ///< In bytes of the code.
};

template <class Visit>
void PythonStacks::for_each_frame(const Python& python, const Visit& visit) {
  // Finalising frees the frames of daemon threads, after it has cleared this flag.
  const char* thread = python.is_initialized() != 0 ? python.this_thread() : nullptr;
  if (thread == nullptr) return;
  const char* frame = field(thread, python.thread_frame);
  if (frame != nullptr && python.cframe_frame >= 0) frame = field(frame, python.cframe_frame);
  for (int depth = 0; frame != nullptr && depth < most_python_frames;
       frame = field(frame, python.frame_caller), ++depth) {
    const char* code = reference(frame, python.frame_code);
    if (code == nullptr || field(code, object_type) != python.code_type) continue;
    visit(Frame{
        frame, code,
        python.position_unit != 0
            ? python.position_unit * field<int>(frame, python.frame_position)
            : static_cast<int>(field(frame, python.frame_position) - code) - python.code_bytes});
  }
}

const char* PythonStacks::module_class(const Python& python, const Frame& frame) const {
  const char* self =
      frame.code == module_call_ ? reference(frame.frame, python.frame_locals) : nullptr;
  return self != nullptr ? field(self, object_type) : nullptr;
}

/// Code that was freed may leave its address to other code, which the names then tell apart.
std::uint64_t PythonStacks::hash_of(const Python& python, const Frame& frame) const {
  std::uint64_t hash = field<std::uint32_t>(frame.code, python.code_first_line);
  hash = hash << 32U | static_cast<std::uint32_t>(frame.position);
  for (const char* pointer : {frame.code, field(frame.code, python.code_file),
                              field(frame.code, python.code_name), module_class(python, frame)}) {
    hash = mixed(hash, reinterpret_cast<std::uintptr_t>(pointer));
  }
  return hash;
}

Entry PythonStacks::describe(const Python& python, const Frame& frame) {
  const auto known = frames_by_hash_.find(hash_of(python, frame));
  if (known != frames_by_hash_.end()) return known->second;
  journal::PythonFrame described{python.utf8(field(frame.code, python.code_file)),
                                 python.utf8(field(frame.code, python.code_name)),
                                 python.line_at(frame.code, frame.position)};
  if (described.function == "_wrapped_call_impl" &&
      described.file.ends_with("torch/nn/modules/module.py")) {
    module_call_ = frame.code;
  }
  if (const char* type = module_class(python, frame)) described.module = field(type, type_name);
  return frames_by_hash_[hash_of(python, frame)] = frames_.of(described);
}

Entry PythonStacks::current(const Python& python) {
  std::uint64_t hash = 0;
  for_each_frame(python, [&](const Frame& frame) { hash = mixed(hash, hash_of(python, frame)); });
  if (hash == 0) return 0;
  const auto known = stacks_by_hash_.find(hash);
  if (known != stacks_by_hash_.end()) return known->second;

  if (stacks_by_hash_.size() + frames_by_hash_.size() > most_hashes) {
    stacks_by_hash_.clear();
    frames_by_hash_.clear();
  }
  std::vector<Entry> frames;
  hash = 0;  // It changes when `describe` finds the modules' method.
  for_each_frame(python, [&](const Frame& frame) {
    frames.push_back(describe(python, frame));
    hash = mixed(hash, hash_of(python, frame));
  });
  return stacks_by_hash_[hash] = stacks_.of(frames);
}

}  // namespace kanalyze::inject
