#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "device/cubin.hpp"

namespace kanalyze::device {

/// The facts of every cubin that the driver has loaded, by kernel. Safe to use from any thread,
/// since the driver loads modules in the middle of other calls.
class Modules {
 public:
  struct Traits {
    std::vector<std::string> variables;
    Services services;
    bool by_triton = false;
  };

  /// Cubins are kept, for source lines, only when there is a folder to write them to.
  explicit Modules(std::filesystem::path folder) : folder_(std::move(folder)) {}

  void loaded(std::string_view cubin);
  /// The union over all cubins that have a kernel of this name.
  Traits traits(const std::string& kernel);
  /// Writes the cubin whose checksum has this low half to a file, once. Empty when unknown.
  std::string file_of(std::uint32_t checksum);

  // A saved launch needs its kernel's code.

  /// From now on, keeps every cubin and what it was loaded from.
  void keep_code() { keeps_code_ = true; }
  /// Call these on the program's thread, around a call that loads `image` as a module or library.
  static void load_begins();
  void load_ended(const void* handle, const void* image);
  /// The cubin of the module, or if that is not known, the latest that has a kernel of this name.
  std::shared_ptr<const std::string> cubin_of(const std::string& kernel, const void* module);

  /// A fatbin or PTX. One that is part of the program's file is not copied, and may be unmapped.
  struct Source {
    std::string_view bytes;
    std::shared_ptr<const std::string> copy;
    std::shared_ptr<const std::string>
        cubin;  ///< What the driver made of it, unless that was later.
  };
  /// The latest comes first.
  std::vector<Source> sources();

 private:
  struct Entry {
    std::shared_ptr<const std::vector<std::string>> variables;
    Services services;
    bool by_triton = false;
  };

  std::filesystem::path folder_;
  std::mutex mutex_;
  /// By the hash of the name: frameworks load tens of thousands of kernels with long names.
  std::unordered_multimap<std::size_t, Entry> kernels_;
  std::map<std::uint32_t, std::string> images_;  ///< Emptied once they are written.

  bool keeps_code_ = false;
  std::unordered_map<std::size_t, std::shared_ptr<const std::string>> latest_cubins_;
  std::map<const void*, std::shared_ptr<const std::string>> module_cubins_;
  std::vector<Source> sources_;
};

}  // namespace kanalyze::device
