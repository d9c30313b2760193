// Checked calls into CUPTI and the driver.
#pragma once

#include <cuda.h>
#include <cupti_result.h>

#include "cupti/libraries.hpp"

// The headers rename functions to their newest version (cuMemAlloc_v2); look up that name.
#define KANALYZE_QUOTE(name) #name
#define KANALYZE_BIND(lookup, function)                                \
  ([] {                                                                \
    static const auto bound = reinterpret_cast<decltype(&::function)>( \
        ::kanalyze::cupti::lookup(KANALYZE_QUOTE(function)));          \
    return bound;                                                      \
  }())

/// *_TRY returns the call's result. *_CALL throws ApiError, naming the call, unless it succeeded.
#define CU_TRY(function, ...) KANALYZE_BIND(driver_symbol, function)(__VA_ARGS__)
#define CU_CALL(function, ...) ::kanalyze::cupti::check(CU_TRY(function, __VA_ARGS__), #function)
#define CUPTI_TRY(function, ...) KANALYZE_BIND(cupti_symbol, function)(__VA_ARGS__)
#define CUPTI_CALL(function, ...) \
  ::kanalyze::cupti::check(CUPTI_TRY(function, __VA_ARGS__), #function)

/// A zeroed CUPTI parameter struct with its size filled in.
#define CUPTI_PARAMS(Type) ::kanalyze::cupti::sized<Type>(Type##_STRUCT_SIZE)

namespace kanalyze::cupti {

void check(CUresult result, const char* call);
void check(CUptiResult result, const char* call);

template <class Params>
Params sized(std::size_t size) {
  Params params{};
  params.structSize = size;
  return params;
}

}  // namespace kanalyze::cupti
