# Every .cu file here or one folder down is a program, built into <build>/samples.
# Machine code for Hopper, and PTX that the driver compiles for any other GPU from Turing on.
set(architectures 90-real 75-virtual)
if(NOT "$ENV{CUDAARCHS}" STREQUAL "")
  set(architectures $ENV{CUDAARCHS})
endif()
set(CMAKE_CUDA_ARCHITECTURES ${architectures} CACHE STRING "The GPUs to build the samples for")
enable_language(CUDA)
set(CMAKE_CUDA_STANDARD 20)
# CMake learnt nvcc's flag for C++20 only in 3.25.2, and Debian 12 has 3.25.1.
if(NOT CMAKE_CUDA20_STANDARD_COMPILE_OPTION)
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()

add_custom_target(samples ALL)
file(GLOB sources CONFIGURE_DEPENDS *.cu */*.cu)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(${name} EXCLUDE_FROM_ALL ${source})
  target_include_directories(${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_compile_options(${name} PRIVATE -O2 -lineinfo)
  list(APPEND programs ${name})
endforeach()

# kanalyze_skip_sample(NAME): leaves out a program whose library this toolkit lacks.
macro(kanalyze_skip_sample name)
  message(STATUS "Not building the sample ${name}: the CUDA toolkit lacks a library")
  list(REMOVE_ITEM programs ${name})
endmacro()

# A folder's settings.cmake adds the libraries and flags that its programs need.
file(GLOB settings CONFIGURE_DEPENDS */settings.cmake)
foreach(file IN LISTS settings)
  include(${file})
endforeach()
if(programs)
  add_dependencies(samples ${programs})
endif()
