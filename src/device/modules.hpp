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
};

}  // namespace kanalyze::device
