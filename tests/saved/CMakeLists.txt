# One source in each of the forms that nvcc gives it.
set(nvcc ${CUDAToolkit_NVCC_EXECUTABLE} -ccbin ${KANALYZE_NVCC_HOST} -arch=sm_90)
set(source ${CMAKE_CURRENT_SOURCE_DIR}/module.cu)
if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
  set(with_lz4 ,-compress-mode=speed)  # Before, there was nothing else.
endif()
add_custom_command(OUTPUT module.ptx module.object module.fatbin
  COMMAND ${nvcc} -ptx -o module.ptx ${source}
  COMMAND ${nvcc} -c -Xfatbin=-compress-all -o module.object ${source}
  COMMAND ${nvcc} -fatbin -lineinfo -Xfatbin=-compress-all${with_lz4} -o module.fatbin ${source}
  DEPENDS module.cu VERBATIM)

kanalyze_test(saved kanalyze_saved)
target_sources(test_saved PRIVATE module.ptx module.object module.fatbin)
