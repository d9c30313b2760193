// GPU code in its forms: cubins, PTX, and the fatbins that hold both inside programs.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "device/fatbin.hpp"

namespace kanalyze::saved {

using device::is_fatbin;

/// One cubin or PTX text of a fatbin.
struct FatbinEntry {
  bool is_ptx = false;
  int architecture = 0;  ///< Such as 90.
  std::size_t bytes = 0;
  std::string_view stored;
  std::uint64_t flags = 0;

  /// Empty when it is damaged, or compressed in a way that is not known.
  [[nodiscard]] std::string expand() const;
};

bool is_cubin(std::string_view image);
bool is_ptx(std::string_view image);
std::vector<FatbinEntry> entries_of(std::string_view fatbin);

/// The modules in a file, each of which the driver could load: the file itself, or the fatbins of
/// an executable, a library, an object file or an archive.
std::vector<std::string_view> modules_in(std::string_view file);

/// The mangled names of a module's kernels and variables. Of a fatbin's entries, the one that fits
/// `architecture` best is read.
struct Symbols {
  std::vector<std::string> kernels, variables;
};
Symbols symbols_of(std::string_view module, int architecture);

/// The module's PTX for the newest architecture up to that one. Empty when it has none.
std::string ptx_of(std::string_view module, int architecture);

/// The kernel's instructions for exactly that architecture. Empty when the module has only PTX.
std::string machine_code(std::string_view module, const std::string& mangled, int architecture);

/// 90 for "9.0".
int architecture_of(const std::string& compute_capability);

/// A symbol without the parts that nvcc derives from its file's path and contents.
std::string stable_name(std::string_view mangled);

}  // namespace kanalyze::saved
