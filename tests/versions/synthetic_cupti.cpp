// A synthetic CUPTI of the API version VERSION. It has that release's functions, measures nothing,
// and prints its own path and that of its nvperf library when a tool subscribes.
#include <dlfcn.h>
#include <link.h>

#include <cstdio>
#include <cstdlib>

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int cuptiGetVersion(unsigned* version) {
  const char* driver = std::getenv("DRIVER_VERSION");
  if (VERSION == 130202 && (driver == nullptr || *driver == '\0'))
    std::abort();  // As the real one.
  *version = VERSION;
  return 0;
}

int cuptiSubscribe(const void** handle) {
  static const char anchor = 0;
  *handle = &anchor;
  Dl_info own{};
  dladdr(&anchor, &own);
  const auto* nvperf = static_cast<link_map*>(dlopen("libnvperf_host.so", RTLD_NOW));
  std::printf("%s with %s\n", own.dli_fname, nvperf != nullptr ? nvperf->l_name : "nothing");
  return 0;
}

#define SUCCEEDS(name) \
  int name() { return 0; }
SUCCEEDS(cuptiGetCallbackName)
SUCCEEDS(cuptiEnableCallback)
SUCCEEDS(cuptiSetThreadIdType)
SUCCEEDS(cuptiActivityRegisterTimestampCallback)
SUCCEEDS(cuptiActivityRegisterCallbacks)
SUCCEEDS(cuptiActivityEnable)
SUCCEEDS(cuptiActivityFlushAll)
SUCCEEDS(cuptiActivityGetNumDroppedRecords)
#if VERSION >= 24
SUCCEEDS(cuptiActivityEnableRuntimeApi)
SUCCEEDS(cuptiActivityEnableDriverApi)
SUCCEEDS(cuptiRangeProfilerEnable)
SUCCEEDS(cuptiProfilerHostGetSupportedChips)
int cuptiProfilerHostInitialize() { return 1; }
#endif
#if VERSION >= 130200
SUCCEEDS(cuptiActivityGetStructSize)
#endif
}
// NOLINTEND(readability-identifier-naming)
