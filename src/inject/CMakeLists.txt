# The kernels are compiled for every major architecture and embedded by the assembler.
set(fatbin ${CMAKE_CURRENT_BINARY_DIR}/memory_kernels.fatbin)
add_custom_command(OUTPUT ${fatbin}
  COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -ccbin ${CMAKE_CXX_COMPILER} -std=c++17 -fatbin -arch=all-major
          -Wno-deprecated-gpu-targets -o ${fatbin} ${CMAKE_CURRENT_SOURCE_DIR}/collect/memory_kernels.cu
  DEPENDS collect/memory_kernels.cu)
set_source_files_properties(collect/memory_tools.cpp PROPERTIES
  OBJECT_DEPENDS ${fatbin} COMPILE_OPTIONS -Wa,-I${CMAKE_CURRENT_BINARY_DIR})

file(GLOB sources CONFIGURE_DEPENDS *.cpp */*.cpp)
list(FILTER sources EXCLUDE REGEX "(entry|/shim)\\.cpp$")
add_library(kanalyze_profiler STATIC ${sources})
target_link_libraries(kanalyze_profiler
  PUBLIC kanalyze_capture kanalyze_cupti kanalyze_replay CUPTI::headers
  PRIVATE spdlog::spdlog_header_only)

kanalyze_injected_library(kanalyze_inject exports.map entry.cpp nvtx_entry.cpp)
target_link_libraries(kanalyze_inject PRIVATE kanalyze_profiler)

kanalyze_injected_library(kanalyze_shim shim/exports.map shim/shim.cpp)
target_compile_options(kanalyze_shim PRIVATE -fno-exceptions)
