# Everything is linked statically or header-only where it can be, so that the binaries run on
# GPU nodes that have none of these libraries.
find_package(Threads REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(cxxopts REQUIRED)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(RE2 REQUIRED)
find_package(LLVMDemangle REQUIRED)
find_package(CUDAToolkit REQUIRED)
find_package(CUPTI REQUIRED)
set(KANALYZE_NVCC_HOST ${CMAKE_CXX_COMPILER} CACHE STRING
  "The C++ compiler that nvcc preprocesses kernels with, when it builds no host code")

# Even header-only, spdlog would bring in fmt's shared library.
set_property(TARGET spdlog::spdlog_header_only PROPERTY INTERFACE_LINK_LIBRARIES)

add_library(kanalyze_toml INTERFACE)
target_include_directories(kanalyze_toml SYSTEM INTERFACE
  $<TARGET_PROPERTY:tomlplusplus::tomlplusplus,INTERFACE_INCLUDE_DIRECTORIES>)

# glibc has iconv built in, but where GNU libiconv is installed (conda), its header is found first.
add_library(kanalyze_iconv INTERFACE)
find_library(ICONV_LIBRARY iconv)
if(ICONV_LIBRARY)
  target_link_libraries(kanalyze_iconv INTERFACE ${ICONV_LIBRARY})
endif()

find_path(UTF8PROC_INCLUDE_DIR utf8proc.h REQUIRED)
find_library(UTF8PROC_LIBRARY NAMES libutf8proc.a utf8proc REQUIRED)
add_library(kanalyze_utf8proc INTERFACE)
target_include_directories(kanalyze_utf8proc SYSTEM INTERFACE ${UTF8PROC_INCLUDE_DIR})
target_link_libraries(kanalyze_utf8proc INTERFACE ${UTF8PROC_LIBRARY})
