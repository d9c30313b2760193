#include "stand_in/driver/calls.hpp"

#include <dlfcn.h>
#include <fnmatch.h>
#include <pthread.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace stand_in {
namespace {

std::mutex gpu_mutex;
thread_local std::uint32_t latest_call = 0;

/// STAND_IN_FAIL is a pattern of names. Of kanalyze's calls that match it, those from number
/// STAND_IN_FAIL_AT on fail with STAND_IN_FAIL_WITH, STAND_IN_FAIL_TIMES times.
void fail_on_demand(const char* name, const void* caller) {
  static const char* const pattern = std::getenv("STAND_IN_FAIL");
  // These two only edit a list of the thread's, and no tool could recover from their failure.
  if (pattern == nullptr || fnmatch(pattern, name, 0) != 0 ||
      fnmatch("cuCtxP[uo]*Current*", name, 0) == 0) {
    return;
  }
  Dl_info code{};
  if (dladdr(caller, &code) == 0 ||
      fnmatch("*/lib/kanalyze/*kanalyze_[is]*", code.dli_fname, 0) != 0)
    return;
  static long calls = 0;
  const long late = ++calls - setting("FAIL_AT", 1);
  if (late < 0 || late >= setting("FAIL_TIMES", 1)) return;
  std::fprintf(stderr, "stand-in: %s fails\n", name);
  throw Refusal{static_cast<int>(setting("FAIL_WITH", CUDA_ERROR_UNKNOWN))};
}

}  // namespace

long setting(const std::string& name, long otherwise) {
  const char* value = std::getenv(("STAND_IN_" + name).c_str());
  return value != nullptr ? std::strtol(value, nullptr, 10) : otherwise;
}

void keep(Object* object) {
  static auto& objects = *new std::vector<Object*>;
  objects.push_back(object);
}

std::map<CUpti_CallbackId, const char*>& call_names() {
  static auto& names = *new std::map<CUpti_CallbackId, const char*>;
  return names;
}

std::vector<CUcontext>& context_stack() {
  // Exit handlers make calls after the thread's destructors have run.
  thread_local auto* stack = new std::vector<CUcontext>;
  return *stack;
}

Tool& tool() {
  static Tool one;
  return one;
}

std::uint32_t correlation() { return latest_call; }

void trace(const Trace& record) {
  if (tool().trace != nullptr) tool().trace(record);
}

void announce(CUpti_CallbackId id, CUcontext context, void* descriptor) {
  if (tool().callback == nullptr) return;
  CUpti_ResourceData data{.context = context, .resourceDescriptor = descriptor};
  unlocked([&] { tool().callback(CUPTI_CB_DOMAIN_RESOURCE, id, &data); });
}

void unlocked(const std::function<void()>& work) {
  gpu_mutex.unlock();
  work();
  gpu_mutex.lock();
}

int run_call(const char* name, const void* caller, const std::function<void()>& body) {
  int cancellable = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellable);
  int result = 0;
  try {
    const std::scoped_lock lock(gpu_mutex);
    fail_on_demand(name, caller);
    run_some();
    body();
  } catch (const Refusal& refusal) {
    result = refusal.result;
  }
  pthread_setcancelstate(cancellable, nullptr);
  return result;
}

CUresult run_driver_call(CUpti_CallbackId id, const void* params, const void* caller,
                         const std::function<void()>& body) {
  static std::atomic<std::uint32_t> calls = 0;
  CUresult result = CUDA_SUCCESS;
  std::uint64_t tools_data = 0;
  CUpti_CallbackData data{.functionName = call_names().at(id),
                          .functionParams = params,
                          .functionReturnValue = &result,
                          .correlationData = &tools_data,
                          .correlationId = ++calls};
  const auto show = [&, callback = tool().callback](CUpti_ApiCallbackSite site) {
    data.callbackSite = site;
    data.context = context_stack().empty() ? nullptr : context_stack().back();
    if (callback != nullptr) callback(CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
  };
  show(CUPTI_API_ENTER);
  latest_call = data.correlationId;
  result = static_cast<CUresult>(run_call(data.functionName, caller, body));
  show(CUPTI_API_EXIT);
  return result;
}

}  // namespace stand_in
