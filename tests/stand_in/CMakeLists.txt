# A driver and a CUPTI over GPUs in memory, and a program for them. None of it is installed.
add_library(stand_in_settings INTERFACE)
target_include_directories(stand_in_settings INTERFACE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(stand_in_settings INTERFACE kanalyze_settings CUPTI::headers ${CMAKE_DL_LIBS})

file(GLOB sources CONFIGURE_DEPENDS driver/*.cpp)
add_library(stand_in_cuda SHARED ${sources})
set_target_properties(stand_in_cuda PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1)
target_link_libraries(stand_in_cuda PUBLIC stand_in_settings)
# It hashes megabytes for each window.
set_source_files_properties(driver/kernels.cpp PROPERTIES COMPILE_OPTIONS -O2)

file(GLOB sources CONFIGURE_DEPENDS cupti/*.cpp)
add_library(stand_in_cupti OBJECT ${sources})
target_link_libraries(stand_in_cupti PUBLIC stand_in_cuda)
foreach(major 12 13)
  add_library(stand_in_cupti${major} SHARED)
  set_target_properties(stand_in_cupti${major} PROPERTIES OUTPUT_NAME cupti SUFFIX .so.${major})
  target_link_libraries(stand_in_cupti${major} PRIVATE stand_in_cupti)
  target_link_options(stand_in_cupti${major} PRIVATE LINKER:-Bsymbolic)
endforeach()

add_custom_command(OUTPUT kernels.cubin
  COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -ccbin ${KANALYZE_NVCC_HOST} -cubin -arch=sm_90
          -o kernels.cubin ${CMAKE_CURRENT_SOURCE_DIR}/kernels.cu
  DEPENDS kernels.cu kernels.hpp)
file(GLOB sources CONFIGURE_DEPENDS program/*.cpp)
add_executable(random_program ${sources} kernels.cubin)
target_link_libraries(random_program PRIVATE stand_in_cuda)

add_executable(marked_program marked/main.cpp)
target_link_libraries(marked_program PRIVATE stand_in_cuda)
target_compile_options(marked_program PRIVATE -O2 -g)
add_dependencies(marked_program random_program)

add_custom_target(stand_in_gpu DEPENDS random_program marked_program stand_in_cupti12 stand_in_cupti13)

kanalyze_test(stand_in kanalyze_report kanalyze_journal)
target_sources(test_stand_in PRIVATE oracle.cpp)
add_dependencies(test_stand_in stand_in_gpu kanalyze kanalyze_inject kanalyze_shim)
