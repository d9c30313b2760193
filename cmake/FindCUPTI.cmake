# Defines CUPTI::headers and CUPTI_LIBRARY_DIR. Nothing links CUPTI or the driver.
#
# They come from the CUDA toolkit, which must be found first. When CUPTI_WHEELS names a folder that
# pip has installed NVIDIA's wheels into, they and the other CUDA headers come from those instead.
set(CUPTI_WHEELS "" CACHE PATH "A folder with NVIDIA's wheels, for CUPTI and the CUDA headers")
if(CUPTI_WHEELS)
  file(GLOB cuda_includes ${CUPTI_WHEELS}/nvidia/*/include)
  file(GLOB places ${CUPTI_WHEELS}/nvidia/*)
  list(APPEND places NO_DEFAULT_PATH)
else()
  set(cuda_includes ${CUDAToolkit_INCLUDE_DIRS})
  set(places ${cuda_includes} ${CUDAToolkit_LIBRARY_DIR} ${CUDAToolkit_LIBRARY_ROOT}/extras/CUPTI)
endif()
find_path(CUPTI_INCLUDE_DIR cupti_range_profiler.h PATH_SUFFIXES include HINTS ${places})
find_library(CUPTI_LIBRARY NAMES cupti libcupti.so.13 libcupti.so.12 NAMES_PER_DIR
  PATH_SUFFIXES lib64 lib HINTS ${places})

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(CUPTI REQUIRED_VARS CUPTI_LIBRARY CUPTI_INCLUDE_DIR cuda_includes
  REASON_FAILURE_MESSAGE "It needs CUDA 12.6 Update 2 or newer. Set CUDAToolkit_ROOT or \
CUPTI_WHEELS, or let scripts/demo install a toolkit.")
if(CUPTI_FOUND AND NOT TARGET CUPTI::headers)
  cmake_path(GET CUPTI_LIBRARY PARENT_PATH CUPTI_LIBRARY_DIR)
  add_library(CUPTI::headers INTERFACE IMPORTED)
  target_include_directories(CUPTI::headers INTERFACE ${CUPTI_INCLUDE_DIR} ${cuda_includes})
endif()
