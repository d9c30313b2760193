#define CATCH_CONFIG_RUNNER
#include <dlfcn.h>

#include <cstdlib>
#include <iostream>

#include "support/catch.hpp"

namespace kanalyze::test {

void skip(const std::string& reason) {
  std::cout << "SKIPPED: " << reason << '\n' << std::flush;
  std::_Exit(77);
}

void require_gpu() {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  if (driver == nullptr) skip("there is no NVIDIA driver");
  const auto initialize = reinterpret_cast<int (*)(unsigned)>(dlsym(driver, "cuInit"));
  if (initialize == nullptr || initialize(0) != 0) skip("the driver finds no GPU");
}

}  // namespace kanalyze::test

// NOLINTNEXTLINE(bugprone-exception-escape): Catch2 catches what tests throw.
int main(int argc, char** argv) { return Catch::Session().run(argc, argv); }
