# zstd compresses saved launches. nvcc compresses the code in a program with zstd or LZ4.
foreach(name zstd lz4)
  find_path(KANALYZE_${name}_INCLUDE_DIR ${name}.h REQUIRED)
  find_library(KANALYZE_${name}_LIBRARY NAMES lib${name}.a ${name} REQUIRED)
endforeach()
kanalyze_library(saved kanalyze_journal)
target_include_directories(kanalyze_saved SYSTEM PRIVATE
  ${KANALYZE_zstd_INCLUDE_DIR} ${KANALYZE_lz4_INCLUDE_DIR})
target_link_libraries(kanalyze_saved PRIVATE
  kanalyze_device ${KANALYZE_zstd_LIBRARY} ${KANALYZE_lz4_LIBRARY})
# It compares gigabytes, value by value.
set_source_files_properties(values.cpp PROPERTIES COMPILE_OPTIONS "-O2;-Wno-restrict")
