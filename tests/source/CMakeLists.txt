kanalyze_test(source kanalyze_run)

set(cubin ${PROJECT_BINARY_DIR}/tests/lines.cubin)
add_custom_command(OUTPUT ${cubin}
  COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -ccbin ${KANALYZE_NVCC_HOST} -cubin -lineinfo -arch=sm_90
          -o ${cubin} ${CMAKE_CURRENT_SOURCE_DIR}/lines.cu
  DEPENDS lines.cu)
target_sources(test_source PRIVATE ${cubin})
