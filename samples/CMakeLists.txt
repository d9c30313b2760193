# Every .cu file here or one folder down is a program, built into <build>/samples.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  # Machine code for Hopper, and PTX that the driver compiles for any other GPU from Turing on.
  set(CMAKE_CUDA_ARCHITECTURES 90-real 75-virtual)
endif()
enable_language(CUDA)
set(CMAKE_CUDA_STANDARD 20)

add_custom_target(samples)
file(GLOB sources CONFIGURE_DEPENDS *.cu */*.cu)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_include_directories(${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_compile_options(${name} PRIVATE -lineinfo)
  add_dependencies(samples ${name})
endforeach()

# A folder's settings.cmake adds the libraries and flags that its programs need.
file(GLOB settings CONFIGURE_DEPENDS */settings.cmake)
foreach(file IN LISTS settings)
  include(${file})
endforeach()
