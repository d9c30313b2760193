# CMake learnt nvcc's flag for C++20 only in 3.25.2, and Debian 12 has 3.25.1.
if(NOT CMAKE_CUDA20_STANDARD_COMPILE_OPTION)
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()

target_link_libraries(interleavings PRIVATE Threads::Threads)
