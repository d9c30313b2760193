#include "analysis/survey/calls.hpp"

#include <algorithm>
#include <initializer_list>

namespace kanalyze::analysis {

// By the words in the name, which the runtime and the driver share and new functions keep to.
CallKind classify_call(std::string_view function) {
  const auto has = [&](std::initializer_list<std::string_view> words) {
    return std::ranges::any_of(words, [&](std::string_view word) {
      return function.find(word) != std::string_view::npos;
    });
  };
  if (has({"Synchronize"})) return CallKind::synchronize;
  if (has({"Launch", "EventRecord", "StreamWait"})) return CallKind::launch;
  if (has({"Graph"})) return CallKind::setup;
  if (has({"Memset", "Prefetch"})) return CallKind::async_copy;
  if (has({"Memcpy"})) return has({"Async"}) ? CallKind::async_copy : CallKind::blocking_copy;
  if (has({"Free"}) && !has({"Async"})) return CallKind::release;
  if (has({"Malloc",    "Alloc",    "Free",         "Register",   "Unregister", "Create",
           "Destroy",   "Init",     "Load",         "Unload",     "Link",       "Module",
           "Library",   "Func",     "Reset",        "Retain",     "Release",    "SetDevice",
           "MemMap",    "MemUnmap", "MemSetAccess", "MemAddress", "MemPool",    "DeviceProperties",
           "PeerAccess"})) {
    return CallKind::setup;
  }
  return CallKind::other;
}

}  // namespace kanalyze::analysis
