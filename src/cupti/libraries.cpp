#include "cupti/libraries.hpp"

#include <cupti_version.h>
#include <dlfcn.h>
#include <link.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <vector>

#include "cupti/api.hpp"

namespace kanalyze::cupti {
namespace {

namespace fs = std::filesystem;

// Either major version serves: parameter structs carry their size. The one built against leads.
constexpr auto cupti_names = CUDA_VERSION >= 13000 ? std::array{"libcupti.so.13", "libcupti.so.12"}
                                                   : std::array{"libcupti.so.12", "libcupti.so.13"};

fs::path path_of(void* library) {
  const link_map* map = nullptr;
  return dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0 ? map->l_name : "";
}

/// The folder of the executable or shared library that holds this code.
fs::path own_folder() {
  Dl_info info{};
  link_map* map = nullptr;
  dladdr1(&cupti_names, &info, reinterpret_cast<void**>(&map), RTLD_DL_LINKMAP);
  const bool in_library = map != nullptr && *map->l_name != '\0';
  std::error_code ignored;
  return fs::canonical(in_library ? map->l_name : "/proc/self/exe", ignored).parent_path();
}

std::vector<fs::path> search_folders() {
  std::vector<fs::path> folders;
  // Installed from a wheel, we sit two or three levels below site-packages, beside NVIDIA's wheels.
  for (const char* up : {"../..", "../../.."}) {
    for (const char* wheel : {"nvidia/cu13/lib", "nvidia/cuda_cupti/lib"}) {
      folders.push_back(own_folder() / up / wheel);
    }
  }
  const auto add_toolkit = [&](const char* root) {
    if (root == nullptr) return;
    for (const char* lib : {"lib64", "extras/CUPTI/lib64", "lib"}) {
      folders.push_back(fs::path(root) / lib);
    }
  };
  add_toolkit(std::getenv("CUDA_HOME"));
  add_toolkit(std::getenv("CUDA_PATH"));
  folders.emplace_back(KANALYZE_BUILD_CUPTI_DIR);
  add_toolkit(std::getenv("CONDA_PREFIX"));
  add_toolkit("/usr/local/cuda");
  folders.emplace_back();  // The dynamic loader's own search path.
  return folders;
}

void* open_first(const std::vector<fs::path>& folders, int flags) {
  for (const char* name : cupti_names) {
    for (const auto& folder : folders) {
      if (void* library = dlopen((folder / name).c_str(), RTLD_NOW | flags)) return library;
    }
  }
  return nullptr;
}

void* load_cupti() {
  // A process can use one CUPTI, so a copy that a framework has loaded comes first.
  void* library = open_first({fs::path()}, RTLD_NOLOAD);
  const char* chosen = std::getenv("KANALYZE_CUPTI_DIR");
  if (library == nullptr) {
    library = open_first(chosen != nullptr ? std::vector<fs::path>{chosen} : search_folders(), 0);
  }
  if (library == nullptr) {
    throw ApiError("no_cupti",
                   (chosen != nullptr ? "KANALYZE_CUPTI_DIR (" + std::string(chosen) +
                                            ") holds no usable libcupti.so."
                                      : std::string("CUPTI (libcupti.so) was not found.")) +
                       " Install the CUDA toolkit, 12.6 Update 2 or newer, or set "
                       "KANALYZE_CUPTI_DIR to the folder that holds it.");
  }
  // CUPTI opens these by bare name, which fails unless they are loaded or on the search path.
  for (const char* name : {"libnvperf_host.so", "libnvperf_target.so"}) {
    dlopen((path_of(library).parent_path() / name).c_str(), RTLD_LAZY);
  }
  return library;
}

void* cupti_library() {
  static void* const library = load_cupti();
  return library;
}

void* driver_library() {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  if (library == nullptr) {
    throw ApiError("no_driver",
                   "There is no NVIDIA driver here (libcuda.so.1 was not found). Install it, or "
                   "start the container with --gpus all.");
  }
  return library;
}

}  // namespace

void* cupti_symbol(const char* name) {
  if (void* symbol = dlsym(cupti_library(), name)) return symbol;
  throw ApiError("old_cupti", cupti_path() + " lacks " + name +
                                  ". Use the CUPTI of CUDA 12.6 Update 2 or newer; a framework "
                                  "that brings its own needs a build for such a CUDA.");
}

void* driver_symbol(const char* name) {
  if (void* symbol = dlsym(driver_library(), name)) return symbol;
  throw ApiError("old_driver", "The NVIDIA driver lacks " + std::string(name) + ". Update it.");
}

std::string cupti_path() { return path_of(cupti_library()); }

std::string cupti_version() {
  std::uint32_t version = 0;
  CUPTI_CALL(cuptiGetVersion, &version);
  return std::to_string(version);
}

std::string driver_version() {
  int version = 0;
  CU_CALL(cuDriverGetVersion, &version);
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

}  // namespace kanalyze::cupti
