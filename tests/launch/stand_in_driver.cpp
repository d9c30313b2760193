// A synthetic libcuda.so.1 that only counts GPUs: $STAND_IN_GPUS is a number, or "broken".
#include <cstdlib>
#include <string>

namespace {

std::string setting() {
  const char* value = std::getenv("STAND_IN_GPUS");
  return value != nullptr ? value : "broken";
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int cuInit(unsigned /*flags*/) {
  constexpr int no_device = 100, unknown_error = 999;
  if (setting() == "broken") return unknown_error;
  return setting() == "0" ? no_device : 0;
}

extern "C" int cuDeviceGetCount(int* count) {
  *count = std::stoi(setting());
  return 0;
}
// NOLINTEND(readability-identifier-naming)
