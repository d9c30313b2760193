# The library that Python's kanalyze.measure loads into a process that already uses CUDA.
kanalyze_injected_library(kanalyze_measure exports.map measure.cpp)
target_link_libraries(kanalyze_measure PRIVATE kanalyze_probes)
