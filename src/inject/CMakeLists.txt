# All but the entry points, for the tests to link too.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS probes/*.cpp)
add_library(kanalyze_probes STATIC ${sources} core.cpp output.cpp own_stack.cpp)
target_link_libraries(kanalyze_probes PUBLIC kanalyze_device kanalyze_saved)

kanalyze_injected_library(kanalyze_inject exports.map entry.cpp nvtx_entry.cpp)
target_link_libraries(kanalyze_inject PRIVATE kanalyze_probes)

kanalyze_injected_library(kanalyze_shim shim/exports.map shim/shim.cpp)
target_compile_options(kanalyze_shim PRIVATE -fno-exceptions)
